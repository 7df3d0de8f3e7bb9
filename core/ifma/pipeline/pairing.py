"""Which pairs of many views are worth matching."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import shapely

from ifma.errors import InputError
from ifma.geometry.sun import sun_direction
from ifma.geometry.viewing import angle_deg, line_of_sight, pixel_size_m
from ifma.io.areas import Area
from ifma.io.views import View
from ifma.pipeline.pair import StereoPair, check_two_images, checked_pair
from ifma.pipeline.terrain import Terrain

MOST_VIEWS = 64
_PAIRS_PER_VIEW, _BEST_CONVERGENCE_DEG = 1.5, 17
# What using a view once more costs, and how much dearer than the best a pair may be when it is not needed.
_REUSE, _LEEWAY = 0.4, 4.0
# The share of its overlap that a pair must add to be matched for that alone.
_NEW_GROUND = 0.1
Views = tuple[int, int]


def candidate_pairs(
    views: Sequence[View], area: Area | None, terrain: Terrain | None
) -> dict[Views, StereoPair]:
    """Every pair that could give heights. The more vertical view is the left, whatever the order given."""
    if len(views) > MOST_VIEWS:
        raise InputError(
            f"{len(views)} images were given, and the limit is {MOST_VIEWS}. Give the clearest ones."
        )
    sights = []
    for view in views:
        camera = view.camera()
        sights.append(line_of_sight(camera, camera.localise(view.box.centre, camera.ground_offset[2])))
    order = sorted(range(len(views)), key=lambda index: tuple(-sights[index][::-1]))
    candidates, refusals = {}, []
    for left, right in combinations(order, 2):
        check_two_images(views[left], views[right])
        try:
            candidates[left, right] = checked_pair(views[left], views[right], area, terrain)
        except InputError as error:
            refusals.append(error)
    if not candidates:
        raise refusals[0]
    return candidates


def pair_cost(pair: StereoPair, left: View, right: View) -> float:
    """0 for a pair of one pass, near vertical, with a good angle; about 1 more for each thing against it."""
    tilts = [angle_deg(line_of_sight(camera, pair.centre), np.array([0, 0, 1])) for camera in pair.cameras]
    sizes = [pixel_size_m(camera, pair.centre) for camera in pair.cameras]
    cost = (np.log(pair.convergence_deg() / _BEST_CONVERGENCE_DEG) / 0.6) ** 2 + (max(tilts) / 30) ** 2
    cost += (2 * np.log2(sizes[0] / sizes[1])) ** 2
    if not (left.acquired and right.acquired):
        return float(cost + 1)
    days = abs((left.acquired - right.acquired).total_seconds()) / 86_400
    cost += 0.3 * min(days, 1) + np.sin(np.pi * days / 365.25) ** 2 + 0.3 * days / 365.25
    return float(
        cost
        + (angle_deg(*(sun_direction(when, pair.centre) for when in (left.acquired, right.acquired))) / 40)
        ** 2
    )


def covering(
    chosen: list[Views], costs: dict[Views, float], pairs: dict[Views, StereoPair], level_m: float
) -> list[Views]:
    """With further pairs, the best first, for ground near `level_m` that the chosen ones cannot see."""
    origin, chosen = pairs[chosen[0]].centre, list(chosen)
    covered = shapely.union_all([pairs[key].outline(level_m, origin) for key in chosen])
    for key in sorted(costs.keys() - {*chosen}, key=lambda key: (costs[key], key)):
        own = pairs[key].outline(level_m, origin)
        if shapely.difference(own, covered).area > _NEW_GROUND * own.area:
            chosen.append(key)
            covered = shapely.union(covered, own)
    return chosen


def choose_pairs(costs: dict[Views, float]) -> list[Views]:
    """First enough to link all the views, then the best of the rest, spreading the views' use."""
    groups = {view: view for views in costs for view in views}
    chosen, uses = list[Views](), Counter[int]()
    while len(chosen) < round(_PAIRS_PER_VIEW * len(groups)):
        linking = [views for views in costs if groups[views[0]] != groups[views[1]]]
        others = [
            views for views in costs if views not in chosen and costs[views] < min(costs.values()) + _LEEWAY
        ]
        if not linking and not others:
            break
        best = min(
            linking or others, key=lambda views: costs[views] + _REUSE * (uses[views[0]] + uses[views[1]])
        )
        chosen.append(best)
        uses.update(best)
        groups = {
            view: groups[best[0]] if group == groups[best[1]] else group for view, group in groups.items()
        }
    return chosen
