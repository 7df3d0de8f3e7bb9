"""ifma:align"""

from __future__ import annotations

from functools import partial

from ifma.options import COMMANDS

from ...engine.runner import Result
from ...layers import Layer
from ...styles import draw_heights, draw_image
from ...translation import tr
from ..base import EngineAlgorithm
from ..dsm import side_layers
from ..outputs import ALIGNMENT_OUTPUTS, CONTROL_POINTS, REPORT, SECONDS, optional, raster, text

FINISHING_GROUP = ("finishing", "Align, compare and export")
MOVED_LAYERS = optional(
    raster("UNCERTAINTY", "Uncertainty", "uncertainty"),
    raster("ORTHO", "Orthoimage", "ortho"),
    raster("FILLED", "Filled cells", "filled"),
)
DATUM = text("VERTICAL_DATUM", "Heights are above", "vertical_datum")


def moved_layers(result: Result, name: str, limits: list[float], unit: str = "m") -> list[Layer]:
    paths = result["outputs"]
    ortho = [Layer(paths["ortho"], tr("Orthoimage"), draw_image, visible=False)] if "ortho" in paths else []
    heights = Layer(paths["output"], name, partial(draw_heights, range_m=limits, unit=unit), shaded=True)
    return [*side_layers(result), *ortho, heights]


class AlignAlgorithm(EngineAlgorithm):
    command = COMMANDS["align"]
    toolbox_group = FINISHING_GROUP
    outputs = (*MOVED_LAYERS, *CONTROL_POINTS, REPORT, *ALIGNMENT_OUTPUTS, DATUM, SECONDS)

    def tags(self) -> list[str]:
        return [*super().tags(), "register", "coregistration", "lidar", "gcp", "control points"]

    def layers(self, result: Result) -> list[Layer]:
        return moved_layers(result, tr("Aligned DSM"), result["height_range_m"])
