"""Semi-global matching's view of every candidate, for a network to read."""

from __future__ import annotations

import numpy as np

from ifma.compiled import compiled
from ifma.matching.census import BITS
from ifma.matching.semiglobal import semi_global

BLOCK = 4
# A candidate this much dearer than the winner, summed over the paths, is simply ruled out.
RULED_OUT = 1200
UNCONFIRMED_VOTE = 0.3


def sgm_evidence(left: np.ndarray, strip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `evidence` and `hints` of a network's inputs, for one pair of normalised grey images."""
    matched = semi_global(left, strip)
    evidence = _pool(matched.costs, matched.totals, matched.winner, matched.disparity, matched.consistent)
    return evidence, np.stack([matched.disparity, matched.consistent], dtype=np.float32)


@compiled
def _pool(
    costs: np.ndarray, totals: np.ndarray, winner: np.ndarray, disparity: np.ndarray, consistent: np.ndarray
) -> np.ndarray:
    height, width, count = costs.shape
    pooled = np.empty((height // BLOCK, width // BLOCK, count // BLOCK, 3 * BLOCK), np.float32)
    census, excess = np.empty(count, np.int16), np.empty(count, np.int16)
    votes = np.empty(count + 1, np.float32)
    for row in range(height // BLOCK):
        for column in range(width // BLOCK):
            census[:] = excess[:] = votes[:] = 0
            for y in range(row * BLOCK, (row + 1) * BLOCK):
                for x in range(column * BLOCK, (column + 1) * BLOCK):
                    cost, total = costs[y, x], totals[y, x]
                    least = total[winner[y, x]]
                    for j in range(count):
                        census[j] += cost[j]
                        excess[j] += min(np.int16(total[j] - least), np.int16(RULED_OUT))
                    below, weight = int(disparity[y, x]), 1.0 if consistent[y, x] else UNCONFIRMED_VOTE
                    votes[below] += weight * (below + 1 - disparity[y, x])
                    votes[below + 1] += weight * (disparity[y, x] - below)
            for plane in range(count // BLOCK):
                cell = pooled[row, column, plane]
                for step in range(BLOCK):
                    j = plane * BLOCK + step
                    cell[step] = np.float32(2.7) - np.float32(6 / (BITS * BLOCK**2)) * census[j]
                    cell[BLOCK + step] = 2 - 2 * np.sqrt(np.float32(1 / (RULED_OUT * BLOCK**2)) * excess[j])
                    cell[2 * BLOCK + step] = np.float32(0.5) * np.sqrt(votes[j])
    return pooled
