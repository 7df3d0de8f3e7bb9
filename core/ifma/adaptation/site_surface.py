"""A site's surface, fused from several pairs and projected back into any pair or view."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ifma.adaptation.candidates import Candidate
from ifma.evaluation.references import HeightRaster
from ifma.geometry.box import Box, transform
from ifma.geometry.fusion import DISAGREEMENT, PAIRS
from ifma.geometry.gridding import HEIGHT, UNCERTAINTY
from ifma.geometry.map_grid import MapGrid
from ifma.geometry.triangulation import triangulate
from ifma.io.derived import image_of
from ifma.matching.matcher import Match
from ifma.pipeline.mosaic import Mosaic
from ifma.pipeline.surfaces import Gridder, Piece, PlacedPiece
from ifma.pipeline.truth import TruthProjector

_UNSURE_PX = 5


def grid_at(candidate: Candidate) -> MapGrid:
    """With cells the size of its pixels."""
    centre, pixel_m = ground_at(candidate, candidate.box.centre), candidate.windows[0].pixel_m
    return MapGrid.choose(centre, pixel_m, pixel_m, None)


def ground_at(candidate: Candidate, pixel: np.ndarray) -> np.ndarray:
    """What a rectified left pixel shows at the terrain's middle height."""
    assert candidate.rectification  # nosec B101
    seen = transform(np.linalg.inv(candidate.matrices[0]), pixel)
    return candidate.cameras[0].localise(seen, candidate.rectification.height_m)


def piece_of(candidate: Candidate, box: Box, match: Match, grid: MapGrid) -> Piece:
    """As `dsm` would grid it."""
    assert candidate.rectification  # nosec B101
    with candidate.open() as images:
        return Gridder(candidate.cameras, grid, True).piece(images, candidate.rectification, box, match, box)


def mosaic_of(pieces: list[Piece], grid: MapGrid) -> Mosaic | None:
    """Each piece counts as a pair. None if they hold no height."""
    placed = [
        PlacedPiece(index, piece.surface.box, piece.counts, piece.placed().load)
        for index, piece in enumerate(pieces)
        if piece.surface
    ]
    return Mosaic(placed, grid, True, is_fused=True) if placed else None


@dataclass(frozen=True)
class SiteSurface:
    """Over `cells` of the grid. `difficulty` is in pixels' widths, and NaN where the height is unsure.

    It is high where some pairs went wrong and the others outvoted them, which is where a student learns most.
    """

    grid: MapGrid
    cells: Box
    heights_m: np.ndarray
    difficulty: np.ndarray

    @classmethod
    def of(cls, mosaic: Mosaic, grid: MapGrid) -> SiteSurface:
        heights_m, difficulty = np.full((2, *mosaic.cells.shape), np.nan, np.float32)
        for block in filter(mosaic.reaches, mosaic.cells.tiles(mosaic.block_cells)):
            layers, own = mosaic.layers(block), block.within(mosaic.cells)
            winners_error = (layers[UNCERTAINTY] - layers[DISAGREEMENT] / 2) / grid.pixel_m
            is_sure = (layers[PAIRS] > 1) & (winners_error < _UNSURE_PX)
            heights_m[own] = layers[HEIGHT]
            difficulty[own] = np.where(is_sure, layers[UNCERTAINTY] / grid.pixel_m, np.nan)
        return cls(grid, mosaic.cells, heights_m, difficulty)

    @property
    def raster(self) -> HeightRaster:
        return HeightRaster(
            image_of(Path("The fused surface"), self.heights_m), self.grid.placement(self.cells)
        )

    def project(self, candidate: Candidate) -> tuple[np.ndarray, np.ndarray]:
        """The disparity over the pair's box, NaN where unsure, and its difficulty."""
        rectification, cameras, box = candidate.rectification, candidate.cameras, candidate.box
        assert rectification  # nosec B101
        low_px, high_px = (rectification.disparity_at(own(self.heights_m)) for own in (np.nanmin, np.nanmax))
        projector = TruthProjector(
            self.raster, np.zeros(2), lambda at: np.zeros(len(at)), cameras, rectification, (low_px, high_px)
        )
        disparity = projector.disparity(box)
        known, difficulty = np.isfinite(disparity), np.full_like(disparity, np.nan)
        if known.any():
            cells = triangulate(disparity, box, cameras, rectification, self.grid.to_sub_cells)[known][:, :2]
            last = np.array(self.cells.shape[::-1]) - 1
            columns, rows = (cells.round() - (self.cells.left, self.cells.top)).clip(0, last).astype(int).T
            difficulty[known] = self.difficulty[rows, columns]
        return np.where(np.isnan(difficulty), np.nan, disparity), difficulty
