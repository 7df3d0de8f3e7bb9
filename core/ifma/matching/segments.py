"""Connected surfaces in a disparity map."""

from __future__ import annotations

import numpy as np

from ifma.compiled import compiled


@compiled
def label_segments(disparity: np.ndarray, largest_step: float) -> np.ndarray:
    """Number the surfaces from 1, joining neighbours that differ by at most `largest_step`. NaN gets 0."""
    height, width = disparity.shape
    labels, pending = np.zeros((height, width), np.int32), np.empty(height * width, np.int32)
    count = 0
    for seed in range(height * width):
        if labels[seed // width, seed % width] or np.isnan(disparity[seed // width, seed % width]):
            continue
        count += 1
        labels[seed // width, seed % width], pending[0], waiting = count, seed, 1
        while waiting:
            waiting -= 1
            y, x = pending[waiting] // width, pending[waiting] % width
            for row, column in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                is_new = 0 <= row < height and 0 <= column < width and not labels[row, column]
                if is_new and abs(disparity[row, column] - disparity[y, x]) <= largest_step:
                    labels[row, column], pending[waiting] = count, row * width + column
                    waiting += 1
    return labels


def without_speckles(disparity: np.ndarray, smallest_px: int) -> np.ndarray:
    labels = label_segments(disparity, 1.0)
    return np.where(np.bincount(labels.ravel())[labels] >= smallest_px, disparity, np.float32(np.nan))
