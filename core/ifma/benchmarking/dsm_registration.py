"""SeasonStereo's registration of a DSM: the whole-cell shift that correlates best.

`evaluate` registers more finely, and resists blunders. Published scores need this way.
"""

from __future__ import annotations

from itertools import product

import numpy as np

_REACH, _COARSEST_SIDE = 5, 100


def find_shift(reference: np.ndarray, heights: np.ndarray) -> tuple[int, int]:
    """`heights` shows the reference's cell c at c + this, (columns, rows). Both are `H x W`, NaN if empty."""
    columns = rows = 0
    if min(reference.shape) > _COARSEST_SIDE:
        columns, rows = (2 * part for part in find_shift(_halved(reference), _halved(heights)))
    margin = _REACH + max(abs(columns), abs(rows))
    # With margins on rows of one length, a shift is an offset into the flattened raster.
    fixed, moving = (_moments(np.pad(side, margin, constant_values=np.nan)) for side in (reference, heights))
    width = reference.shape[1] + 2 * margin
    first, last = margin * (width + 1), fixed.shape[1] - margin * (width + 1)

    def correlation(shift: tuple[int, int]) -> float:
        offset = shift[0] + shift[1] * width
        sums = fixed[:, first:last] @ moving[:, first + offset : last + offset].T
        means = sums / max(sums[0, 0], 1)
        variances = means[2, 0] - means[1, 0] ** 2, means[0, 2] - means[0, 1] ** 2
        if min(variances) < 1e-9:
            return -np.inf
        return float((means[1, 1] - means[1, 0] * means[0, 1]) / np.sqrt(np.prod(variances)))

    # Nearest first, so that ground without relief stays where it is.
    steps = sorted(product(range(-_REACH, _REACH + 1), repeat=2), key=lambda step: np.hypot(step[0], step[1]))
    return max(((columns + across, rows + down) for across, down in steps), key=correlation)


def moved_back(heights: np.ndarray, shift: tuple[int, int]) -> np.ndarray:
    """Cell c of the result is cell c + `shift` of `heights`."""
    margin = max(map(abs, shift))
    padded = np.pad(heights, margin, constant_values=np.nan)[margin + shift[1] :, margin + shift[0] :]
    return padded[: heights.shape[0], : heights.shape[1]]


def _moments(values: np.ndarray) -> np.ndarray:
    """`3 x N`: the centred values to the powers 0, 1 and 2, and zero where there is none."""
    known = np.isfinite(values).ravel()
    centred = np.where(known, values.ravel(), 0).astype(np.float64)
    centred[known] -= centred.sum() / max(known.sum(), 1)
    return np.stack([known, centred, centred * centred])


def _halved(values: np.ndarray) -> np.ndarray:
    """The mean of each 2 x 2 block's known cells."""
    padded = np.pad(values, [(0, side % 2) for side in values.shape], constant_values=np.nan)
    blocks = padded.reshape(padded.shape[0] // 2, 2, -1, 2)
    counts = np.isfinite(blocks).sum((1, 3))
    return np.nansum(blocks, (1, 3), np.float64) / np.where(counts, counts, np.nan)
