"""Which lessons are trained on, and which are kept aside to judge the result."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ifma.adaptation.lessons import Lesson, LessonStore
from ifma.geometry.box import Box, scattered

_HELD_SHARE, _MOST_HELD = 0.15, 4
_FEWEST_SITES, _FEWEST_PAIRS = 4, 6


class Part(NamedTuple):
    lesson: Lesson
    box: Box


@dataclass(frozen=True)
class Holding:
    """`how` is for people."""

    how: str
    training: list[Part]
    held: list[Part]


def hold_aside(lessons: list[Lesson], store: LessonStore) -> Holding:
    """Other ground if there is enough; else other pairs; else a strip of each pair."""
    sites: dict[int, list[Lesson]] = defaultdict(list)
    for lesson in lessons:
        sites[lesson.candidate.site].append(lesson)
    richest = max(sites.values(), key=len)
    if len(sites) >= _FEWEST_SITES:
        chosen = list(sites.values())[-min(max(round(_HELD_SHARE * len(sites)), 1), _MOST_HELD) :]
        untouched = [lesson for site in chosen for lesson in site]
        how, held = (
            "sites kept aside",
            [own for site in chosen for own in _aside(site, _MOST_HELD // len(chosen))],
        )
    elif len(richest) >= _FEWEST_PAIRS:
        held = untouched = _aside(richest, min(max(round(_HELD_SHARE * len(richest)), 2), _MOST_HELD))
        how = "pairs kept aside"
    else:
        cuts = [(own, own.candidate.box, _strip_top(own, store)) for own in lessons]
        return Holding(
            "a strip of each pair",
            [Part(own, replace(box, bottom=top)) for own, box, top in cuts],
            [Part(own, replace(box, top=top)) for own, box, top in cuts[:_MOST_HELD]],
        )
    keys = {lesson.candidate.key for lesson in untouched}
    training = [lesson for lesson in lessons if lesson.candidate.key not in keys]
    return Holding(how, *([Part(own, own.candidate.box) for own in side] for side in (training, held)))


def _aside(lessons: list[Lesson], count: int) -> list[Lesson]:
    """Easy and hard ones, and first those that had no say in the labels."""
    by_cost = sorted(lessons, key=lambda lesson: lesson.candidate.cost)
    return sorted(scattered(by_cost), key=lambda lesson: lesson.teaches)[: max(count, 2)]


def _strip_top(lesson: Lesson, store: LessonStore) -> int:
    """By labels, not rows, since a turned image has few pixels in its last rows."""
    counts = np.isfinite(store.labels(lesson.candidate)).sum(-1).cumsum()
    return lesson.candidate.box.top + int(np.searchsorted(counts, (1 - _HELD_SHARE) * counts[-1]))
