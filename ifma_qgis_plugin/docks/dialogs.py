"""Processing's dialogs."""

from __future__ import annotations

import processing
from qgis.PyQt.QtWidgets import QDialog

# Qt holds only the C++ half of a dialog, and a run may outlast the dialog's window.
_dialogs: list[QDialog] = []


def open_algorithm(algorithm: str, parameters: dict[str, str]) -> None:
    """Not modal, so that the map stays in reach."""
    _dialogs.append(processing.createAlgorithmDialog(algorithm, parameters))
    _dialogs[-1].show()
