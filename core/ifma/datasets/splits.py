"""Which pairs are trained on, which validate, and which are left for testing."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field, replace

from ifma.datasets.pairs import TEST, TRAIN, VALIDATION, LabelledPair

_HELD_SHARE = 0.15
_FEWEST_AREAS, _FEWEST_PAIRS = 4, 8


@dataclass(frozen=True)
class Split:
    """`how` is for people. With no validation pairs, a strip of each training pair is kept aside."""

    how: str
    train: list[LabelledPair]
    validation: list[LabelledPair] = field(default_factory=list)
    test: list[LabelledPair] = field(default_factory=list)


def split_pairs(pairs: list[LabelledPair], preset: str) -> Split:
    """It depends on the names alone, so `benchmark` finds the same split as `train`."""
    if preset == "us3d":
        jacksonville = _shuffled(list(filter(_trains_in_us3d, pairs)))
        held = len(jacksonville) * 539 // 2139
        omaha = [pair for pair in pairs if not _trains_in_us3d(pair)]
        split = Split(
            "Jacksonville's pairs at random, as in the paper", jacksonville[held:], jacksonville[:held], omaha
        )
    elif any(pair.split for pair in pairs):
        parts = (
            [pair for pair in pairs if (pair.split or TRAIN) == name] for name in (TRAIN, VALIDATION, TEST)
        )
        split = Split("by the data set's own folders", *parts)
    else:
        tested = len(pairs) * 90 // 490 if preset == "gaofen7" else 0
        split = Split("", _shuffled(pairs)[tested:], [], _shuffled(pairs)[:tested])
    return split if split.validation else _with_validation(split)


def _trains_in_us3d(pair: LabelledPair) -> bool:
    return pair.name.upper().startswith("JAX") and pair.split != TEST


def _with_validation(split: Split) -> Split:
    areas = sorted({pair.area for pair in split.train}, key=_rank)
    if len(areas) < _FEWEST_AREAS or len(split.train) < _FEWEST_PAIRS:
        return replace(split, how="on a strip of each pair")
    held = set(areas[: max(round(_HELD_SHARE * len(areas)), 1)])
    train, validation = (
        [pair for pair in split.train if (pair.area in held) == side] for side in (False, True)
    )
    return Split("by area", train, validation, split.test)


def strip_rows(height: int) -> int:
    """How many of a pair's last rows are kept aside."""
    return max(round(_HELD_SHARE * height), 1)


def _shuffled(pairs: list[LabelledPair]) -> list[LabelledPair]:
    return sorted(pairs, key=lambda pair: _rank(pair.name))


def _rank(name: str) -> bytes:
    return hashlib.sha256(name.encode(errors="replace")).digest()
