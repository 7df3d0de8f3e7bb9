"""The object that QGIS loads and unloads."""

from __future__ import annotations

from qgis.core import QgsApplication

from .provider import IfmaProvider


class IfmaPlugin:
    def __init__(self) -> None:
        self.provider: IfmaProvider | None = None

    def initProcessing(self) -> None:
        """qgis_process calls only this; the desktop calls initGui, and may call both."""
        if self.provider is None:
            self.provider = IfmaProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
