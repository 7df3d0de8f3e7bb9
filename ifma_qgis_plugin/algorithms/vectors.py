"""Gives the engine a vector input as a file that holds what QGIS shows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorLayer,
)

from ..copies import copy_of
from ..translation import tr

SHARED_FORMATS = (".gpkg", ".shp", ".geojson", ".fgb")


def vector_file(value: Any, context: QgsProcessingContext) -> str:
    """PATH or PATH|layername=NAME, for a layer, its name or source, or a feature source definition."""
    layer = value
    if isinstance(value, str):
        layer = QgsProcessingUtils.mapLayerFromString(
            value, context, True, QgsProcessingUtils.LayerHint.Vector
        )
    if isinstance(layer, QgsVectorLayer) and (own_file := _own_file(layer)):
        return own_file
    source = QgsProcessingUtils.variantToSource(value, context)
    if source is None:
        name = (
            value.source.staticValue() if isinstance(value, QgsProcessingFeatureSourceDefinition) else value
        )
        raise QgsProcessingException(tr("{} cannot be opened as a vector layer.").format(name))
    return str(copy_of(source, context))


def _own_file(layer: QgsVectorLayer) -> str | None:
    """None when the layer has no file, or differs from it."""
    if layer.providerType() != "ogr" or layer.isModified():
        return None
    provider = layer.dataProvider()
    if layer.fields().names() != provider.fields().names() or layer.crs() != provider.crs():
        return None
    parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
    path, layer_name = Path(parts.pop("path")).absolute(), parts.pop("layerName", None)
    if layer.subsetString() or any(parts.values()) or path.suffix.lower() not in SHARED_FORMATS:
        return None
    return f"{path}|layername={layer_name}" if layer_name else str(path)
