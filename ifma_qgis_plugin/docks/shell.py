"""A dock that makes its panel when it is first opened, since panels need pyqtgraph."""

from __future__ import annotations

from importlib import import_module, invalidate_caches
from typing import Any

from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import QObject, Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QPushButton, QVBoxLayout, QWidget

from .catalogue import Catalogue
from .widgets import plain_label

_ADVICE = """\
This dock draws with pyqtgraph, which QGIS's Python cannot import ({error}). The algorithms in the \
Processing toolbox work without it.

Install it for QGIS's own Python:

Windows, in the OSGeo4W Shell:
python -m pip install --no-deps pyqtgraph colorama

Debian or Ubuntu:
sudo apt install python3-pyqtgraph

conda:
conda install -c conda-forge pyqtgraph

macOS, with the python3 inside QGIS.app:
python3 -m pip install --user --no-deps pyqtgraph colorama"""


class Dock(QgsDockWidget):
    """`panel_name` is `module.Class`. The panel has `set_open`; any part may have `shut_down`."""

    built = pyqtSignal()

    def __init__(self, title: str, panel_name: str, iface: QgisInterface, catalogue: Catalogue) -> None:
        super().__init__(title, iface.mainWindow())
        self._panel_name, self._iface, self._catalogue = panel_name, iface, catalogue
        self.setObjectName("Ifma" + title.title().replace(" ", ""))
        self.panel: Any = None
        self.is_open = False

    def set_open(self, is_open: bool) -> None:
        if is_open == self.is_open:
            return
        self.is_open = is_open
        if self.panel is not None:
            self.panel.set_open(is_open)
        elif is_open:
            self._build()

    def remove(self) -> None:
        self.set_open(False)
        for part in self.findChildren(QObject):
            if hasattr(type(part), "shut_down"):
                part.shut_down()
        self._iface.removeDockWidget(self)
        self.setObjectName("")  # It lives until the event loop runs, by when a reload has made another.
        self.deleteLater()

    def _build(self) -> None:
        older = self.widget()
        invalidate_caches()
        try:
            import_module("pyqtgraph")
        except Exception as error:  # One that is too old for NumPy fails in other ways than ImportError.
            self.setWidget(self._advice(error))
        else:
            module, _, name = self._panel_name.partition(".")
            self.panel = getattr(import_module(f".{module}", __package__), name)(self._iface, self._catalogue)
            self.setWidget(self.panel)
            self.panel.set_open(True)
            self.built.emit()
        if older is not None:
            older.deleteLater()

    def _advice(self, error: Exception) -> QWidget:
        page, text, retry = QWidget(), plain_label(_ADVICE.format(error=error)), QPushButton("Try again")
        text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        retry.clicked.connect(self._build)
        layout = QVBoxLayout(page)
        layout.addWidget(text)
        layout.addWidget(retry, alignment=Qt.AlignmentFlag.AlignLeft)
        layout.addStretch()
        page.setMinimumWidth(24 * page.fontMetrics().height())
        return page
