"""What the plugin adds to QGIS's window: three docks, a toolbar and a menu."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsPointXY
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QObject, Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction

from .. import ICON, RESOURCES
from ..news import NEWS
from ..training.live import LiveRun
from .catalogue import Catalogue
from .launching import open_algorithm
from .shell import Dock

_TITLE = "IFMA Stereo"


class Desktop(QObject):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__()
        self._iface, self.catalogue = iface, Catalogue(iface, self)
        self.accuracy = Dock("Accuracy", "accuracy.AccuracyPanel", iface, self.catalogue)
        self.inspector = Dock("Match inspector", "inspector.InspectorPanel", iface, self.catalogue)
        self.training = Dock("Training", "training.TrainingPanel", iface, self.catalogue)
        self._docks = (self.accuracy, self.inspector, self.training)
        self.accuracy.built.connect(lambda: self.accuracy.panel.pointed.connect(self._inspect))
        make_dsm = QAction(QIcon(str(ICON)), "DSM from stereo images…", self)
        make_dsm.triggered.connect(lambda: open_algorithm("ifma:dsm", {}))
        self._actions = [
            make_dsm,
            self._add_dock(self.accuracy, Qt.DockWidgetArea.RightDockWidgetArea, "accuracy.svg"),
            self._add_dock(self.inspector, Qt.DockWidgetArea.BottomDockWidgetArea, "inspector.svg"),
            self._add_dock(
                self.training, Qt.DockWidgetArea.RightDockWidgetArea, "training.svg", self.accuracy
            ),
        ]
        self._toolbar = iface.addToolBar(_TITLE)
        self._toolbar.setObjectName("IfmaToolbar")
        self._toolbar.addActions(self._actions)
        for action in self._actions:
            iface.addPluginToRasterMenu(_TITLE, action)
        NEWS.training_began.connect(self._follow_training)
        NEWS.benchmark_ended.connect(self._show_benchmark)

    def remove(self) -> None:
        NEWS.training_began.disconnect(self._follow_training)
        NEWS.benchmark_ended.disconnect(self._show_benchmark)
        for action in self._actions:
            self._iface.removePluginRasterMenu(_TITLE, action)
        self._iface.mainWindow().removeToolBar(self._toolbar)
        self._toolbar.setObjectName("")
        self._toolbar.deleteLater()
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

    def _show_benchmark(self, folder: Path) -> None:
        self.accuracy.setUserVisible(True)
        if self.accuracy.panel is not None:
            self.accuracy.panel.buttons.open_folder(folder)

    def _inspect(self, point: QgsPointXY) -> None:
        if self.inspector.panel is not None:
            self.inspector.panel.inspect(point)
