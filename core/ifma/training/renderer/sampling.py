"""Raster look-ups for compiled loops. Rasters repeat by mirroring, so no ray leaves the world."""

from __future__ import annotations

import numpy as np

from ifma.compiled import compiled


@compiled
def mirrored(position: float, size: int) -> float:
    last = size - 1.001
    if 0 <= position <= last:
        return position
    return last - abs(position % (2 * last) - last)


@compiled
def mirrored_bilinear(raster: np.ndarray, x: float, y: float) -> float:
    x, y = mirrored(x, raster.shape[1]), mirrored(y, raster.shape[0])
    col, row = int(x), int(y)
    upper = raster[row, col] + (x - col) * (raster[row, col + 1] - raster[row, col])
    lower = raster[row + 1, col] + (x - col) * (raster[row + 1, col + 1] - raster[row + 1, col])
    return upper + (y - row) * (lower - upper)
