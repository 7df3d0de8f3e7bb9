"""What the plugin adds to QGIS's window: three docks, a toolbar and a menu."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsPointXY
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QObject, Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction

from .. import RESOURCES
from ..dialogs.menu import Menu
from ..news import NEWS
from ..training.live import LiveRun
from ..translation import tr
from .catalogue import Catalogue
from .shell import Dock


class Desktop(QObject):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__()
        self._iface, self.catalogue = iface, Catalogue(iface, self)
        self.accuracy = Dock(tr("Accuracy"), "accuracy.AccuracyPanel", iface, self.catalogue)
        self.inspector = Dock(tr("Match inspector"), "inspector.InspectorPanel", iface, self.catalogue)
        self.training = Dock(tr("Training"), "training.TrainingPanel", iface, self.catalogue)
        self._docks = (self.accuracy, self.inspector, self.training)
        self.accuracy.built.connect(lambda: self.accuracy.panel.pointed.connect(self._inspect))
        right, bottom = Qt.DockWidgetArea.RightDockWidgetArea, Qt.DockWidgetArea.BottomDockWidgetArea
        toggles = [
            self._add_dock(self.accuracy, right, "accuracy.svg"),
            self._add_dock(self.inspector, bottom, "inspector.svg"),
            self._add_dock(self.training, right, "training.svg", self.accuracy),
        ]
        self.menu = Menu(iface, toggles)
        for dock in self._docks:
            dock.pyqtgraph_wanted.connect(self.menu.offer_pyqtgraph)
        self._subscriptions = (
            (NEWS.training_began, self._follow_training),
            (NEWS.benchmark_ended, self._show_benchmark),
            (NEWS.sample_ended, self._show_accuracy),
            (NEWS.extra_missing, self.menu.offer_extra),
            *((NEWS.engine_changed, dock.try_again) for dock in self._docks),
        )
        for signal, slot in self._subscriptions:
            signal.connect(slot)

    def remove(self) -> None:
        for signal, slot in self._subscriptions:
            signal.disconnect(slot)
        self.menu.remove()
        for dock in self._docks:
            dock.visibilityChanged.disconnect(self._on_visibility)
            dock.remove()
        self.catalogue.shut_down()

    def _add_dock(
        self, dock: Dock, area: Qt.DockWidgetArea, icon: str, behind: Dock | None = None
    ) -> QAction:
        action = QAction(QIcon(str(RESOURCES / icon)), dock.windowTitle(), self)
        dock.setToggleVisibilityAction(action)
        self._iface.addDockWidget(area, dock)
        if behind is not None:  # Two tall docks do not fit one above the other.
            self._iface.mainWindow().tabifyDockWidget(behind, dock)
        dock.hide()
        dock.visibilityChanged.connect(self._on_visibility)
        self._iface.mainWindow().restoreDockWidget(dock)
        return action

    def _on_visibility(self) -> None:
        """A dock behind another's tab, or in a minimised window, is still open."""
        for dock in self._docks:
            dock.set_open(not dock.isHidden())
        self.catalogue.watch(self.accuracy.is_open or self.inspector.is_open)

    def _follow_training(self, run: LiveRun) -> None:
        self.training.setUserVisible(True)
        if self.training.panel is not None:
            self.training.panel.follow(run)

    def _show_accuracy(self) -> None:
        self.accuracy.setUserVisible(True)

    def _show_benchmark(self, folder: Path) -> None:
        self._show_accuracy()
        if self.accuracy.panel is not None:
            self.accuracy.panel.buttons.open_folder(folder)

    def _inspect(self, point: QgsPointXY) -> None:
        if self.inspector.panel is not None:
            self.inspector.panel.inspect(point)
