"""Tests on grey images that are stretched from 0 to 1, with NaN nodata."""

from __future__ import annotations

import cv2
import numpy as np

_TEXTURE_WINDOW, _OPENING, _WINDOW = (9, 9), np.ones((5, 5), np.uint8), (15, 15)
NEAREST_REPEAT_PX, FURTHEST_REPEAT_PX = 4, 32
# How far from a pixel these tests look.
CONTEXT_PX = FURTHEST_REPEAT_PX + 16
_UNLIKE = 0.4


def textureless(grey: np.ndarray, below: float) -> np.ndarray:
    known = np.isfinite(grey)
    mean, square = _window_means(known, _TEXTURE_WINDOW, grey, grey * grey)
    return without_slivers(square - mean * mean < below**2, known)


def without_slivers(found: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Unknown pixels break no area, since LiDAR's truth is full of pinholes."""
    opened = cv2.morphologyEx((found | ~known).view(np.uint8), cv2.MORPH_OPEN, _OPENING)
    return (opened > 0) & found & known


def repetitive(grey: np.ndarray, direction: np.ndarray, above: float, least_deviation: float) -> np.ndarray:
    """Where the image, moved along `direction` (columns, rows), turns unlike itself and then alike."""
    known = np.isfinite(grey)
    grey = np.where(known, grey - np.float32(0.5), np.float32(0))
    mean = cv2.blur(grey, _WINDOW)
    variance = cv2.blur(grey * grey, _WINDOW) - mean * mean
    usable = (cv2.erode(known.view(np.uint8), np.ones(_WINDOW, np.uint8), borderValue=0) > 0) & (
        variance > least_deviation**2
    )
    weight = 1 / np.sqrt(np.where(usable, variance, np.float32(np.nan)))
    # One of each for looking forwards and for looking backwards.
    dipped, found = np.zeros((2, *grey.shape), bool), np.zeros(grey.shape, bool)
    for length in range(1, FURTHEST_REPEAT_PX + 1):
        step = np.round(length * direction / np.abs(direction).max()).astype(int)[::-1]
        if (np.abs(step) >= grey.shape).any():
            break
        here = tuple(
            slice(max(-move, 0), side - max(move, 0)) for move, side in zip(step, grey.shape, strict=True)
        )
        there = tuple(
            slice(part.start + move, part.stop + move) for part, move in zip(here, step, strict=True)
        )
        likeness = cv2.blur(grey[here] * grey[there], _WINDOW)
        likeness -= mean[here] * mean[there]
        likeness *= weight[here]
        likeness *= weight[there]
        alike, unlike = likeness > above, likeness < _UNLIKE
        for side, place in enumerate((here, there)):
            if length >= NEAREST_REPEAT_PX:
                found[place] |= dipped[side][place] & alike
            dipped[side][place] |= unlike
    # A kerb or a road marking at a slant repeats along a thin line.
    return without_slivers(found, known)


def likeness(left: np.ndarray, right: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """ZNCC over the window's `visible` pixels; NaN where those are under a third of it."""
    left, right = left - np.float32(0.5), right - np.float32(0.5)
    first, second, first_square, second_square, cross = _window_means(
        visible, _WINDOW, left, right, left * left, right * right, left * right
    )
    variances = np.maximum(first_square - first * first, 1e-6) * np.maximum(
        second_square - second * second, 1e-6
    )
    return (cross - first * second) / np.sqrt(variances)


def _window_means(used: np.ndarray, window: tuple[int, int], *rasters: np.ndarray) -> list[np.ndarray]:
    share = cv2.blur(used.astype(np.float32), window)
    share[share < 1 / 3] = np.nan
    return [cv2.blur(np.where(used, raster, np.float32(0)), window) / share for raster in rasters]
