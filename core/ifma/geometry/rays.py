"""Where straight rays first meet a raster of heights."""

from __future__ import annotations

import numpy as np

from ifma.compiled import compiled

_STEP_CELLS = 0.4
_HALVINGS = 14


@compiled
def first_hits(
    heights: np.ndarray, at_top: np.ndarray, lean: np.ndarray, top: float, bottom: float, wall: float
) -> np.ndarray:
    """The height at which each ray meets the surface; NaN where that is unknown.

    `at_top` is `2 x H x W`: each ray's (column, row) at the height `top`. `lean` has that shape too, and is
    how far the ray moves for each unit that it rises. A step over `wall` is a wall, not a slope.
    """
    hits = np.full_like(at_top[0], np.nan)
    for row in range(hits.shape[0]):
        for column in range(hits.shape[1]):
            x, y, across, down = (
                at_top[0, row, column],
                at_top[1, row, column],
                lean[0, row, column],
                lean[1, row, column],
            )
            if np.isnan(x + y):
                continue
            steps = int((top - bottom) * max(abs(across), abs(down)) / _STEP_CELLS) + 1
            stride, was_known = (top - bottom) / steps, False
            for step in range(steps + 1):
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
def _height_at(heights: np.ndarray, x: float, y: float, wall: float) -> float:
    if not (0 <= x < heights.shape[1] - 1 and 0 <= y < heights.shape[0] - 1):
        return np.nan
    column, row = int(x), int(y)
    a, b, c, d = (
        heights[row, column],
        heights[row, column + 1],
        heights[row + 1, column],
        heights[row + 1, column + 1],
    )
    if np.isnan(a + b + c + d) or max(a, b, c, d) - min(a, b, c, d) > wall:
        return heights[int(y + 0.5), int(x + 0.5)]
    u, v = x - column, y - row
    return (a + (b - a) * u) * (1 - v) + (c + (d - c) * u) * v
