"""The plugin's menu and toolbar, and the offers that it makes in the message bar."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from qgis.core import Qgis
from qgis.gui import QgisInterface
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction, QPushButton, QWidget

from .. import RESOURCES
from ..algorithms.setup import PYQTGRAPH
from ..docks.launching import open_algorithm
from ..engine.interpreter import has_engine
from ..examples import add_example_models
from ..translation import tr
from .diagnostics import DiagnosticsDialog
from .settings_page import PAGE_NAME, SettingsFactory
from .setup import SetupDialog

_TITLE = "IFMA Stereo"


class Menu(QObject):
    def __init__(self, iface: QgisInterface, dock_toggles: Sequence[QAction]) -> None:
        super().__init__()
        self._iface, self._settings = iface, SettingsFactory()
        self._offer: QWidget | None = None
        iface.registerOptionsWidgetFactory(self._settings)
        work = [
            self._action("icon", tr("DSM from stereo images…"), lambda: self._open("ifma:dsm")),
            self._action("compare", tr("Compare with a reference…"), lambda: self._open("ifma:evaluate")),
            *dock_toggles,
        ]
        first_steps = [
            self._action("setup", tr("Set up the engine…"), self._set_up),
            self._action("sample", tr("Try it on a sample scene…"), lambda: self._open("ifma:sample")),
        ]
        upkeep = [
            self._action("models", tr("Add the example models to the toolbox"), self._add_examples),
            self._action("settings", tr("Settings…"), self._show_settings),
            self._action("diagnostics", tr("Diagnostics…"), lambda: self.diagnostics.check()),
        ]
        self._toolbar = iface.addToolBar(_TITLE)
        self._toolbar.setObjectName("IfmaToolbar")
        self._toolbar.addActions([*work, self._separator(), *first_steps])
        self.actions = [*work, self._separator(), *first_steps, self._separator(), *upkeep]
        for action in self.actions:
            iface.addPluginToRasterMenu(_TITLE, action)
        if not has_engine():
            self._make_offer(tr("The engine must be set up once."), tr("Set up engine…"), self._set_up)

    @cached_property
    def setup(self) -> SetupDialog:
        return SetupDialog(self._iface.mainWindow())

    @cached_property
    def diagnostics(self) -> DiagnosticsDialog:
        return DiagnosticsDialog(self._iface.mainWindow())

    def offer_extra(self, extra: str) -> None:
        lack = tr("This needs the engine's extra '{}', which is not installed.").format(extra)
        self._make_offer(lack, tr("Install…"), lambda: self._set_up(extra))

    def offer_pyqtgraph(self) -> None:
        self._set_up()
        if has_engine():  # Otherwise the set-up brings it along.
            self.setup.start(PYQTGRAPH)

    def remove(self) -> None:
        self._withdraw_offer()
        for dialog in filter(None, map(vars(self).get, ("setup", "diagnostics"))):
            dialog.job.cancel()
            dialog.job.disconnect()
            dialog.deleteLater()
        for action in self.actions:
            self._iface.removePluginRasterMenu(_TITLE, action)
        self._iface.mainWindow().removeToolBar(self._toolbar)
        self._toolbar.setObjectName("")
        self._toolbar.deleteLater()
        self._iface.unregisterOptionsWidgetFactory(self._settings)

    def _action(self, icon: str, text: str, on_trigger: Callable[[], object]) -> QAction:
        action = QAction(QIcon(str(RESOURCES / f"{icon}.svg")), text, self)
        action.triggered.connect(lambda: on_trigger())
        return action

    def _separator(self) -> QAction:
        action = QAction(self)
        action.setSeparator(True)
        return action

    def _set_up(self, extra: str = "") -> None:
        self._withdraw_offer()
        self.setup.open_with(extra)

    def _open(self, algorithm: str) -> None:
        if has_engine():
            open_algorithm(algorithm, {})
        else:
            self._set_up()

    def _show_settings(self) -> None:
        self._iface.showOptionsDialog(self._iface.mainWindow(), PAGE_NAME)

    def _add_examples(self) -> None:
        add_example_models()
        self._iface.messageBar().pushSuccess(_TITLE, tr("They are in the Processing toolbox, under Models."))

    def _make_offer(self, text: str, label: str, on_click: Callable[[], object]) -> None:
        self._withdraw_offer()
        bar = self._iface.messageBar()
        offer = self._offer = bar.createMessage(_TITLE, text)
        offer.layout().addWidget(QPushButton(label, clicked=lambda: on_click()))
        bar.pushWidget(offer, Qgis.MessageLevel.Info, 0)

    def _withdraw_offer(self) -> None:
        if self._offer is not None and not sip.isdeleted(self._offer):
            self._iface.messageBar().popWidget(self._offer)
        self._offer = None
