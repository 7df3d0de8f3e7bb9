"""What the network is shown: both images, and semi-global matching's view of every candidate."""

from __future__ import annotations

import numpy as np

from ifma.compiled import compiled
from ifma.matching.census import BITS
from ifma.matching.radiometry import local_contrast
from ifma.matching.semiglobal import SemiGlobal

_BLOCK = 4
# A candidate this much dearer than the winner, summed over the paths, is simply ruled out.
_RULED_OUT = 1200


def network_inputs(left: np.ndarray, strip: np.ndarray, matched: SemiGlobal) -> tuple[np.ndarray, ...]:
    """`StereoNetwork.forward`'s arguments for one pair of normalised images, without the batch axis."""
    images = (np.stack([np.nan_to_num(image), local_contrast(image)]) for image in (left, strip))
    evidence = _pool(matched.costs, matched.totals, matched.winner, matched.disparity, matched.consistent)
    return *images, evidence, np.stack([matched.disparity, matched.consistent], dtype=np.float32)


@compiled
def _pool(
    costs: np.ndarray, totals: np.ndarray, winner: np.ndarray, disparity: np.ndarray, consistent: np.ndarray
) -> np.ndarray:
    height, width, count = costs.shape
    pooled = np.empty((height // _BLOCK, width // _BLOCK, count // _BLOCK, 3 * _BLOCK), np.float32)
    census, excess = np.empty(count, np.int16), np.empty(count, np.int16)
    votes = np.empty(count + 1, np.float32)
    for row in range(height // _BLOCK):
        for column in range(width // _BLOCK):
            census[:] = excess[:] = votes[:] = 0
            for y in range(row * _BLOCK, (row + 1) * _BLOCK):
                for x in range(column * _BLOCK, (column + 1) * _BLOCK):
                    cost, total = costs[y, x], totals[y, x]
                    least = total[winner[y, x]]
                    for j in range(count):
                        census[j] += cost[j]
                        excess[j] += min(np.int16(total[j] - least), np.int16(_RULED_OUT))
                    below, weight = int(disparity[y, x]), 1.0 if consistent[y, x] else 0.3
                    votes[below] += weight * (below + 1 - disparity[y, x])
                    votes[below + 1] += weight * (disparity[y, x] - below)
            for plane in range(count // _BLOCK):
                cell = pooled[row, column, plane]
                for step in range(_BLOCK):
                    j = plane * _BLOCK + step
                    cell[step] = np.float32(2.7) - np.float32(6 / (BITS * _BLOCK**2)) * census[j]
                    cell[_BLOCK + step] = 2 - 2 * np.sqrt(
                        np.float32(1 / (_RULED_OUT * _BLOCK**2)) * excess[j]
                    )
                    cell[2 * _BLOCK + step] = np.float32(0.5) * np.sqrt(votes[j])
    return pooled
