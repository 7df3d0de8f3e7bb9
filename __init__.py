"""QGIS's entry point to IFMA Stereo."""

from __future__ import annotations

from typing import Any


def classFactory(iface: Any) -> Any:
    from .ifma_qgis_plugin.plugin import IfmaPlugin

    return IfmaPlugin(iface)
