"""ifma:evaluate, and what other algorithms gain from a reference."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from ifma.evaluation.scales import FIGURE_LABELS, SCALES
from ifma.options import COMMANDS

from ..engine.runner import Result
from ..layers import Layer
from ..styles import draw_as_styled, draw_residuals, draw_zones
from ..translation import tr
from .base import OUTPUT, EngineAlgorithm
from .outputs import REPORT, SECONDS, Output, file, folder, number, optional, page, raster, text, vector


def _figures(*keys: str) -> tuple[Output, ...]:
    return tuple(number(key.upper(), FIGURE_LABELS[key], key) for key in keys)


HTML = page("HTML", "Accuracy report", "html")
DISPARITY_FIGURES = _figures("epe", "d1")
DSM_FIGURES = (
    *_figures("mae", "rmse", "median", "nmad", "le90", "within_1m"),
    *(
        number(f"SHIFT_{way.upper()}_M", f"Result's shift {way} (m)", "registration", f"{way}_m")
        for way in ("east", "north", "up")
    ),
    *(
        number(f"UNREGISTERED_{key.upper()}", f"Unregistered {FIGURE_LABELS[key]}", "unregistered", key)
        for key in ("mae", "rmse")
    ),
)


def reference_outputs(figures: tuple[Output, ...]) -> tuple[Output, ...]:
    """For a command that scores its own result when it is given a reference."""
    return (
        *optional(folder("EVALUATION", "Evaluation", "evaluation")),
        *optional(HTML, *figures, under=("evaluation",)),
    )


def reference_layers(result: Result) -> list[Layer]:
    return _evaluation_layers(result["evaluation"]) if "evaluation" in result else []


def _evaluation_layers(evaluation: Result) -> list[Layer]:
    paths, scored = evaluation["outputs"], Path(evaluation["inputs"]["prediction"]).stem
    # Every evaluation's files have the same names, and every temporary result is called OUTPUT.
    suffix = "" if scored == OUTPUT else f" ({scored})"
    layer = partial(Layer, keeps_name=True)
    if "points" in paths:
        return [
            layer(
                paths["points"],
                tr("Error at check points") + suffix,
                partial(draw_residuals, field="error_m"),
                is_vector=True,
            )
        ]
    maps = [
        layer(paths["regions"], tr("Hard regions") + suffix, draw_as_styled, visible=False),
        layer(paths["error"], tr("Signed error") + suffix, draw_as_styled, visible=False),
        layer(paths["absolute_error"], tr("Absolute error") + suffix, draw_as_styled),
    ]
    if "zones" not in paths:
        return maps
    draw = partial(draw_zones, scale=SCALES[evaluation["kind"]], palette=evaluation["palette"])
    return [layer(paths["zones"], tr("Error by zone") + suffix, draw, is_vector=True), *maps]


class EvaluateAlgorithm(EngineAlgorithm):
    command = COMMANDS["evaluate"]
    outputs = (
        *optional(
            raster("ABSOLUTE_ERROR", "Absolute error", "absolute_error"),
            raster("SIGNED_ERROR", "Signed error", "error"),
            raster("REGIONS", "Regions", "regions"),
            vector("SCORED_ZONES", "Zones with their figures", "zones"),
            vector("SCORED_POINTS", "Check points with their errors", "points"),
        ),
        file("CSV", "Figures by region", "csv"),
        REPORT,
        HTML,
        text("KIND_USED", "Kind of rasters compared", "kind"),
        *_figures("pixels", "completeness"),
        *optional(*DISPARITY_FIGURES, *_figures("within_3px", "height_mae", "height_rmse"), *DSM_FIGURES),
        SECONDS,
    )

    def tags(self) -> list[str]:
        return [*super().tags(), "evaluate", "accuracy", "error", "lidar", "validation"]

    def layers(self, result: Result) -> list[Layer]:
        return _evaluation_layers(result)
