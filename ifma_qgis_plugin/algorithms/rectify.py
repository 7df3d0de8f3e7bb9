"""ifma:rectify"""

from __future__ import annotations

from ifma.options import COMMANDS

from ..engine.runner import Result
from ..layers import Layer
from ..styles import draw_disparity, draw_image, draw_occlusion
from ..translation import tr
from .base import STEPS_GROUP, EngineAlgorithm
from .outputs import CONVERGENCE, RANGE_OUTPUTS, file, number, optional, raster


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
        *optional(
            raster("TRUTH", "True disparity", "truth"),
            raster("OCCLUSION", "Occlusion", "occlusion"),
            number("TRUTH_COMPLETENESS", "Pixels with a true disparity (%)", "truth_completeness"),
            number("OCCLUDED_PERCENT", "Occluded pixels (%)", "occluded"),
        ),
    )

    def layers(self, result: Result) -> list[Layer]:
        paths = result["outputs"]
        names = {"left": tr("Rectified left"), "right": tr("Rectified right")}
        images = [Layer(paths[side], name, draw_image) for side, name in names.items()]
        if "truth" not in paths:
            return images
        return [
            Layer(paths["occlusion"], tr("Occlusion"), draw_occlusion),
            Layer(paths["truth"], tr("True disparity"), draw_disparity),
            *images,
        ]
