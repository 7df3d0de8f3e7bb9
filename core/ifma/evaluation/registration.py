"""The horizontal shift, to a fraction of a cell, at which two surfaces agree best."""

from __future__ import annotations

from functools import cache

import cv2
import numpy as np

from ifma.evaluation.correlation import find_peak, smoothed

_SAMPLED_CELLS = 60_000
_STEPS = (2, 1, 1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
_COMPASS = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
_FEWEST_CELLS = 100


class ShiftSearch:
    """Each pair is a patch of the reference, and the other surface around it, `reach` cells further out."""

    def __init__(self, pairs: list[tuple[np.ndarray, np.ndarray]], reach: int) -> None:
        self._reach = reach
        self._stride = max(round((sum(fixed.size for fixed, _ in pairs) / _SAMPLED_CELLS) ** 0.5), 1)
        # Interpolation smooths most at half a cell, and would win there unless both were smooth already.
        self._pairs = [
            (smoothed(fixed, 1)[:: self._stride, :: self._stride], smoothed(moving, 1))
            for fixed, moving in pairs
        ]
        self._misfit = cache(self._mean_deviation)
        peak = find_peak(pairs, reach, 5)
        self._start = peak.shift.round() if peak.is_clear else np.zeros(2)

    def best_shift(self) -> np.ndarray | None:
        """Where the other surface shows the reference's cells, (columns, rows); None if nothing fixes it."""
        shift = min(self._start, np.zeros(2), key=self._cost)
        for step in _STEPS:
            while self._cost(nearby := min(shift + step * _COMPASS, key=self._cost)) < self._cost(shift):
                shift = nearby
        least = self._cost(shift)
        chance = 0.02 + 2 / np.sqrt(len(self._heights_at(shift)[0]) + 1)
        around = np.mean([self._cost(shift + 3 * direction) for direction in _COMPASS])
        if not least * (1 + chance) + 1e-3 < around < np.inf:
            return None
        # A shift that gains nothing would only resample the result.
        return shift if least < self._cost(np.zeros(2)) * (1 - chance / 4) else np.zeros(2)

    def relief_ratio(self) -> float | None:
        """How many times higher the reference's relief is, when the two clearly have the same shape."""
        heights = self._heights_at(self._start)
        if heights.shape[1] < _FEWEST_CELLS:
            return None
        low, high = np.percentile(heights, (2, 98), axis=1, keepdims=True)
        (own, shared), (_, other) = np.cov(heights.clip(low, high))
        return float(np.sqrt(own / other)) if shared > 0.8 * np.sqrt(own * other) > 0 else None

    def _cost(self, shift: np.ndarray) -> float:
        return self._misfit(*shift.tolist())

    def _mean_deviation(self, columns: float, rows: float) -> float:
        if max(abs(columns), abs(rows)) > self._reach:
            return np.inf
        reference, other = self._heights_at(np.array([columns, rows]))
        if len(reference) < _FEWEST_CELLS:
            return np.inf
        difference = other - reference
        return float(np.abs(difference - np.median(difference)).mean())

    def _heights_at(self, shift: np.ndarray) -> np.ndarray:
        """`2 x N`: the reference's and the other's, where both are known."""
        sampling = np.column_stack([self._stride * np.eye(2), shift + self._reach])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        heights = np.hstack(
            [
                (
                    fixed.ravel(),
                    cv2.warpAffine(
                        moving, sampling, fixed.shape[::-1], None, flags, borderValue=np.nan
                    ).ravel(),
                )
                for fixed, moving in self._pairs
            ]
        )
        return heights.compress(np.isfinite(heights[0] + heights[1]), 1)
