"""Puts output files on the map, named and styled, once a run has ended."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingUtils,
    QgsProject,
)

from .styles import hillshade_of


@dataclass(frozen=True)
class Layer:
    """`name` serves temporary outputs; QGIS names the others after their files, unless `keeps_name`."""

    path: str
    name: str
    draw: Callable[[QgsMapLayer], None]
    shaded: bool = False
    visible: bool = True
    is_vector: bool = False
    keeps_name: bool = False
    is_cloud: bool = False


def load_on_completion(layers: Sequence[Layer], context: QgsProcessingContext) -> None:
    """`layers` are listed from the top of the map down."""
    for depth, layer in enumerate(layers):
        if not context.willLoadLayerOnCompletion(layer.path):
            hints = QgsProcessingUtils.LayerHint
            hint = hints.Vector if layer.is_vector else hints.PointCloud if layer.is_cloud else hints.Raster
            details = QgsProcessingContext.LayerDetails(layer.name, context.project(), "", hint)
            details.forceName = layer.keeps_name
            context.addLayerToLoadOnCompletion(layer.path, details)
        details = context.layerToLoadOnCompletionDetails(layer.path)
        details.layerSortKey = len(layers) - depth  # QGIS reads this from 3.32 on.
        styler = _Styler(layer)
        _waiting_stylers.add(styler)
        details.setPostProcessor(styler)


def do_not_load(path: str, context: QgsProcessingContext) -> None:
    """Even after a failed run, the dialog would load an older file at `path` as the result."""
    booked = context.layersToLoadOnCompletion()
    booked.pop(path, None)
    context.setLayersToLoadOnCompletion(booked)


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, description: Layer) -> None:
        super().__init__()
        self.description = description

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        self.description.draw(layer)
        project = context.project() or QgsProject.instance()
        node = project.layerTreeRoot().findLayer(layer)
        node.setItemVisibilityChecked(self.description.visible)
        node.setExpanded(self.description.visible)
        if self.description.shaded:
            hillshade = project.addMapLayer(hillshade_of(layer), False)
            group = node.parent()
            shade_node = group.insertLayer(group.children().index(node), hillshade)
            shade_node.setItemVisibilityChecked(self.description.visible)
        layer.triggerRepaint()
        _waiting_stylers.discard(self)


# QGIS holds only the C++ half of a post-processor; without this, styling works only sometimes.
_waiting_stylers: set[_Styler] = set()
