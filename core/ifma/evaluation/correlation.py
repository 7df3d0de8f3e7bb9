"""The shift between two rasters of one place, in whole cells, from their detail."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

import cv2
import numpy as np

from ifma.progress import in_threads


class Peak(NamedTuple):
    """The moving raster shows the fixed one's cell c at c + `shift`, (columns, rows)."""

    shift: np.ndarray
    is_clear: bool


def smoothed(values: np.ndarray, sigma: float) -> np.ndarray:
    """Nodata does not spread, and its pinholes close."""
    known = np.isfinite(values)
    total, weight = (
        cv2.GaussianBlur(raster, (0, 0), sigma)
        for raster in (np.where(known, values, np.float32(0)), known.astype(np.float32))
    )
    return total / np.where(known | (weight > 0.6), weight, np.float32(np.nan))


def find_peak(
    pairs: Iterable[tuple[np.ndarray, np.ndarray]], reach: int, coarsest: float, threads: int = 1
) -> Peak:
    """Each pair is a fixed raster, and a moving one that is `reach` cells larger on every side.

    Only detail finer than `coarsest` cells counts, so that slopes, offsets and gains do not.
    """

    def correlate(pair: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        fixed, moving = (_detail(side, coarsest) for side in pair)
        return fixed, moving, cv2.matchTemplate(moving, fixed, cv2.TM_CCORR)

    details = list(in_threads(correlate, pairs, threads))
    scores = np.sum([own for *_, own in details], 0)
    row, column = np.unravel_index(scores.argmax(), scores.shape)
    if not (0 < row < 2 * reach and 0 < column < 2 * reach):
        return Peak(np.zeros(2), False)
    powers, cells = np.full(2, 1e-12), 1
    for fixed, moving, _ in details:
        aligned = moving[row : row + fixed.shape[0], column : column + fixed.shape[1]]
        shared = (fixed != 0) & (aligned != 0)
        powers += [np.square(side[shared]).sum() for side in (fixed, aligned)]
        cells += int(shared.sum())
    is_clear = scores[row, column] / np.sqrt(powers.prod()) > 0.08 + 8 * coarsest / np.sqrt(cells)
    between = _vertex(scores[row, column - 1 : column + 2]), _vertex(scores[row - 1 : row + 2, column])
    return Peak(np.array([column, row]) - reach + between, bool(is_clear))


def _detail(values: np.ndarray, coarsest: float) -> np.ndarray:
    """Clipped, so that a few blunders or one tower cannot decide."""
    detail = smoothed(values - smoothed(values, coarsest), coarsest / 5)
    sample = np.abs(detail[::3, ::3][np.isfinite(detail[::3, ::3])])
    limit = np.percentile(sample, 95) if sample.size else 0
    return np.nan_to_num(np.clip(detail, -limit, limit)).astype(np.float32)


def _vertex(scores: np.ndarray) -> float:
    curvature = scores[0] - 2 * scores[1] + scores[2]
    return float((scores[0] - scores[2]) / (2 * curvature)) if curvature < 0 else 0.0
