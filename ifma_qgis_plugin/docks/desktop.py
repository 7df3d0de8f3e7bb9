"""What the plugin adds to QGIS's window: two docks, a toolbar and a menu."""

from __future__ import annotations

from qgis.core import QgsPointXY
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QObject, Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction

from .. import ICON, RESOURCES
from .catalogue import Catalogue
from .dialogs import open_algorithm
from .shell import Dock

_TITLE = "IFMA Stereo"


class Desktop(QObject):
    def __init__(self, iface: QgisInterface) -> None:
        super().__init__()
        self._iface, self.catalogue = iface, Catalogue(iface, self)
        self.accuracy = Dock("Accuracy", "accuracy.AccuracyPanel", iface, self.catalogue)
        self.inspector = Dock("Match inspector", "inspector.InspectorPanel", iface, self.catalogue)
        self._docks = (self.accuracy, self.inspector)
        self.accuracy.built.connect(lambda: self.accuracy.panel.pointed.connect(self._inspect))
        make_dsm = QAction(QIcon(str(ICON)), "DSM from a stereo pair…", self)
        make_dsm.triggered.connect(lambda: open_algorithm("ifma:dsm", {}))
        self._actions = [
            make_dsm,
            self._add_dock(self.accuracy, Qt.DockWidgetArea.RightDockWidgetArea, "accuracy.svg"),
            self._add_dock(self.inspector, Qt.DockWidgetArea.BottomDockWidgetArea, "inspector.svg"),
        ]
        self._toolbar = iface.addToolBar(_TITLE)
        self._toolbar.setObjectName("IfmaToolbar")
        self._toolbar.addActions(self._actions)
        for action in self._actions:
            iface.addPluginToRasterMenu(_TITLE, action)

    def remove(self) -> None:
        for action in self._actions:
            self._iface.removePluginRasterMenu(_TITLE, action)
        self._iface.mainWindow().removeToolBar(self._toolbar)
        self._toolbar.setObjectName("")
        self._toolbar.deleteLater()
        for dock in self._docks:
            dock.visibilityChanged.disconnect(self._on_visibility)
            dock.remove()
        self.catalogue.shut_down()

    def _add_dock(self, dock: Dock, area: Qt.DockWidgetArea, icon: str) -> QAction:
        action = QAction(QIcon(str(RESOURCES / icon)), dock.windowTitle(), self)
        dock.setToggleVisibilityAction(action)
        self._iface.addDockWidget(area, dock)
        dock.hide()
        dock.visibilityChanged.connect(self._on_visibility)
        self._iface.mainWindow().restoreDockWidget(dock)
        return action

    def _on_visibility(self) -> None:
        """A dock behind another's tab, or in a minimised window, is still open."""
        for dock in self._docks:
            dock.set_open(not dock.isHidden())
        self.catalogue.watch(any(dock.is_open for dock in self._docks))

    def _inspect(self, point: QgsPointXY) -> None:
        if self.inspector.panel is not None:
            self.inspector.panel.inspect(point)
