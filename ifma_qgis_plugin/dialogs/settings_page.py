"""The plugin's page in QGIS's Options."""

from __future__ import annotations

from qgis.gui import QgsFileWidget, QgsOptionsPageWidget, QgsOptionsWidgetFactory
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QComboBox, QDoubleSpinBox, QFormLayout, QSpinBox, QWidget

from ifma.options.commands import DEVICE, THREADS

from .. import ICON
from ..docks.widgets import plain_label
from ..settings import PAGE_TITLE, Settings
from ..translation import tr

PAGE_NAME = "IfmaSettings"


class SettingsPage(QgsOptionsPageWidget):
    def __init__(self, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.setObjectName(PAGE_NAME)
        settings = Settings.load()
        self.interpreter, self.models_folder = QgsFileWidget(), QgsFileWidget()
        self.interpreter.setFilePath(settings.interpreter)
        self.models_folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.models_folder.setFilePath(settings.models_folder)
        self.device = QComboBox(editable=True)
        self.device.addItems(DEVICE.suggestions)
        self.device.setCurrentText(settings.device)
        self.threads = QSpinBox(maximum=1024, specialValueText=tr("Automatic"))
        self.threads.setValue(settings.threads)
        self.memory = QDoubleSpinBox(maximum=4096, decimals=1, suffix=" GB", specialValueText=tr("No limit"))
        self.memory.setValue(settings.memory_gb)
        rows = (
            (
                tr("Interpreter"),
                self.interpreter,
                tr(
                    "A Python that already has the engine's dependencies. If empty, the one that the "
                    "set-up made."
                ),
            ),
            (
                tr(DEVICE.label),
                self.device,
                tr("For runs that leave their own at 'auto'.") + " " + tr(DEVICE.help),
            ),
            (tr(THREADS.label), self.threads, tr("For runs that set none.") + " " + tr(THREADS.help)),
            (
                tr("Memory"),
                self.memory,
                tr("Lowers the threads until a DSM fits in this much memory. It is not a hard limit."),
            ),
            (
                tr("Models folder"),
                self.models_folder,
                tr("Its models are in every model list, and downloaded models are kept in its folder 'hub'."),
            ),
        )
        form = QFormLayout(self)
        for label, field, explanation in rows:
            form.addRow(label, field)
            form.addRow("", plain_label(explanation))

    def apply(self) -> None:
        Settings(
            self.interpreter.filePath().strip(),
            self.device.currentText().strip() or DEVICE.default,
            self.threads.value(),
            self.memory.value(),
            self.models_folder.filePath().strip(),
        ).save()


class SettingsFactory(QgsOptionsWidgetFactory):
    def __init__(self) -> None:
        super().__init__(PAGE_TITLE, QIcon(str(ICON)))

    def createWidget(self, parent: QWidget | None = None) -> SettingsPage:
        return SettingsPage(parent)
