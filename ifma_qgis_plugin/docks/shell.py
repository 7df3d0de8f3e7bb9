"""A dock that makes its panel when it is first opened, since panels need pyqtgraph."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from qgis.gui import QgisInterface, QgsDockWidget
from qgis.PyQt.QtCore import QObject, Qt, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QPushButton, QVBoxLayout, QWidget

from ..engine.plotting import import_pyqtgraph
from ..translation import tr
from .catalogue import Catalogue
from .widgets import plain_label


class Dock(QgsDockWidget):
    """`panel_name` is `module.Class`. The panel has `set_open`; any part may have `shut_down`."""

    built = pyqtSignal()
    pyqtgraph_wanted = pyqtSignal()

    def __init__(self, title: str, panel_name: str, iface: QgisInterface, catalogue: Catalogue) -> None:
        super().__init__(title, iface.mainWindow())
        self._panel_name, self._iface, self._catalogue = panel_name, iface, catalogue
        self.setObjectName("Ifma" + panel_name.partition(".")[0].title())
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

    def try_again(self) -> None:
        if self.is_open and self.panel is None:
            self._build()

    def remove(self) -> None:
        self.set_open(False)
        for timer in self.findChildren(QTimer):
            timer.stop()
        for part in self.findChildren(QObject):
            if hasattr(type(part), "shut_down"):
                part.shut_down()
        self._iface.removeDockWidget(self)
        self.setObjectName("")  # It lives until the event loop runs, by when a reload has made another.
        self.deleteLater()

    def _build(self) -> None:
        older = self.widget()
        try:
            import_pyqtgraph()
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
        advice = tr(
            "This dock draws with pyqtgraph, which QGIS's Python cannot import ({}). The set-up can fetch a "
            "private copy, and leaves QGIS's own packages as they are. The algorithms work without it."
        )
        page, text, fetch = QWidget(), plain_label(advice.format(error)), QPushButton(tr("Get pyqtgraph…"))
        text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        fetch.clicked.connect(self.pyqtgraph_wanted)
        layout = QVBoxLayout(page)
        layout.addWidget(text)
        layout.addWidget(fetch, alignment=Qt.AlignmentFlag.AlignLeft)
        layout.addStretch()
        page.setMinimumWidth(24 * page.fontMetrics().height())
        return page
