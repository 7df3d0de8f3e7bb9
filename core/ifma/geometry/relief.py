"""Steps and slopes in rasters of height or disparity, which are float32 with NaN nodata."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_TERRAIN_STEP, _TERRAIN_REACH = 8, 4


def local_extremes(surface: np.ndarray, window_px: int) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest surface in a square around each pixel; NaN where there is none."""
    window = np.ones((window_px, window_px), np.uint8)
    unknown = np.isnan(surface)
    low = cv2.erode(np.where(unknown, np.float32(1e9), surface), window)
    high = cv2.dilate(np.where(unknown, np.float32(-1e9), surface), window)
    empty = low > high
    low[empty] = high[empty] = np.nan
    return low, high


def abrupt_relief(disparity: np.ndarray) -> np.ndarray:
    """Disparities less the terrain's, near steps. Buildings and trees give most of them one sign.

    The raster should have half of the images' resolution.
    """
    step, reach = _TERRAIN_STEP, _TERRAIN_REACH
    if min(disparity.shape) < step:
        return np.empty(0, np.float32)
    samples = np.pad(disparity[step // 2 :: step, step // 2 :: step], reach, constant_values=np.nan)
    windows = sliding_window_view(samples, (2 * reach + 1,) * 2)
    ranked = np.sort(windows.reshape(*windows.shape[:2], -1))
    terrain = np.take_along_axis(ranked, np.isfinite(ranked).sum(-1, keepdims=True) // 2, -1)[..., 0]
    relief = disparity - cv2.resize(terrain, disparity.shape[::-1])
    # Hills and valleys are as common as each other, so only abrupt relief counts.
    low, high = local_extremes(disparity, 7)
    return np.clip(relief, -6, 6)[(high - low > 2) & np.isfinite(relief)]


def skew(relief: np.ndarray) -> float:
    """From -1 to 1: positive when disparity seems to grow with height."""
    return float(relief.sum() / max(np.abs(relief).sum(), 1))


def kinks(heights: np.ndarray) -> np.ndarray:
    """The largest change of step between neighbours: a wall's height at a wall, and 0 on any plane."""
    padded = np.pad(heights, 1, constant_values=np.nan)
    along, across = padded[1:-1, :-2] + padded[1:-1, 2:], padded[:-2, 1:-1] + padded[2:, 1:-1]
    return np.fmax(np.abs(along - 2 * heights), np.abs(across - 2 * heights))


def steepness(heights_m: np.ndarray, cell_vectors_m: np.ndarray) -> np.ndarray:
    """The slope's tangent, by central differences; NaN at the raster's edge and beside nodata."""
    padded = np.pad(heights_m, 1, constant_values=np.nan)
    width_m, height_m = np.linalg.norm(cell_vectors_m, axis=1).astype(np.float32)
    along = (padded[1:-1, 2:] - padded[1:-1, :-2]) / (2 * width_m)
    across = (padded[2:, 1:-1] - padded[:-2, 1:-1]) / (2 * height_m)
    return np.sqrt(along * along + across * across)
