"""How each kind of output is drawn."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from qgis.core import (
    Qgis,
    QgsBilinearRasterResampler,
    QgsCategorizedSymbolRenderer,
    QgsColorRampLegendNodeSettings,
    QgsColorRampShader,
    QgsContrastEnhancement,
    QgsFillSymbol,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsHillshadeRenderer,
    QgsMapLayer,
    QgsMarkerSymbol,
    QgsPalettedRasterRenderer,
    QgsPalLayerSettings,
    QgsPointCloudRgbRenderer,
    QgsProcessingException,
    QgsRasterLayer,
    QgsRasterShader,
    QgsRendererCategory,
    QgsRuleBasedRenderer,
    QgsSingleBandGrayRenderer,
    QgsSingleBandPseudoColorRenderer,
    QgsTextBufferSettings,
    QgsTextFormat,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtGui import QColor, QPainter

from ifma.evaluation.scales import SIGNED_COLOURS, VERDICT_COLOURS, Scale

from .translation import tr

# Light colours, because the hillshade only darkens them.
HEIGHT_COLOURS = ("#4f9a94", "#86c09a", "#cfe0a5", "#fbeaae", "#f3bd80", "#de8d6b", "#f3d9d2")
UNCERTAINTY_COLOURS = ("#fff7e0", "#fdc873", "#f0704a", "#b0306e", "#3b1466")
DISPARITY_COLOURS = ("#35266b", "#32689b", "#27a08f", "#8fd05a", "#fdea45")
PAIR_COUNT_COLOURS = ("#e3f0d0", "#12507b")
FOOTPRINT_FILLS = {
    "image": {"style": "no", "outline_color": "#1f6fc0", "outline_width": "0.5"},
    "overlap": {"color": "240,150,30,80", "outline_color": "#d07000", "outline_width": "0.7"},
}
OCCLUSION_COLOUR = "#e0308c"
ZONE_OUTLINE = {"outline_color": "#202020", "outline_width": "0.3"}
EMPTY_ZONE_FILL = {"style": "b_diagonal", "color": "#808080"}
ZONE_OPACITY = 0.35  # The error map lies below.
VERDICT_OPACITY = 0.7
SUN_AZIMUTH_DEG = 315
SUN_ALTITUDE_DEG = 50
HILLSHADE_GAMMA = 1.9  # Lifts flat ground to near white, so that it keeps the ramp's colour.
HILLSHADE_OPACITY = 0.75
IMAGE_GAMMA = 1.5  # Sensors record light linearly, which looks dark on a screen.
SAMPLED_PIXELS = 250_000


def draw_heights(layer: QgsRasterLayer, range_m: Sequence[float] | None = None, unit: str = "m") -> None:
    _draw_ramp(layer, HEIGHT_COLOURS, range_m or _usual_range(layer), f" {unit}")


def draw_uncertainty(layer: QgsRasterLayer, unit: str) -> None:
    _draw_ramp(layer, UNCERTAINTY_COLOURS, (0, _usual_range(layer)[1]), f" {unit}")


def draw_disparity(layer: QgsRasterLayer, range_px: Sequence[float] | None = None) -> None:
    _draw_ramp(layer, DISPARITY_COLOURS, range_px or _usual_range(layer), " px")


def draw_pair_counts(layer: QgsRasterLayer, most: int) -> None:
    ramp = QgsGradientColorRamp(*map(QColor, PAIR_COUNT_COLOURS))
    classes = [
        QgsPalettedRasterRenderer.Class(
            count, ramp.color(count / most), tr("{} of {} pairs").format(count, most)
        )
        for count in range(most + 1)
    ]
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))


def draw_footprints(layer: QgsVectorLayer) -> None:
    categories = [
        QgsRendererCategory(kind, QgsFillSymbol.createSimple(fill), kind.capitalize())
        for kind, fill in FOOTPRINT_FILLS.items()
    ]
    layer.setRenderer(QgsCategorizedSymbolRenderer("kind", categories))
    halo, text, labels = QgsTextBufferSettings(), QgsTextFormat(), QgsPalLayerSettings()
    halo.setEnabled(True)
    text.setBuffer(halo)
    labels.setFormat(text)
    labels.fieldName = "name"
    # Along the outlines, since the footprints of one place share their centre.
    labels.placement = QgsPalLayerSettings.Placement.Line
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)


def draw_occlusion(layer: QgsRasterLayer) -> None:
    hidden = QgsPalettedRasterRenderer.Class(1, QColor(OCCLUSION_COLOUR), tr("Hidden from the right image"))
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, [hidden]))


def draw_as_styled(layer: QgsRasterLayer) -> None:
    """With the style that the engine wrote beside the file, which Processing does not look for."""
    style = Path(layer.source()).with_suffix(".qml")
    message, is_loaded = layer.loadNamedStyle(str(style))
    if not is_loaded:
        raise QgsProcessingException(tr("The style {} cannot be loaded: {}").format(style, message))


def draw_zones(layer: QgsVectorLayer, scale: Scale, palette: str) -> None:
    """By rules, since a graduated renderer would leave out the zones that have no figure."""
    field, root = scale.headline[0], QgsRuleBasedRenderer.Rule(None)

    def add(fill: dict[str, str], condition: str, label: str) -> None:
        symbol = QgsFillSymbol.createSimple({**fill, **ZONE_OUTLINE})
        root.appendChild(QgsRuleBasedRenderer.Rule(symbol, filterExp=condition, label=label))

    # The stop just under the threshold only makes the ramp's step; its colour serves the class below.
    stops = scale.absolute_ramp(palette)
    under = [colour for value, colour in stops if value < scale.threshold]
    classes = [(0.0, under[-2]), (scale.threshold / 2, under[-1]), *stops[len(under) :]]
    for (low, colour), (high, _) in zip(classes, classes[1:]):
        label = f"{field.upper()} {tr('{:g} to {:g} {}').format(low, high, scale.unit)}"
        add({"color": colour}, f'"{field}" >= {low} AND "{field}" < {high}', label)
    low, colour = classes[-1]
    add(
        {"color": colour},
        f'"{field}" >= {low}',
        f"{field.upper()} {tr('{:g} {} or more').format(low, scale.unit)}",
    )
    add(EMPTY_ZONE_FILL, f'"{field}" IS NULL', tr("Empty: nothing to score"))
    layer.setRenderer(QgsRuleBasedRenderer(root))
    layer.setOpacity(ZONE_OPACITY)
    layer.setDisplayExpression('"zone"')


def draw_verdicts(layer: QgsVectorLayer) -> None:
    """Polygons that have not changed let the map below show."""
    patterns = {"unchanged": "no", "not measured": EMPTY_ZONE_FILL["style"]}
    categories = []
    for verdict, colour in VERDICT_COLOURS.items():
        fill = {"color": colour, "style": patterns.get(verdict, "solid"), **ZONE_OUTLINE}
        categories.append(
            QgsRendererCategory(verdict, QgsFillSymbol.createSimple(fill), verdict.capitalize())
        )
    layer.setRenderer(QgsCategorizedSymbolRenderer("verdict", categories))
    layer.setOpacity(VERDICT_OPACITY)


def draw_residuals(layer: QgsVectorLayer, field: str, limit_m: float = 1) -> None:
    root, too_low, too_high = (
        QgsRuleBasedRenderer.Rule(None),
        SIGNED_COLOURS["colour-blind"][1],
        SIGNED_COLOURS["colour-blind"][-2],
    )
    for colour, condition, label in (
        (too_low, f'"{field}" < -{limit_m}', tr("DSM over {:g} m too low").format(limit_m)),
        ("#ffffff", f'abs("{field}") <= {limit_m}', tr("Within {:g} m").format(limit_m)),
        (too_high, f'"{field}" > {limit_m}', tr("DSM over {:g} m too high").format(limit_m)),
        (EMPTY_ZONE_FILL["color"], f'"{field}" IS NULL', tr("No height")),
    ):
        symbol = QgsMarkerSymbol.createSimple({"color": colour, "size": "2.6", **ZONE_OUTLINE})
        root.appendChild(QgsRuleBasedRenderer.Rule(symbol, filterExp=condition, label=label))
    layer.setRenderer(QgsRuleBasedRenderer(root))


def draw_cloud(layer: QgsMapLayer) -> None:
    """In its own colours, of 16 bits."""
    renderer = QgsPointCloudRgbRenderer()
    for channel in ("Red", "Green", "Blue"):
        stretch = QgsContrastEnhancement(Qgis.DataType.UnknownDataType)
        stretch.setMinimumValue(0)
        stretch.setMaximumValue(65535)
        stretch.setContrastEnhancementAlgorithm(
            QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum
        )
        getattr(renderer, f"set{channel}ContrastEnhancement")(stretch)
    layer.setRenderer(renderer)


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
    layer = QgsRasterLayer(heights.source(), tr("{} hillshade").format(heights.name()))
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
