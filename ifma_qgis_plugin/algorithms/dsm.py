"""ifma:dsm"""

from __future__ import annotations

from functools import partial

from ifma.options import COMMANDS

from ..engine.runner import Result
from ..layers import Layer
from ..styles import draw_footprints, draw_pair_counts, draw_residuals, draw_uncertainty
from ..translation import tr
from .base import EngineAlgorithm
from .evaluate import DSM_FIGURES, reference_layers, reference_outputs
from .footprints import write_footprints
from .outputs import (
    ALIGNMENT_OUTPUTS,
    CONTROL_POINTS,
    MATCHER_OUTPUTS,
    SURFACE_OUTPUTS,
    number,
    optional,
    raster,
    vector,
)
from .triangulate import surface_layers

_FUSION_OUTPUTS = (
    raster("PAIRS", "Pairs in each cell", "pairs"),
    raster("DISAGREEMENT", "Disagreement of the pairs", "disagreement"),
)
_ESTIMATES = (
    vector("FOOTPRINTS", "Footprints and overlap", "footprints"),
    number("OVERLAP_KM2", "Overlap (km²)", "overlap_km2"),
    number("PRECISION_M", "Expected height precision (m)", "precision_m"),
    number("ESTIMATED_SECONDS", "Expected run time (s)", "estimated_seconds"),
    number("ESTIMATED_MEMORY_GB", "Expected memory (GB)", "estimated_memory_gb"),
    number("ESTIMATED_DISK_GB", "Expected disk space (GB)", "estimated_disk_gb"),
)


def side_layers(result: Result) -> list[Layer]:
    """Any control points, and the layers that stay switched off."""
    paths, in_metres = result["outputs"], partial(draw_uncertainty, unit="m")
    further = {
        "pairs": (tr("DSM pairs"), partial(draw_pair_counts, most=len(result.get("pairs", ())) or 1)),
        "disagreement": (tr("DSM disagreement"), in_metres),
        "uncertainty": (tr("DSM uncertainty"), in_metres),
    }
    hidden = [
        Layer(paths[key], name, draw, visible=False) for key, (name, draw) in further.items() if key in paths
    ]
    if "points" not in paths:
        return hidden
    return [
        Layer(
            paths["points"], tr("Control points"), partial(draw_residuals, field="after_m"), is_vector=True
        ),
        *hidden,
    ]


class DsmAlgorithm(EngineAlgorithm):
    command = COMMANDS["dsm"]
    outputs = (
        *optional(*MATCHER_OUTPUTS, *SURFACE_OUTPUTS, *_FUSION_OUTPUTS, *_ESTIMATES),
        number("PAIR_COUNT", "Pairs", "pair_count"),
        *ALIGNMENT_OUTPUTS,
        *CONTROL_POINTS,
        *reference_outputs(DSM_FIGURES),
    )

    def complete(self, result: Result) -> None:
        result["pair_count"] = len(result["pairs"])
        if "footprints" in result:
            images = [argument for argument in self.arguments if not argument.startswith("--")]
            result["outputs"]["footprints"] = write_footprints(result, images)

    def layers(self, result: Result) -> list[Layer]:
        paths = result["outputs"]
        if "footprints" in paths:
            return [
                Layer(paths["footprints"], tr("Footprints"), draw_footprints, is_vector=True, keeps_name=True)
            ]
        return [*reference_layers(result), *side_layers(result), *surface_layers(result)]
