"""Rectified pairs without labels, and disparity files for them, paired by the words in their paths."""

from __future__ import annotations

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ifma.datasets.finding import files_under
from ifma.datasets.grouping import listed
from ifma.errors import InputError

_IMAGE_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".ntf", ".vrt")
_DISPARITY_WORDS = {"disp", "dsp", "disparity", "disparities", "truth"}
_ROLE_WORDS = {"left", "right", "rgb", "msi", *_DISPARITY_WORDS}
_ROLE_WORD = re.compile(rf"(?<![a-z])({'|'.join(_ROLE_WORDS)})(?![a-z])[_ .-]?", re.IGNORECASE)
# What data sets and our own commands keep beside their images.
_OTHER_LAYERS = {"agl", "cls", "mask", "masks", "uncertainty", "occlusion", "evaluation"}


class UnlabelledPair(NamedTuple):
    name: str
    left: Path
    right: Path


def is_raster(path: Path) -> bool:
    return path.suffix.lower() in _IMAGE_SUFFIXES


def find_pairs(root: Path, skipped: Path) -> tuple[list[UnlabelledPair], list[str]]:
    """The pairs, and notes on what was left out. `skipped` is never searched."""
    groups: dict[str, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    for path in files_under(root, skipped):
        name, words = _parts(path, root)
        sides = words & {"left", "right"}
        is_image = is_raster(path) and not words & (_DISPARITY_WORDS | _OTHER_LAYERS)
        if is_image and len(sides) == 1:
            groups[name][sides.pop()].append(path)
    twins = [paths for sides in groups.values() for paths in sides.values() if len(paths) > 1]
    if twins:
        raise InputError(
            listed([f"{first} and {second} are the same side of one pair." for first, second, *_ in twins])
            + " Move one of each away."
        )
    pairs = [
        UnlabelledPair(name, sides["left"][0], sides["right"][0])
        for name, sides in sorted(groups.items())
        if len(sides) == 2
    ]
    alone = [f"{paths[0]}." for sides in groups.values() if len(sides) == 1 for paths in sides.values()]
    return pairs, [f"These have no partner, and are left out: {listed(alone)}"] if alone else []


def find_disparities(root: Path, names: list[str], skipped: Path) -> dict[str, Path]:
    """A file for each pair: the one with its name, in the same subfolder if several have it."""
    found: dict[str, list[tuple[str, Path]]] = defaultdict(list)
    for path in files_under(root, skipped):
        name, words = _parts(path, root)
        is_labels = bool(words & _DISPARITY_WORDS) or not words & {"left", "right"}
        if path.suffix.lower() in (".tif", ".tiff", ".vrt", ".npy", ".iio") and is_labels:
            found[name.rpartition("/")[2]] += [] if words & _OTHER_LAYERS else [(name, path)]
    files, problems = {}, []
    for name in names:
        alike = found[name.rpartition("/")[2]]
        paths = [path for own, path in alike if own == name] or [path for _, path in alike]
        if len(paths) == 1:
            files[name] = paths[0]
        else:
            problems.append(f"{name} has {' and '.join(map(str, paths)) or 'none'}.")
    if problems:
        raise InputError(
            f"{root} must hold one disparity file for each pair, named as the pair is. {listed(problems)}"
        )
    return files


def _parts(path: Path, root: Path) -> tuple[str, set[str]]:
    """The pair's name, which is the path without its role; and the words of the file and its folder."""
    parts = [*path.relative_to(root).parts[:-1], path.stem]
    parts = [{"L": "left", "R": "right"}.get(part, part) for part in parts]
    own = parts[-2:] if len(parts) > 1 and _ROLE_WORD.fullmatch(parts[-2]) else parts[-1:]
    words = set(re.findall("[a-z]+", " ".join(own).lower()))
    if any(part.lower().endswith(("masks", "evaluation")) for part in parts[:-1]):
        words.add("masks")
    names = [name for part in parts if (name := _ROLE_WORD.sub("", part).strip("_ .-"))]
    return "/".join(names) or root.name, words
