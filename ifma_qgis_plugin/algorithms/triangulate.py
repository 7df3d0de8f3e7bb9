"""ifma:triangulate"""

from __future__ import annotations

from functools import partial

from ifma.options import COMMANDS

from ..engine.runner import Result
from ..layers import Layer
from ..styles import draw_heights, draw_image
from ..translation import tr
from .base import STEPS_GROUP, EngineAlgorithm
from .outputs import SURFACE_OUTPUTS


def surface_layers(result: Result) -> list[Layer]:
    """The orthoimage lies above the DSM, switched off, so that one click compares the two."""
    paths = result["outputs"]
    return [
        Layer(paths["ortho"], tr("Orthoimage"), draw_image, visible=False),
        Layer(
            paths["output"], tr("DSM"), partial(draw_heights, range_m=result["height_range_m"]), shaded=True
        ),
    ]


class TriangulateAlgorithm(EngineAlgorithm):
    command = COMMANDS["triangulate"]
    toolbox_group = STEPS_GROUP
    outputs = SURFACE_OUTPUTS

    def layers(self, result: Result) -> list[Layer]:
        return surface_layers(result)
