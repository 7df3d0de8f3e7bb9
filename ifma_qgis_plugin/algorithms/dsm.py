"""ifma:dsm"""

from __future__ import annotations

from functools import partial

from ifma.options import COMMANDS

from ..engine.runner import Result
from ..layers import Layer
from ..styles import draw_uncertainty
from .base import EngineAlgorithm
from .evaluate import DSM_FIGURES, reference_layers, reference_outputs
from .outputs import MATCHER_OUTPUTS, SURFACE_OUTPUTS
from .triangulate import surface_layers


class DsmAlgorithm(EngineAlgorithm):
    command = COMMANDS["dsm"]
    outputs = (*MATCHER_OUTPUTS, *SURFACE_OUTPUTS, *reference_outputs(DSM_FIGURES))

    def layers(self, result: Result) -> list[Layer]:
        draw = partial(draw_uncertainty, unit="m")
        uncertainty = Layer(result["outputs"]["uncertainty"], "DSM uncertainty", draw, visible=False)
        return [*reference_layers(result), uncertainty, *surface_layers(result)]
