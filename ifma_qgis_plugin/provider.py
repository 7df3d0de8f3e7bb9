"""The Processing provider `ifma`."""

from __future__ import annotations

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ifma import __version__

from . import ICON
from .algorithms import ALGORITHMS
from .engine.interpreter import has_engine
from .translation import tr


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

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def supportsNonFileBasedOutput(self) -> bool:
        return False

    def warningMessage(self) -> str:
        """QGIS shows this above each algorithm's parameters."""
        advice = tr("The engine is not ready. Choose Raster ▸ IFMA Stereo ▸ Set up the engine.")
        return "" if has_engine() else advice
