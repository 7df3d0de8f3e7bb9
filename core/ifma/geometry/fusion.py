"""Several pairs' surfaces to one."""

from __future__ import annotations

import numpy as np

from ifma.compiled import compiled
from ifma.geometry.gridding import FILLED, GREY, HEIGHT, LAYERS, UNCERTAINTY

# The fused surface's further layers.
PAIRS, DISAGREEMENT = LAYERS, LAYERS + 1
# Heights further apart than this, and than their uncertainties explain, are different surfaces.
_SAME_SURFACE_M = 1.5
_FILLED_VOTE, _SURE_M = 0.4, 2.0


@compiled
def fuse(surfaces: np.ndarray) -> np.ndarray:
    """`pairs x LAYERS x H x W` to `LAYERS + 2` layers: the surface that most pairs see, by its surest ones.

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
                    votes[count] = (_FILLED_VOTE if filled[count] else 1) / (
                        1 + max(errors[count] / _SURE_M - 0.5, 0)
                    )
                    fused[GREY, y, x] = surfaces[pair, GREY, y, x]
                    count += 1
            if not count:
                continue
            winner, most = 0, 0.0
            for one in range(count):
                support = 1e-3 / errors[one]
                for other in range(count):
                    support += votes[other] / (1 + ((heights[other] - heights[one]) / _SAME_SURFACE_M) ** 2)
                if support > most:
                    winner, most = one, support
            total, weighted, error, members, is_filled = 0.0, 0.0, 0.0, 0, True
            for one in range(count):
                if abs(heights[one] - heights[winner]) <= _SAME_SURFACE_M:
                    weight = votes[one] / errors[one]
                    total, weighted, error = (
                        total + weight,
                        weighted + weight * heights[one],
                        error + weight * errors[one],
                    )
                    members, is_filled = members + 1, is_filled and filled[one] > 0
            agreed, spread = weighted / total, 0.0
            for one in range(count):
                spread += abs(heights[one] - agreed) / count
            fused[HEIGHT, y, x], fused[FILLED, y, x] = agreed, is_filled
            fused[PAIRS, y, x], fused[DISAGREEMENT, y, x] = count, spread
            # Pairs share their images, so their errors cancel less than independent ones would.
            fused[UNCERTAINTY, y, x] = (error / total - 0.1) / members**0.25 + 0.4 * spread
    return fused
