"""Where straight rays first meet a raster of heights."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ifma.compiled import compiled
from ifma.geometry.box import Box
from ifma.geometry.placement import over_cells

_STEP_CELLS = 0.4
_HALVINGS = 14
# A ray above the highest cell in the nine blocks around it may take this many steps at once.
_BLOCK_CELLS, _LONGEST_LEAP = 8, 15


@dataclass(frozen=True)
class Rays:
    """A camera's rays, taken as straight over the heights of a surface.

    `at_top` is `K x H x W`, and starts with the surface's column and row. `rate` is its change per metre up.
    """

    heights_m: np.ndarray
    at_top: np.ndarray
    rate: np.ndarray
    top_m: float
    bottom_m: float
    wall_m: float

    @classmethod
    def through(
        cls,
        pixels: Box,
        follow: Callable[[np.ndarray, float], np.ndarray],
        heights_m: np.ndarray,
        wall_m: float,
    ) -> Rays:
        """`follow` takes `N x 2` pixels and a height to `N x K` values where their rays pass it."""
        bottom_m, top_m = float(np.nanmin(heights_m)) - 1, float(np.nanmax(heights_m)) + 1
        at_bottom = over_cells(lambda own: follow(own, bottom_m), pixels)
        at_top = over_cells(lambda own: follow(own, top_m), pixels)
        return cls(heights_m, at_top, (at_top - at_bottom) / (top_m - bottom_m), top_m, bottom_m, wall_m)

    def hits_m(self) -> np.ndarray:
        return first_hits(
            self.heights_m, self.at_top[:2], self.rate[:2], self.top_m, self.bottom_m, self.wall_m
        )


@compiled
def first_hits(
    heights: np.ndarray, at_top: np.ndarray, lean: np.ndarray, top: float, bottom: float, wall: float
) -> np.ndarray:
    """The height at which each ray meets the surface; NaN where that is unknown.

    `at_top` is `2 x H x W`: each ray's (column, row) at the height `top`. `lean` has that shape too, and is
    how far the ray moves for each unit that it rises. A step over `wall` is a wall, not a slope.
    """
    hits, ceilings = np.full_like(at_top[0], np.nan), _ceilings(heights)
    for row in range(hits.shape[0]):
        for column in range(hits.shape[1]):
            x, y = at_top[0, row, column], at_top[1, row, column]
            across, down = lean[0, row, column], lean[1, row, column]
            if np.isnan(x + y):
                continue
            steps = int((top - bottom) * max(abs(across), abs(down)) / _STEP_CELLS) + 1
            stride, was_known, step = (top - bottom) / steps, False, -1
            while (step := step + 1) <= steps:
                drop = step * stride
                block_row = int(min(max((y - down * drop) / _BLOCK_CELLS, 0), ceilings.shape[0] - 1))
                block_column = int(min(max((x - across * drop) / _BLOCK_CELLS, 0), ceilings.shape[1] - 1))
                clear_steps = (top - drop - ceilings[block_row, block_column]) / stride - 1
                step += int(max(min(clear_steps, _LONGEST_LEAP, steps - step), 0))
                drop = step * stride
                surface = _height_at(heights, x - across * drop, y - down * drop, wall)
                if surface >= top - drop:
                    for halving in range(1, _HALVINGS * was_known):
                        higher = drop - stride / 2**halving
                        if _height_at(heights, x - across * higher, y - down * higher, wall) >= top - higher:
                            drop = higher
                    # A ray that comes out of nodata below the surface met it somewhere in the nodata.
                    hits[row, column] = top - drop if was_known else np.nan
                    break
                was_known = not np.isnan(surface)
    return hits


@compiled
def _ceilings(heights: np.ndarray) -> np.ndarray:
    """The greatest height in each block and its neighbours."""
    rows, columns = -(-heights.shape[0] // _BLOCK_CELLS), -(-heights.shape[1] // _BLOCK_CELLS)
    ceilings = np.full((rows, columns), -np.inf)
    for row in range(rows):
        for column in range(columns):
            top, left = max(row - 1, 0) * _BLOCK_CELLS, max(column - 1, 0) * _BLOCK_CELLS
            for height in heights[top : (row + 2) * _BLOCK_CELLS, left : (column + 2) * _BLOCK_CELLS].flat:
                if height > ceilings[row, column]:
                    ceilings[row, column] = height
    return ceilings


@compiled
def _height_at(heights: np.ndarray, x: float, y: float, wall: float) -> float:
    if not (0 <= x < heights.shape[1] - 1 and 0 <= y < heights.shape[0] - 1):
        return np.nan
    column, row = int(x), int(y)
    a, b = heights[row, column], heights[row, column + 1]
    c, d = heights[row + 1, column], heights[row + 1, column + 1]
    if np.isnan(a + b + c + d) or max(a, b, c, d) - min(a, b, c, d) > wall:
        return heights[int(y + 0.5), int(x + 0.5)]
    u, v = x - column, y - row
    return (a + (b - a) * u) * (1 - v) + (c + (d - c) * u) * v
