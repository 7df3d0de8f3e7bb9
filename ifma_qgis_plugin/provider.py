"""The Processing provider `ifma`."""

from __future__ import annotations

from processing.core.ProcessingConfig import ProcessingConfig, Setting
from qgis.core import QgsProcessingException, QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ifma import __version__

from . import ICON
from .algorithms import ALGORITHMS
from .engine.interpreter import SETTING_LABEL, SETTING_NAME, find_interpreter


class IfmaProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "ifma"

    def name(self) -> str:
        return "IFMA Stereo"

    def versionInfo(self) -> str:
        return __version__

    def icon(self) -> QIcon:
        return QIcon(str(ICON))

    def svgIconPath(self) -> str:
        return str(ICON)

    def load(self) -> bool:
        ProcessingConfig.settingIcons[self.name()] = self.icon()
        setting = Setting(self.name(), SETTING_NAME, SETTING_LABEL, "", valuetype=Setting.FILE)
        ProcessingConfig.addSetting(setting)
        ProcessingConfig.readSettings()
        self.refreshAlgorithms()
        return True

    def unload(self) -> None:
        ProcessingConfig.removeSetting(SETTING_NAME)

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def warningMessage(self) -> str:
        """QGIS shows this above each algorithm's parameters."""
        try:
            find_interpreter()
        except QgsProcessingException:
            return "No engine was found. Run “Set up the engine” once; “Check the installation” tells more."
        return ""
