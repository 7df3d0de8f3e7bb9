"""ifma:seasons"""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsRasterLayer

from ifma.options import COMMANDS
from ifma.options.appearance import SEASONS

from ...engine.runner import Result
from ...layers import Layer
from ...styles import draw_image
from ..base import LEARNING_GROUP, EngineAlgorithm
from ..outputs import REPORT, SECONDS, file, number, optional, raster
from .masks import SHEET


def draw_variant(layer: QgsRasterLayer) -> None:
    """QGIS's own stretch suits colour."""
    if layer.bandCount() == 1:
        draw_image(layer)


class SeasonsAlgorithm(EngineAlgorithm):
    command = COMMANDS["seasons"]
    toolbox_group = LEARNING_GROUP
    outputs = (
        *optional(
            *(raster(season.upper(), f"The first image in {season}", f"{season}_1") for season in SEASONS),
            number("ACCEPTED", "Variants of patches that passed", "accepted"),
            number("REJECTED", "Variants of patches that failed", "rejected"),
            file("REJECTIONS", "Table of rejections", "rejections"),
            SHEET,
            REPORT,
        ),
        number("UPLOADS", "Images uploaded, or to upload", "uploads"),
        SECONDS,
    )

    def tags(self) -> list[str]:
        return [*super().tags(), "seasons", "shadows", "snow", "augmentation"]

    def layers(self, result: Result) -> list[Layer]:
        """Only the first image's, since ten images would make forty layers."""
        paths = filter(None, (result["outputs"].get(f"{season}_1") for season in SEASONS))
        return [Layer(path, Path(path).stem, draw_variant) for path in paths]
