"""ifma:rectify"""

from __future__ import annotations

from ifma.options import COMMANDS

from ..engine.runner import Result
from ..layers import Layer
from ..styles import draw_image
from .base import STEPS_GROUP, EngineAlgorithm
from .outputs import CONVERGENCE, RANGE_OUTPUTS, file, number, raster


class RectifyAlgorithm(EngineAlgorithm):
    command = COMMANDS["rectify"]
    toolbox_group = STEPS_GROUP
    outputs = (
        raster("RECTIFIED_LEFT", "Rectified left image", "left"),
        raster("RECTIFIED_RIGHT", "Rectified right image", "right"),
        file("GEOMETRY", "Geometry", "geometry"),
        CONVERGENCE,
        number("ROW_ERROR_PX", "Row error (px)", "row_error_px"),
        *RANGE_OUTPUTS,
    )

    def layers(self, result: Result) -> list[Layer]:
        return [Layer(result["outputs"][side], f"Rectified {side}", draw_image) for side in ("left", "right")]
