"""QGIS styles of the error and region layers. QGIS applies `X.qml` whenever it opens `X.tif`."""

from __future__ import annotations

from xml.etree.ElementTree import Element, SubElement, tostring  # nosec B405

from ifma.evaluation.regions import HARD_BAND, HARD_COLOURS


def ramp_style(ramp: list[tuple[float, str]], unit: str, clear_at: float | None = None) -> str:
    """Colours blended between (value, colour) stops, and held beyond the ends. One stop may be clear."""
    low, high = str(ramp[0][0]), str(ramp[-1][0])
    style, renderer = _raster_style("singlebandpseudocolor", 1, classificationMin=low, classificationMax=high)
    shader = SubElement(
        SubElement(renderer, "rastershader"),
        "colorrampshader",
        colorRampType="INTERPOLATED",
        minimumValue=low,
        maximumValue=high,
        clip="0",
    )
    for value, colour in ramp:
        alpha = "0" if value == clear_at else "255"
        SubElement(shader, "item", value=str(value), color=colour, alpha=alpha, label=f"{value:g} {unit}")
    ends = {"minimumLabel": f"≤ {ramp[0][0]:g}" if ramp[0][0] else "0", "maximumLabel": f"≥ {ramp[-1][0]:g}"}
    SubElement(
        shader, "rampLegendSettings", ends, suffix=f" {unit}", useContinuousLegend="1", orientation="2"
    )
    return tostring(style, encoding="unicode")


def hard_type_colours() -> dict[int, tuple[str, str]]:
    """The colour and the label of each sum of bits. Several types take the mean of their colours."""
    entries = {}
    for bits in sorted(range(1, 1 << len(HARD_COLOURS)), key=lambda bits: bin(bits).count("1")):
        types = [region for region in HARD_COLOURS if bits & region.code]
        channels = zip(*(bytes.fromhex(HARD_COLOURS[region][1:]) for region in types))
        colour = "#" + bytes(sum(channel) // len(types) for channel in channels).hex()
        entries[bits] = colour, " + ".join(region.name for region in types)
    return entries


def region_style() -> str:
    style, renderer = _raster_style("paletted", HARD_BAND)
    palette = SubElement(renderer, "colorPalette")
    for bits, (colour, label) in hard_type_colours().items():
        SubElement(palette, "paletteEntry", value=str(bits), color=colour, alpha="255", label=label)
    return tostring(style, encoding="unicode")


def _raster_style(kind: str, band: int, **settings: str) -> tuple[Element, Element]:
    style = Element("qgis", version="3.22.0", styleCategories="Symbology")
    attributes = {"type": kind, "band": str(band), "opacity": "1", "alphaBand": "-1", **settings}
    return style, SubElement(SubElement(style, "pipe"), "rasterrenderer", attributes)
