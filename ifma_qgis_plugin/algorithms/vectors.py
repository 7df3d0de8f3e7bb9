"""Gives the engine a vector input as a file that holds what QGIS shows."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    QgsFeature,
    QgsFeatureRequest,
    QgsProcessingAlgorithm,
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

SHARED_FORMATS = (".gpkg", ".shp", ".geojson", ".fgb")
# Not "fid": a layer's own field of that name may repeat its values.
ID_COLUMN = "ifma_feature_id"


def vector_file(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], name: str, context: QgsProcessingContext
) -> str:
    """PATH or PATH|layername=NAME."""
    # A definition carries a selection, a filter or a limit.
    if not isinstance(parameters[name], QgsProcessingFeatureSourceDefinition):
        layer = algorithm.parameterAsVectorLayer(parameters, name, context)
        own_file = None if layer is None else _own_file(layer)
        if own_file:
            return own_file
    source = algorithm.parameterAsSource(parameters, name, context)
    if source is None:
        raise QgsProcessingException(algorithm.invalidSourceError(parameters, name))
    return _copy(source, QgsProcessingUtils.generateTempFilename(f"{name.lower()}.gpkg"), context)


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


def _copy(source: QgsProcessingFeatureSource, path: str, context: QgsProcessingContext) -> str:
    """Features keep their ids, which name the zones when no field does."""
    # The writer needs the id first. A layer's URI is the one way to type a field in both Qt 5 and Qt 6.
    fields = QgsVectorLayer(f"None?field={ID_COLUMN}:long", "", "memory").fields()
    fields.extend(source.fields())
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.layerOptions = "GPKG", [f"FID={ID_COLUMN}", "SPATIAL_INDEX=NO"]
    writer = QgsVectorFileWriter.create(
        path, fields, QgsWkbTypes.Type.Unknown, source.sourceCrs(), context.transformContext(), options
    )
    is_empty = True
    # The engine takes invalid polygons, as it does from a file.
    unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
    for feature in source.getFeatures(QgsFeatureRequest(), unchecked):
        copy = QgsFeature(fields)
        copy.setGeometry(feature.geometry())
        copy.setAttributes([feature.id(), *feature.attributes()])
        if not writer.addFeature(copy):
            raise QgsProcessingException(
                f"The layer {source.sourceName()} cannot be copied to {path}: {writer.errorMessage()}"
            )
        is_empty = False
    del writer  # This closes the file.
    if is_empty:
        raise QgsProcessingException(
            f"The layer {source.sourceName()} gives no features. Check its selection and its filter."
        )
    return path
