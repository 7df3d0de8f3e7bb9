"""From a tile's match to a piece of surface, and from the pieces to the DSM."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ifma.geometry.box import Box
from ifma.geometry.filling import GROUND_SIDE, find_donors
from ifma.geometry.gridding import FILLED, HEIGHT, LAYERS, UNCERTAINTY, Surface, coarsen, grid_points
from ifma.geometry.map_grid import MapGrid
from ifma.geometry.rectification import Rectification
from ifma.geometry.rpc import Rpc
from ifma.geometry.triangulation import triangulate
from ifma.matching.matcher import Match
from ifma.pipeline.epipolar import EpipolarPair
from ifma.pipeline.screening import screen

_HIDDEN_REACH_M = 150
_OVERLAP_PX = 8


@dataclass(frozen=True)
class Piece:
    """A tile's surface, if it has any, with how many of its pixels lie in both images and got a height."""

    surface: Surface | None
    shared_px: int
    kept_px: int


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
            return Piece(None, int(np.isfinite(left + pair.right.read(box))[inner].sum()), 0)
        match, shared = screen(pair, box, match, left)
        disparity = (match.disparity if self.fill else np.where(match.measured, match.disparity, np.nan))[
            inner
        ]
        counts = int(shared[inner].sum()), int(np.isfinite(disparity).sum())
        if not counts[1]:
            return Piece(None, *counts)
        points = triangulate(disparity, keep, self.cameras, rectification, self.grid.to_sub_cells)
        uncertainty_m = match.uncertainty[inner] / rectification.pixels_per_metre
        layers = np.stack(
            [points[..., 2], uncertainty_m, left[inner], ~match.measured[inner], _fading(keep)],
            dtype=np.float32,
        )
        return Piece(grid_points(points[..., :2], layers, self.grid.pixel_sub_cells), *counts)

    def fuse(self, surfaces: list[Surface]) -> tuple[Box, np.ndarray]:
        """The DSM's cells and its layers."""
        factor = self.grid.subdivision
        corners = np.concatenate([surface.box.corners for surface in surfaces])
        cells = Box.around(corners // factor)
        whole = Surface.empty(
            Box(cells.left * factor, cells.top * factor, cells.right * factor, cells.bottom * factor)
        )
        for surface in surfaces:
            whole.absorb(surface)
        if self.fill:
            self._fill_hidden_ground(whole)
        return cells, coarsen(whole.layers, factor) if factor > 1 else whole.layers

    def _fill_hidden_ground(self, surface: Surface) -> None:
        heights = surface.layers[HEIGHT]
        reach = int(_HIDDEN_REACH_M * self.grid.subdivision / self.grid.cell_m) + 4
        donors = find_donors(heights, surface.hidden & np.isnan(heights), GROUND_SIDE, reach)
        layers = surface.layers.reshape(LAYERS, -1)
        layers[:, donors.holes] = layers[:, donors.sources]
        layers[UNCERTAINTY, donors.holes] += 0.25 * donors.spread
        layers[FILLED, donors.holes] = 1


def _fading(box: Box) -> np.ndarray:
    rows, columns = (np.minimum(np.arange(side), np.arange(side)[::-1]) + 1 for side in box.shape)
    return np.minimum.outer(rows, columns).clip(max=2 * _OVERLAP_PX)
