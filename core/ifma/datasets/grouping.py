"""Pairing a data set's files by name, and naming what is missing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ifma.errors import InputError

_MOST_NAMED = 5


def listed(problems: list[str]) -> str:
    more = len(problems) - _MOST_NAMED
    return " ".join(problems[:_MOST_NAMED]) + (f" There are {more:,} more." if more > 0 else "")


def group_files(
    entries: Iterable[tuple[str, str, Path]], needs_truth: bool = True
) -> tuple[dict[str, dict[str, Path]], list[str]]:
    """From (pair, role, file) to the whole pairs' files by role, and notes on those left out.

    Folders of images that have no truth at all are usual, as is truth for images that were not unpacked.
    A pair that lacks one file among whole ones is an InputError.
    """
    groups: dict[str, dict[str, Path]] = defaultdict(dict)
    problems = []
    for name, role, path in entries:
        if (first := groups[name].setdefault(role, path)) != path:
            problems.append(f"{first} and {path} are both the {role} file of {name}.")
    labelled_folders = {files["left"].parent for files in groups.values() if {"left", "truth"} <= set(files)}
    whole, unlabelled, imageless = {}, set(), []
    for name, files in sorted(groups.items()):
        missing = [role for role in ("left", "right", "truth") if role not in files]
        if not missing or (missing == ["truth"] and not needs_truth):
            whole[name] = files
        elif missing == ["truth"] and files["left"].parent not in labelled_folders:
            unlabelled.add(files["left"].parent)
        elif missing[:2] == ["left", "right"]:
            imageless += [f"{path} has no images." for path in files.values()][:1]
        else:
            problems.append(f"{next(iter(files.values()))} has no {' or '.join(missing)} file to go with it.")
    if problems:
        raise InputError(f"{listed(problems)} Complete those pairs, or move their files away.")
    notes = [f"{folder} has no truth, so its pairs are left out." for folder in sorted(unlabelled)]
    return whole, notes + ([f"Left out: {listed(imageless)}"] if imageless else [])
