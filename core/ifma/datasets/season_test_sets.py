"""SeasonStereo's test sets: pairs with cameras and a reference DSM, and only sometimes with disparity."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np

from ifma.datasets.grouping import group_files, listed
from ifma.datasets.pairs import TEST, LabelledPair, ReferenceDsm

# SeasonStereo stores a missing disparity as zero or less.
POSITIVE_PX = (1e-6, np.inf)
_OMAHA_LARGEST_PX = 192
_ROLES = {"L": "left", "R": "right", "homography": "geometry", "disparity": "truth"}


def files_by_city(root: Path, files: list[Path]) -> dict[Path, list[Path]]:
    """A city is a folder that holds a `*_dsm_and_rpc` folder, beside its test sets."""
    folders = {folder for parent in {path.parent for path in files} for folder in (parent, *parent.parents)}
    cities = {
        folder.parent
        for folder in folders
        if folder.name.endswith("_dsm_and_rpc") and folder.parent.is_relative_to(root)
    }
    owned = defaultdict(list)
    for path in files if cities else ():
        if city := next((folder for folder in path.parents if folder in cities), None):
            owned[city].append(path)
    return owned


def read_city(city: Path, files: list[Path]) -> tuple[list[LabelledPair], list[str]]:
    """Its pairs, and notes on those that lack what a DSM score needs."""
    cameras, surfaces = defaultdict(list), {}
    for path in files:
        if path.suffix == ".json" and "root_dir" in path.relative_to(city).parts:
            cameras[path.stem].append(path)
        elif path.name.endswith("_DSM.tif"):
            surfaces[path.name.removesuffix("_DSM.tif")] = path
    # Buenos Aires has pairs of one name in each area's folder.
    entries = [
        ((path.parents[1].relative_to(city) / path.stem).as_posix(), _ROLES[path.parent.name], path)
        for path in files
        if path.parent.name in _ROLES and not path.parents[1].name.endswith("masks")
    ]
    groups, notes = group_files(entries, needs_truth=False)
    pairs, lacking = [], []
    for name, paths in groups.items():
        left, home = paths["left"], paths["left"].parents[1]
        area = home.name if home.name in surfaces else "_".join(left.stem.split("_")[:2])
        views = _camera_files(left.stem, area, cameras)
        reference = None
        if "geometry" in paths and views and area in surfaces:
            test_set = (home.relative_to(city).parts or [city.name])[0]
            largest_px = _OMAHA_LARGEST_PX if area.startswith("OMA") else np.inf
            reference = ReferenceDsm(surfaces[area], area, paths["geometry"], views, test_set, largest_px)
        else:
            needs = {
                "homography": "geometry" in paths,
                "single RPC file for each image": views,
                f"{area}_DSM.tif": area in surfaces,
            }
            lacking.append(f"{left} has no {' or '.join(need for need, met in needs.items() if not met)}.")
        if reference or "truth" in paths:
            known: dict = {"split": TEST, "polarity": "positive", "valid_px": POSITIVE_PX}
            pairs.append(
                LabelledPair(
                    name, area, left, paths["right"], paths.get("truth"), **known, reference=reference
                )
            )
    return pairs, notes + ([f"No DSM score: {listed(lacking)} Unpack {city} whole."] if lacking else [])


def _camera_files(pair: str, area: str, cameras: dict[str, list[Path]]) -> tuple[Path, Path] | None:
    """Image names may hold hyphens too, and one image may have a camera for each area."""

    def of(image: str) -> list[Path]:
        named = cameras.get(image, [])
        return named if image.startswith(area) and len(named) == 1 else [p for p in named if area in p.parts]

    for place in (index for index, letter in enumerate(pair) if letter == "-"):
        left, right = of(pair[:place]), of(pair[place + 1 :])
        if len(left) == len(right) == 1:
            return left[0], right[0]
    return None
