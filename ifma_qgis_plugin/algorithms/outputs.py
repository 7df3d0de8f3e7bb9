"""What an algorithm returns beside its OUTPUT, for the modeler and for scripts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from qgis.core import (
    QgsProcessingOutputDefinition,
    QgsProcessingOutputFile,
    QgsProcessingOutputFolder,
    QgsProcessingOutputHtml,
    QgsProcessingOutputNumber,
    QgsProcessingOutputRasterLayer,
    QgsProcessingOutputString,
    QgsProcessingOutputVectorLayer,
)

from ..engine.runner import Result


@dataclass(frozen=True)
class Output:
    """`keys` lead to the value in the engine's result event. An `optional` output is NULL without it."""

    definition: type[QgsProcessingOutputDefinition]
    name: str
    label: str
    keys: tuple[str | int, ...]
    optional: bool = False

    def value(self, result: Result) -> Any:
        value: Any = result
        for key in self.keys:
            if self.optional and isinstance(value, dict) and key not in value:
                return None
            value = value[key]
        return value


def optional(*outputs: Output, under: tuple[str, ...] = ()) -> tuple[Output, ...]:
    """Outputs that only some runs have. `under` leads to the part of the result that holds them."""
    return tuple(replace(output, keys=(*under, *output.keys), optional=True) for output in outputs)


def raster(name: str, label: str, key: str) -> Output:
    return Output(QgsProcessingOutputRasterLayer, name, label, ("outputs", key))


def file(name: str, label: str, key: str) -> Output:
    return Output(QgsProcessingOutputFile, name, label, ("outputs", key))


def vector(name: str, label: str, key: str) -> Output:
    return Output(QgsProcessingOutputVectorLayer, name, label, ("outputs", key))


def folder(name: str, label: str, key: str) -> Output:
    return Output(QgsProcessingOutputFolder, name, label, ("outputs", key))


def page(name: str, label: str, key: str) -> Output:
    """QGIS lists it in the results viewer."""
    return Output(QgsProcessingOutputHtml, name, label, ("outputs", key))


def number(name: str, label: str, *keys: str | int) -> Output:
    return Output(QgsProcessingOutputNumber, name, label, keys)


def text(name: str, label: str, key: str) -> Output:
    return Output(QgsProcessingOutputString, name, label, (key,))


REPORT = file("REPORT", "Report", "report")
SECONDS = number("SECONDS", "Run time (s)", "seconds")
CONVERGENCE = number("CONVERGENCE_DEG", "Convergence angle (°)", "convergence_deg")
DEVICE_USED = text("DEVICE_USED", "Device that ran", "device")
MATCHER_OUTPUTS = (
    raster("UNCERTAINTY", "Uncertainty", "uncertainty"),
    number("MEDIAN_UNCERTAINTY", "Median uncertainty", "median_uncertainty"),
    text("MODEL_USED", "Matcher that ran", "model"),
    DEVICE_USED,
)
SURFACE_OUTPUTS = (
    raster("ORTHO", "Orthoimage", "ortho"),
    raster("FILLED", "Filled cells", "filled"),
    REPORT,
    number("RESOLUTION_M", "Cell size (m)", "resolution_m"),
    text("VERTICAL_DATUM", "Heights are above", "vertical_datum"),
    number("COMPLETENESS", "Overlap with a height (%)", "completeness"),
    number("FILLED_PERCENT", "Filled cells (%)", "filled"),
    number("HEIGHT_LOW_M", "2nd percentile of height (m)", "height_range_m", 0),
    number("HEIGHT_HIGH_M", "98th percentile of height (m)", "height_range_m", 1),
    CONVERGENCE,
    SECONDS,
)
RANGE_OUTPUTS = (
    number("RANGE_MIN_PX", "Least disparity searched (px)", "range_px", 0),
    number("RANGE_MAX_PX", "Greatest disparity searched (px)", "range_px", 1),
)
ALIGNMENT_OUTPUTS = optional(
    *(
        number(f"MOVED_{way.upper()}_M", f"Moved {way} (m)", "correction", f"{way}_m")
        for way in ("east", "north", "up")
    ),
    *(
        number(f"TILT_{way.upper()}", f"Tilted {way} (m per km)", "correction", f"tilt_{way}_m_per_km")
        for way in ("east", "north")
    ),
    number(
        "FIXED_DIRECTIONS", "Horizontal directions that the relief fixes", "correction", "fixed_directions"
    ),
    *(
        number(
            f"{key.upper()}_{when.upper()}_M", f"{key.upper()} {when} aligning (m)", "residuals", when, key
        )
        for key in ("nmad", "rmse")
        for when in ("before", "after")
    ),
    number("STABLE_PERCENT", "Stable ground (%)", "stable"),
)
CONTROL_POINTS = optional(vector("CONTROL_POINTS", "Control points with their residuals", "points"))
