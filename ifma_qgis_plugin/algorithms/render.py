"""ifma:render"""

from __future__ import annotations

from ifma.options import COMMANDS

from ..engine.runner import Result
from ..layers import Layer
from ..styles import draw_heights, draw_image
from .base import TOOLS_GROUP, EngineAlgorithm
from .outputs import raster


class RenderAlgorithm(EngineAlgorithm):
    command = COMMANDS["render"]
    toolbox_group = TOOLS_GROUP
    outputs = (
        raster("VIEW_1", "First view", "view_1"),
        raster("VIEW_2", "Second view", "view_2"),
        raster("TRUTH_DSM", "True surface", "truth_dsm"),
    )

    def layers(self, result: Result) -> list[Layer]:
        paths = result["outputs"]
        views = [Layer(path, key, draw_image) for key, path in paths.items() if key.startswith("view_")]
        return [*views, Layer(paths["truth_dsm"], "truth_dsm", draw_heights, shaded=True, visible=False)]
