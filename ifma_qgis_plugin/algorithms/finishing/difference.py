"""ifma:difference"""

from __future__ import annotations

from functools import partial

from ifma.options import COMMANDS

from ...engine.runner import Result
from ...layers import Layer
from ...styles import draw_as_styled, draw_uncertainty, draw_verdicts
from ...translation import tr
from ..base import EngineAlgorithm
from ..outputs import ALIGNMENT_OUTPUTS, REPORT, SECONDS, file, number, optional, raster, vector
from .align import FINISHING_GROUP


class DifferenceAlgorithm(EngineAlgorithm):
    command = COMMANDS["difference"]
    toolbox_group = FINISHING_GROUP
    outputs = (
        raster("DETECTED", "Detected change", "detected"),
        raster("THRESHOLD_MAP", "Detection threshold", "threshold"),
        *optional(
            vector("MEASURED_ZONES", "Polygons with their change", "zones"),
            file("CSV", "Change by polygon", "zones_csv"),
            number("LOWERED_ZONES", "Polygons that were lowered", "zones", "lowered"),
            number("RAISED_ZONES", "Polygons that were raised", "zones", "raised"),
        ),
        REPORT,
        number("LOSS_M3", "Volume lost (m³)", "loss_m3"),
        number("GAIN_M3", "Volume gained (m³)", "gain_m3"),
        number("THRESHOLD_M", "Usual detection threshold (m)", "threshold_m"),
        number("COMPLETENESS", "Cells measured at both dates (%)", "completeness"),
        *ALIGNMENT_OUTPUTS,
        SECONDS,
    )

    def tags(self) -> list[str]:
        return [*super().tags(), "change", "damage", "volume", "dod", "cut", "fill"]

    def layers(self, result: Result) -> list[Layer]:
        paths = result["outputs"]
        zones = (
            [Layer(paths["zones"], tr("Change by polygon"), draw_verdicts, is_vector=True)]
            if "zones" in paths
            else []
        )
        return [
            *zones,
            Layer(
                paths["threshold"],
                tr("Detection threshold"),
                partial(draw_uncertainty, unit="m"),
                visible=False,
            ),
            Layer(paths["detected"], tr("Detected change"), draw_as_styled, visible=False),
            Layer(paths["output"], tr("Height change"), draw_as_styled),
        ]
