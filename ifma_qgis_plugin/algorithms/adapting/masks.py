"""ifma:masks"""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsPalettedRasterRenderer, QgsRasterLayer
from qgis.PyQt.QtGui import QColor

from ifma.options import COMMANDS
from ifma.options.appearance import COVER_COLOURS

from ...engine.runner import Result
from ...layers import Layer
from ..base import LEARNING_GROUP, EngineAlgorithm
from ..outputs import REPORT, SECONDS, file, number, raster

SHEET = file("SHEET", "Picture sheet", "sheet")
_OPACITY = 0.55


def draw_cover(layer: QgsRasterLayer) -> None:
    classes = [
        QgsPalettedRasterRenderer.Class(code, QColor(*colour), name.capitalize())
        for code, (name, colour) in enumerate(COVER_COLOURS.items(), 1)
    ]
    layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))
    layer.setOpacity(_OPACITY)


class MasksAlgorithm(EngineAlgorithm):
    command = COMMANDS["masks"]
    toolbox_group = LEARNING_GROUP
    outputs = (
        raster("COVER", "The first image's land cover", "cover_1"),
        *(number(f"{name.upper()}_PERCENT", f"{name.capitalize()} (%)", name) for name in COVER_COLOURS),
        SHEET,
        REPORT,
        SECONDS,
    )

    def tags(self) -> list[str]:
        return [*super().tags(), "land cover", "segmentation", *COVER_COLOURS]

    def layers(self, result: Result) -> list[Layer]:
        return [Layer(image["cover"], Path(image["cover"]).stem, draw_cover) for image in result["images"]]
