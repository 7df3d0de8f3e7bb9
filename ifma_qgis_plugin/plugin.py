"""The object that QGIS loads and unloads."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsApplication

from .provider import IfmaProvider
from .training.live import stop_all
from .translation import install_translation, remove_translation


class IfmaPlugin:
    """`iface` is None where there is no desktop."""

    def __init__(self, iface: Any = None) -> None:
        self.iface = iface
        self.desktop: Any = None
        self.provider: IfmaProvider | None = None

    def initProcessing(self) -> None:
        """qgis_process calls only this; the desktop calls initGui, and may call both."""
        if self.provider is None:
            install_translation()
            self.provider = IfmaProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        if self.iface is not None and self.desktop is None:
            from .docks.desktop import Desktop

            self.desktop = Desktop(self.iface)

    def unload(self) -> None:
        stop_all()
        if self.desktop is not None:
            self.desktop.remove()
            self.desktop = None
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
            remove_translation()
