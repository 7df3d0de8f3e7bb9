"""Gives the engine a vector input as a file that holds what QGIS shows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeatureRequest,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingUtils,
    QgsProviderRegistry,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsWkbTypes,
)

from ..copies import ID_COLUMN, copy_of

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
        raise QgsProcessingException(f"{name} cannot be opened as a vector layer.")
    if QgsWkbTypes.geometryType(source.wkbType()) == QgsWkbTypes.GeometryType.PointGeometry:
        return _copy_with_heights(source, context)
    return str(copy_of(source, context))


def _copy_with_heights(source: QgsProcessingFeatureSource, context: QgsProcessingContext) -> str:
    """`copy_of` keeps only x and y."""
    path, options = (
        QgsProcessingUtils.generateTempFilename("points.gpkg"),
        QgsVectorFileWriter.SaveVectorOptions(),
    )
    options.driverName, options.layerOptions = "GPKG", [f"FID={ID_COLUMN}"]
    points = source.materialize(QgsFeatureRequest())
    status, message, *_ = QgsVectorFileWriter.writeAsVectorFormatV3(
        points, path, context.transformContext(), options
    )
    if status != QgsVectorFileWriter.WriterError.NoError:
        raise QgsProcessingException(f"The layer {source.sourceName()} cannot be copied to {path}: {message}")
    return path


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
