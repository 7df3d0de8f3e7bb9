"""Several pairs' surfaces to one."""

from __future__ import annotations

import numpy as np

from ifma.compiled import compiled
from ifma.geometry.gridding import FILLED, GREY, HEIGHT, LAYERS, UNCERTAINTY

# The fused surface's further layers.
PAIRS, DISAGREEMENT = LAYERS, LAYERS + 1
# Heights further apart than this are different surfaces.
_SAME_SURFACE_M = 1.0
# Heights that are expected to be further off than this count for less.
_SURE_M = 1.0
# Unsure matchers spread roofs over the ground beside them, so where the pairs are unsure a lower rank wins.
_ERRORS_M, _RANKS = (0.5, 1.2), (0.5, 0.3)


@compiled
def fuse(surfaces: np.ndarray) -> np.ndarray:
    """`pairs x LAYERS x H x W` to `LAYERS + 2` layers: the surface at the pairs' median, by its surest ones.

    A building and the ground that replaced it are never averaged. Grey is the first pair's that has any.
    """
    pairs, _, height, width = surfaces.shape
    fused = np.full((LAYERS + 2, height, width), np.nan, np.float32)
    heights, errors, votes, filled = np.empty((4, pairs), np.float32)
    for y in range(height):
        for x in range(width):
            count = 0
            for pair in range(pairs - 1, -1, -1):
                if not np.isnan(surfaces[pair, HEIGHT, y, x]):
                    heights[count], filled[count] = surfaces[pair, HEIGHT, y, x], surfaces[pair, FILLED, y, x]
                    errors[count] = surfaces[pair, UNCERTAINTY, y, x] + 0.1
                    votes[count] = _SURE_M / max(errors[count], _SURE_M)
                    fused[GREY, y, x] = surfaces[pair, GREY, y, x]
                    count += 1
            if not count:
                continue
            elected = _elect(heights[:count], errors[:count], votes[:count])
            total, weighted, members, is_filled = 0.0, 0.0, 0, True
            for one in range(count):
                if abs(heights[one] - elected) <= _SAME_SURFACE_M:
                    total, weighted = total + 1 / errors[one], weighted + heights[one] / errors[one]
                    members, is_filled = members + 1, is_filled and filled[one] > 0
            agreed, spread = weighted / total, 0.0
            for one in range(count):
                spread += abs(heights[one] - agreed) / count
            fused[HEIGHT, y, x], fused[FILLED, y, x] = agreed, is_filled
            fused[PAIRS, y, x], fused[DISAGREEMENT, y, x] = count, spread
            # Pairs share their images, so their errors cancel less than independent ones would.
            fused[UNCERTAINTY, y, x] = (members / total - 0.1) / members**0.25 + 0.4 * spread
    return fused


@compiled
def _elect(heights: np.ndarray, errors: np.ndarray, votes: np.ndarray) -> float:
    """The lowest height that has the rank's share of the votes at or below it."""
    total, error = 0.0, 0.0
    for one in range(len(votes)):
        total, error = total + votes[one], error + votes[one] * errors[one]
    unsure = min(max((error / total - _ERRORS_M[0]) / (_ERRORS_M[1] - _ERRORS_M[0]), 0), 1)
    needed, elected = total * (_RANKS[0] + unsure * (_RANKS[1] - _RANKS[0])), np.inf
    for height in heights:
        below = 0.0
        for other in range(len(votes)):
            below += votes[other] * (heights[other] <= height)
        if below >= needed:
            elected = min(elected, height)
    return elected
