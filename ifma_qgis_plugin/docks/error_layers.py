"""The error maps in the project, and their colours."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from qgis.core import QgsMapLayer, QgsProject, QgsRasterLayer
from qgis.PyQt.QtXml import QDomDocument

from ifma.evaluation.scales import Scale
from ifma.evaluation.styles import ramp_style

from ..styles import draw_zones
from ..translation import tr
from .catalogue import file_layers
from .results import ABSOLUTE_ERROR, SIGNED_ERROR, ZONES, Result

PAPER, COLOUR_BLIND = "paper", "colour-blind"
_PALETTE_PROPERTY = "ifma/palette"


def colours_of(errors: np.ndarray, scale: Scale, palette: str) -> np.ndarray:
    """Red, green and blue along a new last axis, as the absolute error map has them."""
    stops, colours = zip(*scale.absolute_ramp(palette))
    channels = zip(*(bytes.fromhex(colour[1:]) for colour in colours))
    return np.stack([np.interp(errors, stops, channel) for channel in channels], -1).astype(np.uint8)


def palette_of(result: Result) -> str:
    """The project's choice, or else the one that the result was evaluated with."""
    return QgsProject.instance().readEntry("ifma", "palette")[0] or result.evaluation.get("palette", PAPER)


def choose_palette(palette: str) -> None:
    QgsProject.instance().writeEntry("ifma", "palette", palette)


def recolour(results: list[Result]) -> None:
    """Only layers in another palette, so that a user's own styling outlasts a reopened project."""
    for file, layer in file_layers():
        for result in results:
            if not (result.is_scored_in(file) and layer.isValid()):
                continue
            palette = palette_of(result)
            if palette != layer.customProperty(_PALETTE_PROPERTY, result.evaluation["palette"]):
                _draw(layer, file, result.scale, palette)


def show_on_top(layer: QgsMapLayer) -> None:
    QgsProject.instance().addMapLayer(layer, False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer)


def show_error_map(result: Result) -> QgsMapLayer:
    layer = next((layer for file, layer in file_layers() if file == result.errors), None)
    if layer is None:
        layer = QgsRasterLayer(str(result.errors), tr("Absolute error ({})").format(result.name))
        show_on_top(layer)
        recolour([result])
    QgsProject.instance().layerTreeRoot().findLayer(layer).setItemVisibilityCheckedParentRecursive(True)
    return layer


def _draw(layer: QgsMapLayer, file: Path, scale: Scale, palette: str) -> None:
    ramps = {ABSOLUTE_ERROR: scale.absolute_ramp, SIGNED_ERROR: scale.signed_ramp}
    opacity = layer.opacity()
    if file.name == ZONES:
        draw_zones(layer, scale, palette)
    elif file.name in ramps:
        style = QDomDocument()
        style.setContent(ramp_style(ramps[file.name](palette), scale.unit))
        layer.importNamedStyle(style, QgsMapLayer.StyleCategory.Symbology)
    layer.setOpacity(opacity)
    layer.setCustomProperty(_PALETTE_PROPERTY, palette)
    layer.emitStyleChanged()
    layer.triggerRepaint()
