"""What a view cannot see."""

from __future__ import annotations

import cv2
import numpy as np


def hidden_from_right(disparity: np.ndarray, trusted: np.ndarray | bool = True) -> np.ndarray:
    """Pixels whose place in the right view is taken by a higher surface among the `trusted` ones.

    Disparity must grow with height.
    """
    place = np.arange(disparity.shape[1], dtype=np.float32) - disparity
    leftmost = np.fmin.accumulate(np.where(trusted, place, np.float32(np.nan))[:, ::-1], axis=1)[:, ::-1]
    return place > leftmost + 1


def hidden_ground(heights_m: np.ndarray, lean: np.ndarray, reach: int) -> np.ndarray:
    """Cells whose line of sight is blocked within `reach` cells.

    `lean` is how many columns and rows that line moves towards the satellite for each metre that it rises.
    """
    cells_per_metre = float(np.abs(lean).max())
    if cells_per_metre < 1e-3:
        return np.zeros(heights_m.shape, bool)
    horizon, length = np.where(np.isnan(heights_m), np.float32(-1e9), heights_m), 1
    while length < reach:
        columns, rows = np.round(length * lean / cells_per_metre)
        further = cv2.warpAffine(
            horizon,
            np.array([[1, 0, columns], [0, 1, rows]]),
            horizon.shape[::-1],
            flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP,
            borderValue=-1e9,
        )
        np.maximum(horizon, further - np.float32(length / cells_per_metre), out=horizon)
        length *= 2
    return horizon > heights_m
