"""SeasonStereo's DSM figures for one matcher: the median over an area's pairs, then the mean over areas."""

from __future__ import annotations

import math
import statistics
from collections import defaultdict
from collections.abc import Callable

_CARRIED = ("mae", "rmse", "completeness", "unregistered_mae", "shift_m")
HEADLINE = tuple(f"dsm_{name}" for name in ("mae", "deviation", *_CARRIED[1:]))


def dsm_figures(pairs: list[dict]) -> dict:
    """The headline and the three tables, from rows that have `test_set`, `area` and a pair's figures.

    `deviation` is the sample deviation of the areas' MAE. Several test sets count equally, and have none.
    """
    rows = [
        pair | {"shift_m": None if pair["mae"] is None else math.hypot(pair["east_m"], pair["north_m"])}
        for pair in pairs
    ]
    areas = [
        {"test_set": test_set, "area": area, "pairs": len(_known(own, "mae"))}
        | _summarised(own, statistics.median)
        for (test_set, area), own in _grouped(rows, "test_set", "area").items()
    ]
    test_sets = []
    for (test_set,), own in _grouped(areas, "test_set").items():
        errors, means = _known(own, "mae"), _summarised(own, statistics.fmean)
        counts = {"test_set": test_set, "areas": len(errors), "pairs": sum(_known(own, "pairs"))}
        deviation = statistics.stdev(errors) if len(errors) > 1 else None
        test_sets.append(counts | {"mae": means["mae"], "deviation": deviation} | means)
    overall = _summarised(test_sets, statistics.fmean)
    overall["deviation"] = test_sets[0]["deviation"] if len(test_sets) == 1 else None
    headline = {name: overall[name.removeprefix("dsm_")] for name in HEADLINE}
    return headline | {"dsm_sets": test_sets, "dsm_areas": areas, "dsm_pairs": pairs}


def _grouped(rows: list[dict], *keys: str) -> dict[tuple, list[dict]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    return dict(sorted(groups.items()))


def _known(rows: list[dict], name: str) -> list[float]:
    return [row[name] for row in rows if row[name] is not None]


def _summarised(rows: list[dict], middle: Callable[[list[float]], float]) -> dict:
    return {name: middle(values) if (values := _known(rows, name)) else None for name in _CARRIED}
