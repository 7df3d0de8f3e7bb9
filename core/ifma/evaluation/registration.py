"""The horizontal shift, to a fraction of a cell, at which two surfaces agree best."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

import cv2
import numpy as np

from ifma.evaluation.correlation import find_peak, smoothed
from ifma.evaluation.datums import relief_ratio
from ifma.progress import in_threads

_SAMPLED_CELLS, _FEWEST_CELLS = 60_000, 100
_WHOLE_STEPS, _FINE_STEPS = (2, 1), (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 32)
_COMPASS = np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])
# A smaller shift would only resample the result.
_LEAST_SHIFT = 0.1
Cost = Callable[[np.ndarray], float]


class ShiftSearch:
    """Each pair is a patch of the reference, and the other surface around it, `reach` cells further out."""

    def __init__(self, pairs: list[tuple[np.ndarray, np.ndarray]], reach: int, threads: int) -> None:
        self._reach = reach
        self._stride = max(round((sum(fixed.size for fixed, _ in pairs) / _SAMPLED_CELLS) ** 0.5), 1)
        # Interpolation smooths most at half a cell, and would win there unless both were smooth already.
        smooth = in_threads(lambda pair: [smoothed(side, 1) for side in pair], pairs, threads)
        self._pairs = [(fixed[:: self._stride, :: self._stride], moving) for fixed, moving in smooth]
        self._reference = np.concatenate([fixed.ravel() for fixed, _ in self._pairs])
        coarse = 2 if self._stride > 1 and reach % 2 == 0 else 1
        thinned = [(fixed[::coarse, ::coarse], moving[::coarse, ::coarse]) for fixed, moving in pairs]
        peak = find_peak(thinned, reach // coarse, 5 / coarse, threads)
        self._start = (coarse * peak.shift).round() if peak.is_clear else np.zeros(2)

    def best_shift(self) -> np.ndarray | None:
        """Where the other surface shows the reference's cells, (columns, rows); None if nothing fixes it."""
        cost = self._cost_over(np.isfinite(self._reference))
        whole = _descend(cost, min(self._start, np.zeros(2), key=cost), _WHOLE_STEPS)
        # Cells that came and went with the shift would change the cost more than a fraction of a cell does.
        steady = np.isfinite(self._reference + sum(self._other_at(whole + step) for step in _COMPASS))
        around = np.mean([cost(whole + 3 * direction) for direction in _COMPASS])
        chance = 0.02 + 2 / np.sqrt(steady.sum() + 1)
        if not cost(whole) * (1 + chance) + 1e-3 < around < np.inf:
            return None
        shift = _descend(self._cost_over(steady), whole, _FINE_STEPS)
        return shift if np.abs(shift).max() > _LEAST_SHIFT else np.zeros(2)

    def relief_ratio(self) -> float | None:
        return relief_ratio(self._reference, self._other_at(self._start), _FEWEST_CELLS)

    def _cost_over(self, used: np.ndarray) -> Cost:
        reference = self._reference[used]

        @cache
        def cost(*shift: float) -> float:
            difference = self._other_at(np.array(shift))[used] - reference
            difference = difference[np.isfinite(difference)]
            if len(difference) < _FEWEST_CELLS or np.abs(shift).max() > self._reach:
                return np.inf
            # The logarithm keeps blunders and demolished buildings from outvoting the rest.
            middle = len(difference) // 2
            return float(np.log1p(np.abs(difference - np.partition(difference, middle)[middle])).mean())

        return lambda shift: cost(*shift.tolist())

    def _other_at(self, shift: np.ndarray) -> np.ndarray:
        sampling = np.column_stack([self._stride * np.eye(2), shift + self._reach])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.concatenate(
            [
                cv2.warpAffine(moving, sampling, fixed.shape[::-1], None, flags, borderValue=np.nan).ravel()
                for fixed, moving in self._pairs
            ]
        )


def _descend(cost: Cost, shift: np.ndarray, steps: Sequence[float]) -> np.ndarray:
    for step in steps:
        while cost(nearby := min(shift + step * _COMPASS, key=cost)) < cost(shift):
            shift = nearby
    return shift
