"""Semi-global aggregation of census costs along eight paths, and its winners."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ifma.compiled import compiled
from ifma.matching.census import census_costs

# Trained networks read this matcher's output: other values need other weights.
STEP_PENALTY = 50
JUMP_PENALTY = 450
# A jump costs less across an edge in normalised grey.
EDGE_RELIEF = 1.5
_UNREACHABLE = 16000
_short = np.int16


@dataclass(frozen=True)
class SemiGlobal:
    """`costs` and `totals` are `H x W x count`; the rest `H x W`, in candidates (see census.py)."""

    costs: np.ndarray
    totals: np.ndarray
    winner: np.ndarray
    disparity: np.ndarray
    consistent: np.ndarray


@compiled
def _sweep(costs: np.ndarray, image: np.ndarray, totals: np.ndarray, step: int, p1: int, p2: int) -> None:
    """Add the four paths that arrive from the side and from the row before; `step` is 1 or -1."""
    height, width, count = costs.shape
    before = np.zeros((4, width + 2, count + 2), np.int16)
    before[:, :, 0] = before[:, :, -1] = _UNREACHABLE
    now = before.copy()
    penalty = _short(p1)
    first_y, first_x = (0, 0) if step > 0 else (height - 1, width - 1)
    for row in range(height):
        y = first_y + step * row
        for column in range(width):
            x = first_x + step * column
            cost, total = costs[y, x], totals[y, x]
            for path in range(4):
                from_x = x - step if path == 3 else x + path - 1
                from_y = y if path == 3 or row == 0 else y - step
                edge = abs(image[y, x] - image[from_y, min(max(from_x, 0), width - 1)]) * EDGE_RELIEF
                jump = _short(max(p1, p2 / (1 + edge))) if edge == edge else penalty
                previous = now[3, from_x + 1] if path == 3 else before[path, from_x + 1]
                current = now[path, x + 1]
                least = _short(_UNREACHABLE)
                for j in range(count):
                    moved = _short(min(previous[j], previous[j + 2]) + penalty)
                    value = _short(min(min(previous[j + 1], moved), jump) + _short(cost[j]))
                    current[j + 1] = value
                    least = min(least, value)
                for j in range(count):
                    value = _short(current[j + 1] - least)
                    current[j + 1] = value
                    total[j] = _short(total[j] + value)
        before, now = now, before


@compiled
def _choose(totals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height, width, count = totals.shape
    winner = np.empty((height, width), np.int32)
    disparity = np.empty((height, width), np.float32)
    consistent = np.empty((height, width), np.bool_)
    # Cost in the high half and candidate in the low half, so that one minimum finds both.
    strip_best = np.empty(width + count, np.int32)
    for y in range(height):
        strip_best[:] = 2**31 - 1
        for x in range(width):
            total, claims = totals[y, x], strip_best[width - 1 - x :]
            best = np.int32(2**31 - 1)
            for j in range(count):
                key = np.int32((np.int32(total[j]) << 16) | j)
                best = min(best, key)
                claims[j] = min(claims[j], key)
            j = int(best & 0xFFFF)
            winner[y, x] = disparity[y, x] = j
            if 0 < j < count - 1:
                below, above = total[j - 1] - total[j], total[j + 1] - total[j]
                disparity[y, x] += 0.5 * (below - above) / max(below, above, 1)
        for x in range(width):
            j = winner[y, x]
            consistent[y, x] = abs((strip_best[width - 1 - x + j] & 0xFFFF) - j) <= 1
    return winner, disparity, consistent


def semi_global(
    left: np.ndarray, strip: np.ndarray, step_penalty: int = STEP_PENALTY, jump_penalty: int = JUMP_PENALTY
) -> SemiGlobal:
    """Match normalised float32 images. `consistent` is true where the right view's winner agrees."""
    costs = census_costs(left, strip)
    totals = np.zeros(costs.shape, np.int16)
    for step in (1, -1):
        _sweep(costs, np.ascontiguousarray(left), totals, step, step_penalty, jump_penalty)
    return SemiGlobal(costs, totals, *_choose(totals))
