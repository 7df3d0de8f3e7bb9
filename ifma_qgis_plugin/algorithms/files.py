"""The files behind layers, and behind lists of layers and paths."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorLayer,
)

from ..translation import tr
from .vectors import vector_file


def is_given(value: Any) -> bool:
    return value not in (None, NULL, "", [])


def listed(value: Any, context: QgsProcessingContext) -> list[Any]:
    """A parameter's values in order. The modeler nests lists, and gives expressions."""
    if isinstance(value, QgsProcessingOutputLayerDefinition):
        return listed(value.sink, context)
    if isinstance(value, QgsProperty):
        return listed(value.value(context.expressionContext())[0], context)
    if isinstance(value, (list, tuple)):
        return [own for part in value for own in listed(part, context)]
    return [value] if is_given(value) else []


def is_on_disk(value: Any) -> bool:
    # Not Path.exists, which raises for a layer's URI that is too long for a file name.
    return isinstance(value, str) and os.path.exists(value)  # noqa: PTH110


def raster_file(value: Any, context: QgsProcessingContext) -> str:
    """The layer's file: QGIS shows an RPC image warped, so the layer's own pixels are not the sensor's."""
    layer = _layer(value, context, QgsProcessingUtils.LayerHint.Raster)
    if layer is None:
        return str(Path(value).absolute())
    if layer.providerType() != "gdal":
        raise QgsProcessingException(
            tr("The layer {} is not a file. Choose an image file.").format(layer.name())
        )
    parts = QgsProviderRegistry.instance().decodeUri("gdal", layer.source())
    if parts.get("layerName") or parts.get("vsiPrefix"):  # The path alone would name the container.
        return layer.source()
    return str(Path(parts["path"]).absolute())


def layer_file(value: Any, prefers_selection: bool, context: QgsProcessingContext) -> str:
    """For a raster, vector or point cloud layer."""
    if isinstance(value, QgsProcessingFeatureSourceDefinition):
        return vector_file(value, context)
    layer = _layer(value, context, QgsProcessingUtils.LayerHint.UnknownType)
    if layer is not None and layer.providerType() in ("pdal", "copc"):
        return layer.source()
    # A table without geometry: the engine finds its columns.
    if isinstance(layer, QgsVectorLayer) and not layer.isSpatial() and is_on_disk(table := _path_of(layer)):
        return table
    if not isinstance(layer, QgsVectorLayer):
        return raster_file(layer or value, context)
    if prefers_selection and layer.selectedFeatureCount():
        return vector_file(QgsProcessingFeatureSourceDefinition(layer.id(), True), context)
    return vector_file(layer, context)


def _path_of(layer: QgsMapLayer) -> str:
    return QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path", "")


def _layer(value: Any, context: QgsProcessingContext, hint: QgsProcessingUtils.LayerHint) -> QgsMapLayer:
    """None for a path that no open layer has: the engine reads products that QGIS does not."""
    if isinstance(value, QgsMapLayer):
        return value
    return QgsProcessingUtils.mapLayerFromString(str(value), context, not is_on_disk(value), hint)
