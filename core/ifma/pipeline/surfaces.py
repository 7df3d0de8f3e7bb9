"""From a tile's match to a piece of surface."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ifma.geometry.box import Box
from ifma.geometry.gridding import Surface, grid_points
from ifma.geometry.map_grid import MapGrid
from ifma.geometry.rectification import Rectification
from ifma.geometry.rpc import Rpc
from ifma.geometry.triangulation import triangulate
from ifma.matching.matcher import Match
from ifma.pipeline.epipolar import EpipolarPair
from ifma.pipeline.screening import screen

_NEXT_TO_NOTHING, _MUCH = 0.02, 0.3
_OVERLAP_PX = 8


class Counts(NamedTuple):
    """Of a tile's pixels: all, those that lie in both images, and those that got a height."""

    pixels: int
    shared: int
    kept: int

    @property
    def outcome(self) -> str:
        if self.kept > _NEXT_TO_NOTHING * self.pixels:
            return "matched"
        return "no_texture" if self.shared > _MUCH * self.pixels else "outside_overlap"


@dataclass(frozen=True)
class Piece:
    """A tile's surface, if it has any."""

    surface: Surface | None
    counts: Counts

    def placed(self) -> PlacedPiece:
        surface = self.surface
        return PlacedPiece(0, surface and surface.box, self.counts, lambda: surface)  # type: ignore[arg-type,return-value]


@dataclass(frozen=True)
class PlacedPiece:
    """A piece of the pair numbered `pair`, whose surface over `box` may be on disk."""

    pair: int
    box: Box | None
    counts: Counts
    load: Callable[[], Surface]


@dataclass(frozen=True)
class Gridder:
    cameras: tuple[Rpc, Rpc]
    grid: MapGrid
    fill: bool

    def piece(
        self, pair: EpipolarPair, rectification: Rectification, box: Box, match: Match, tile: Box
    ) -> Piece:
        """Screen a match over `box` and grid its part in and just around `tile`."""
        keep = tile.grown(_OVERLAP_PX) & box
        left, inner = pair.left.read(box), keep.within(box)
        if np.isnan(match.disparity).all():
            return Piece(
                None, Counts(keep.area, int(np.isfinite(left + pair.right.read(box))[inner].sum()), 0)
            )
        match, shared = screen(pair, box, match, left)
        kept = match.disparity if self.fill else np.where(match.measured, match.disparity, np.nan)
        disparity = kept[inner]
        counts = Counts(keep.area, int(shared[inner].sum()), int(np.isfinite(disparity).sum()))
        if not counts.kept:
            return Piece(None, counts)
        points = triangulate(disparity, keep, self.cameras, rectification, self.grid.to_sub_cells)
        uncertainty_m = match.uncertainty[inner] / rectification.pixels_per_metre
        layers = np.stack(
            [points[..., 2], uncertainty_m, left[inner], ~match.measured[inner], _fading(keep)],
            dtype=np.float32,
        )
        return Piece(grid_points(points[..., :2], layers, self.grid.pixel_sub_cells), counts)


def _fading(box: Box) -> np.ndarray:
    rows, columns = (np.minimum(np.arange(side), np.arange(side)[::-1]) + 1 for side in box.shape)
    return np.minimum.outer(rows, columns).clip(max=2 * _OVERLAP_PX)
