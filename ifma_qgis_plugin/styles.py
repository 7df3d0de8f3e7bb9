"""How each kind of output is drawn."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.core import (
    QgsBilinearRasterResampler,
    QgsColorRampLegendNodeSettings,
    QgsColorRampShader,
    QgsContrastEnhancement,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsHillshadeRenderer,
    QgsRasterLayer,
    QgsRasterShader,
    QgsSingleBandGrayRenderer,
    QgsSingleBandPseudoColorRenderer,
)
from qgis.PyQt.QtGui import QColor, QPainter

# Light colours, because the hillshade only darkens them.
HEIGHT_COLOURS = ("#4f9a94", "#86c09a", "#cfe0a5", "#fbeaae", "#f3bd80", "#de8d6b", "#f3d9d2")
UNCERTAINTY_COLOURS = ("#fff7e0", "#fdc873", "#f0704a", "#b0306e", "#3b1466")
DISPARITY_COLOURS = ("#35266b", "#32689b", "#27a08f", "#8fd05a", "#fdea45")
SUN_AZIMUTH_DEG = 315
SUN_ALTITUDE_DEG = 50
HILLSHADE_GAMMA = 1.9  # Lifts flat ground to near white, so that it keeps the ramp's colour.
HILLSHADE_OPACITY = 0.75
IMAGE_GAMMA = 1.5  # Sensors record light linearly, which looks dark on a screen.
SAMPLED_PIXELS = 250_000


def draw_heights(layer: QgsRasterLayer, range_m: Sequence[float] | None = None) -> None:
    _draw_ramp(layer, HEIGHT_COLOURS, range_m or _usual_range(layer), " m")


def draw_uncertainty(layer: QgsRasterLayer, unit: str) -> None:
    _draw_ramp(layer, UNCERTAINTY_COLOURS, (0, _usual_range(layer)[1]), f" {unit}")


def draw_disparity(layer: QgsRasterLayer, range_px: Sequence[float]) -> None:
    _draw_ramp(layer, DISPARITY_COLOURS, range_px, " px")


def draw_image(layer: QgsRasterLayer) -> None:
    low, high = _usual_range(layer)
    stretch = QgsContrastEnhancement(layer.dataProvider().dataType(1))
    stretch.setContrastEnhancementAlgorithm(
        QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
    )
    stretch.setMinimumValue(low)
    stretch.setMaximumValue(high)
    renderer = QgsSingleBandGrayRenderer(layer.dataProvider(), 1)
    renderer.setContrastEnhancement(stretch)
    layer.setRenderer(renderer)
    layer.brightnessFilter().setGamma(IMAGE_GAMMA)
    _smooth(layer)


def hillshade_of(heights: QgsRasterLayer) -> QgsRasterLayer:
    """A second layer on the same file, which shades the layers below it."""
    layer = QgsRasterLayer(heights.source(), f"{heights.name()} hillshade")
    renderer = QgsHillshadeRenderer(layer.dataProvider(), 1, SUN_AZIMUTH_DEG, SUN_ALTITUDE_DEG)
    layer.setRenderer(renderer)
    layer.brightnessFilter().setGamma(HILLSHADE_GAMMA)
    layer.setOpacity(HILLSHADE_OPACITY)
    layer.setBlendMode(QPainter.CompositionMode.CompositionMode_Multiply)
    _smooth(layer)
    return layer


def _draw_ramp(layer: QgsRasterLayer, colours: Sequence[str], limits: Sequence[float], suffix: str) -> None:
    low = round(limits[0], 1)
    high = max(round(limits[1], 1), low + 0.1)  # A flat surface still needs a ramp.
    stops = [QgsGradientStop(index / (len(colours) - 1), QColor(name)) for index, name in enumerate(colours)]
    ramp = QgsColorRampShader(
        low, high, QgsGradientColorRamp(stops[0].color, stops[-1].color, False, stops[1:-1])
    )
    values = [low + stop.offset * (high - low) for stop in stops]
    ramp.setColorRampItemList(
        [
            QgsColorRampShader.ColorRampItem(value, stops[index].color, f"{value:.1f}{suffix}")
            for index, value in enumerate(values)
        ]
    )
    legend = QgsColorRampLegendNodeSettings()
    legend.setSuffix(suffix)
    ramp.setLegendSettings(legend)
    shader = QgsRasterShader(low, high)
    shader.setRasterShaderFunction(ramp)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), 1, shader)
    renderer.setClassificationMin(low)
    renderer.setClassificationMax(high)
    layer.setRenderer(renderer)
    _smooth(layer)


def _usual_range(layer: QgsRasterLayer) -> tuple[float, float]:
    return layer.dataProvider().cumulativeCut(1, 0.02, 0.98, layer.extent(), SAMPLED_PIXELS)


def _smooth(layer: QgsRasterLayer) -> None:
    """Without resampling, a hillshade shows the cell grid instead of the surface."""
    layer.resampleFilter().setZoomedInResampler(QgsBilinearRasterResampler())
    layer.resampleFilter().setZoomedOutResampler(QgsBilinearRasterResampler())
