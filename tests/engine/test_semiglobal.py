from itertools import product

import numpy as np

from ifma.matching.census import NODATA_COST, census_costs
from ifma.matching.semiglobal import JUMP_PENALTY, STEP_PENALTY, semi_global


def test_census_costs_equal_a_direct_count():
    rng = np.random.default_rng(0)
    left, strip = rng.random((12, 15), np.float32), rng.random((12, 31), np.float32)
    strip[2, 20] = np.nan
    costs = census_costs(left, strip)
    for y, x, j in product((3, 8), (4, 10), (0, 5, 15)):
        windows = [image[y - 3 : y + 4, at - 4 : at + 5] for image, at in ((left, x), (strip, x + 16 - j))]
        assert costs[y, x, j] == ((windows[0] < windows[0][3, 4]) != (windows[1] < windows[1][3, 4])).sum()
    assert costs[2, 7, 3] == NODATA_COST


def textbook_totals(costs, image):
    height, width, count = costs.shape
    steps = np.abs(np.arange(count)[:, None] - np.arange(count))
    totals = np.zeros(costs.shape, int)
    for dy, dx in set(product((-1, 0, 1), repeat=2)) - {(0, 0)}:
        path = costs.astype(int)
        for y, x in product(range(height)[:: dy or 1], range(width)[:: dx or 1]):
            if 0 <= y - dy < height and 0 <= x - dx < width:
                jump = int(
                    max(STEP_PENALTY, JUMP_PENALTY / (1 + 1.5 * abs(image[y, x] - image[y - dy, x - dx])))
                )
                path[y, x] += (
                    path[y - dy, x - dx] + np.choose(steps.clip(0, 2), [0, STEP_PENALTY, jump])
                ).min(1)
        totals += path - path.min(-1, keepdims=True)
    return totals


def test_aggregation_equals_the_textbook_recurrence():
    rng = np.random.default_rng(1)
    left, strip = (rng.integers(0, 8, shape).astype(np.float32) / 4 for shape in ((14, 19), (14, 35)))
    matched = semi_global(left, strip)
    assert (matched.totals == textbook_totals(matched.costs, left)).all()


def test_a_shift_is_found_and_occluded_ground_fails_the_check():
    rng = np.random.default_rng(2)
    strip = rng.random((48, 160), np.float32)
    left = strip[:, 32 - 5 : -5].copy()
    left[:, 70:] = strip[:, 70 + 32 - 25 : -25]
    left[:, 50:70] = rng.random((48, 20))
    matched = semi_global(left, strip)
    assert (matched.winner[:, 5:45] == 5).all() and (matched.winner[:, 76:-5] == 25).all()
    assert matched.consistent[:, 5:45].all()
    assert matched.consistent[:, 55:65].mean() < 0.1
