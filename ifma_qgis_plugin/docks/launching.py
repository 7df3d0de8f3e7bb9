"""What the docks open and start outside themselves."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import processing
from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
)
from qgis.PyQt.QtCore import QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QDialog

from ..translation import tr

# Qt holds only the C++ half of a dialog, and a run may outlast the dialog's window.
_dialogs: list[QDialog] = []


def open_algorithm(algorithm: str, parameters: dict[str, Any]) -> None:
    """Not modal, so that the map stays in reach."""
    _dialogs.append(processing.createAlgorithmDialog(algorithm, parameters))
    _dialogs[-1].show()


def start_algorithm(
    algorithm: str, parameters: dict[str, Any], feedback: QgsProcessingFeedback | None = None
) -> QgsProcessingAlgRunnerTask:
    """As one of QGIS's background tasks."""
    context, feedback = QgsProcessingContext(), feedback or QgsProcessingFeedback()
    context.setProject(QgsProject.instance())  # Parameters from a dialog may name its layers.
    definition = QgsApplication.processingRegistry().algorithmById(algorithm)
    task = QgsProcessingAlgRunnerTask(definition, parameters, context, feedback)
    # The task owns neither, and may outlast the plugin: this connection holds them for as long as it lives.
    task.destroyed.connect(lambda: (context, feedback))
    QgsApplication.taskManager().addTask(task)
    return task


def open_page(page: Path, on_failure: Callable[[str], None]) -> None:
    if not (page.is_file() and QDesktopServices.openUrl(QUrl.fromLocalFile(str(page)))):
        on_failure(tr("{} cannot be opened.").format(page))
