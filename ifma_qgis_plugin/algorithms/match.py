"""ifma:match"""

from __future__ import annotations

from functools import partial

from ifma.options import COMMANDS

from ..engine.runner import Result
from ..layers import Layer
from ..styles import draw_disparity, draw_uncertainty
from ..translation import tr
from .base import STEPS_GROUP, EngineAlgorithm
from .evaluate import DISPARITY_FIGURES, reference_layers, reference_outputs
from .outputs import MATCHER_OUTPUTS, RANGE_OUTPUTS, REPORT, SECONDS, number, text


class MatchAlgorithm(EngineAlgorithm):
    command = COMMANDS["match"]
    toolbox_group = STEPS_GROUP
    outputs = (
        *MATCHER_OUTPUTS,
        REPORT,
        *RANGE_OUTPUTS,
        text("POLARITY_USED", "Polarity", "polarity"),
        number("ROW_OFFSET_PX", "Row offset between the images (px)", "row_offset_px"),
        number("COMPLETENESS", "Pixels with a disparity (%)", "completeness"),
        SECONDS,
        *reference_outputs(DISPARITY_FIGURES),
    )

    def layers(self, result: Result) -> list[Layer]:
        paths = result["outputs"]
        draw_error = partial(draw_uncertainty, unit="px")
        return [
            *reference_layers(result),
            Layer(paths["uncertainty"], tr("Disparity uncertainty"), draw_error, visible=False),
            Layer(
                paths["output"],
                tr("Disparity"),
                partial(draw_disparity, range_px=result["disparity_range_px"]),
            ),
        ]
