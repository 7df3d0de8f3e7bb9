"""The folder layouts of rectified data sets.

Each reader takes all files, and gives None if none is its own.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from ifma.datasets.grouping import group_files
from ifma.datasets.pairs import TEST, TRAIN, VALIDATION, Dataset, LabelledPair
from ifma.datasets.recorded_reference import recorded_references
from ifma.datasets.season_test_sets import POSITIVE_PX, files_by_city, read_city
from ifma.io.derived import NUMPY_SUFFIXES
from ifma.io.rectified_folder import folder_files, truth_files

_RASTER_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".vrt", *NUMPY_SUFFIXES)
_SPLITS = {
    "train": TRAIN,
    "training": TRAIN,
    "val": VALIDATION,
    "validation": VALIDATION,
    "test": TEST,
    "testing": TEST,
}
_TRACK_2_ROLES = {"LEFT_RGB": "left", "RIGHT_RGB": "right", "LEFT_DSP": "truth", "LEFT_AGL": "heights"}
_PLAIN_ROLES = {"left": "left", "right": "right", "agl": "heights"}
_PLAIN_ROLES |= dict.fromkeys(("disp", "disparity", "disparities", "truth"), "truth")
_ROLE_WORD = re.compile(rf"(?<![a-z])({'|'.join(_PLAIN_ROLES)})(?![a-z])[_ .-]?", re.IGNORECASE)
_SEASON = re.compile("__(SPRING|SUMMER|AUTUMN|WINTER)")


def _split_of(path: Path, root: Path) -> str | None:
    named = (_SPLITS.get(part.lower()) for part in path.relative_to(root).parts[:-1])
    return next(filter(None, named), None)


def read_track_2(root: Path, files: list[Path]) -> Dataset | None:
    pattern = re.compile(rf"(.+)_({'|'.join(_TRACK_2_ROLES)})\.tiff?", re.IGNORECASE)
    found = [(parts, path) for path in files if (parts := pattern.fullmatch(path.name))]
    groups, notes = group_files((parts[1], _TRACK_2_ROLES[parts[2].upper()], path) for parts, path in found)
    pairs = [LabelledPair(name, _tile_of(name), **paths) for name, paths in groups.items()]  # type: ignore[arg-type]
    return Dataset("US3D Track 2", pairs, notes) if found else None


def _tile_of(name: str) -> str:
    """JAX_163 of JAX_163_010_006, and OMA212 of OMA212_002_029."""
    tile = re.match(r"[A-Za-z]+_?\d+", name)
    return tile[0] if tile else name


def read_rectified_folders(root: Path, files: list[Path]) -> Dataset | None:
    folders = [path.parent for path in files if path == folder_files(path.parent)["geometry"]]
    entries = [
        (folder.relative_to(root.parent if folder == root else root).as_posix(), role, path)
        for folder in folders
        for role, path in (folder_files(folder) | truth_files(folder)).items()
        if role in ("left", "right", "truth") and path.exists()
    ]
    groups, notes = group_files(entries)
    references, lost = recorded_references(
        {name: folder_files(paths["left"].parent)["geometry"] for name, paths in groups.items()}
    )
    pairs = []
    for name, paths in groups.items():
        known: dict = {**paths, "split": _split_of(paths["left"], root), "polarity": "positive"}
        pairs.append(LabelledPair(name, name, **known, reference=references.get(name)))
    return Dataset("folders from 'rectify'", pairs, notes + lost) if folders else None


def read_plain_folders(root: Path, files: list[Path]) -> Dataset | None:
    """WHU-Stereo is one of these, with a published range and a city at the start of each name."""
    rasters = [
        path
        for path in files
        if path.parent.name.lower() in _PLAIN_ROLES and path.suffix.lower() in _RASTER_SUFFIXES
    ]
    rasters = [path for path in rasters if path.parent != root]
    lefts = [path for path in rasters if path.parent.name.lower() == "left"]
    if not lefts:
        return None
    is_whu = all(re.fullmatch(r"[A-Z]+_left_\d+\.tiff", path.name) for path in lefts)
    groups, notes = group_files(
        (
            (path.parents[1].relative_to(root) / _ROLE_WORD.sub("", path.stem).strip("_ .-")).as_posix(),
            _PLAIN_ROLES[path.parent.name.lower()],
            path,
        )
        for path in rasters
    )
    limits = {"valid_px": (-128, 64)} if is_whu else {}
    pairs = [
        LabelledPair(name, name, **paths, split=_split_of(paths["left"], root), **limits)  # type: ignore[arg-type]
        for name, paths in groups.items()
    ]
    return Dataset("WHU-Stereo" if is_whu else "left, right and disparity folders", pairs, notes)


def read_season_stereo(root: Path, files: list[Path]) -> Dataset | None:
    """A seasonal combination has the labels and masks of the real pair that it was made from."""
    cities = files_by_city(root, files)
    tested = {path for own in cities.values() for path in own}
    files = [path for path in files if path not in tested]
    arrays = [path for path in files if path.suffix.lower() in NUMPY_SUFFIXES]
    images = [
        path
        for path in arrays
        if path.parent.name in ("L", "R") and not path.parents[1].name.endswith("masks")
    ]
    # train_subset repeats pairs of train, and synchronic_only those that the seasons were made from.
    seen: dict[tuple[str, str], Path] = {}
    for path in sorted(images, key=lambda path: _split_of(path, root) is None):
        seen.setdefault((path.stem, path.parent.name), path)
    labels = {path.stem: path for path in arrays if path.parents[1].name == "disparity_maps"}
    labels |= {path.stem: path for path in files if path.parent.name == "disparity"}

    def entries() -> Iterator[tuple[str, str, Path]]:
        for (name, side), path in seen.items():
            yield name, "left" if side == "L" else "right", path
            if side == "L" and _SEASON.sub("", name) in labels:
                yield name, "truth", labels[_SEASON.sub("", name)]

    groups, notes = group_files(entries())
    pairs = []
    for name, paths in groups.items():
        home, real = paths["left"].parents[1], _SEASON.sub("", name)
        masks = (home / kind / "L" / f"{real}.npy" for kind in ("masks", "water_masks", "tree_masks"))
        known: dict = {**paths, "split": _split_of(paths["left"], root), "polarity": "positive"}
        known |= {"masks": tuple(filter(Path.exists, masks)), "valid_px": POSITIVE_PX}
        pairs.append(LabelledPair(name, _tile_of(name), **known))
    for city, own in cities.items():
        found, remarks = read_city(city, own)
        pairs, notes = pairs + found, notes + remarks
    if not pairs and not cities and any(path.parent.name == "homography" for path in files):
        notes.append("For a test set of SeasonStereo, give the folder that also holds its *_dsm_and_rpc.")
    return Dataset("SeasonStereo", pairs, notes) if images or cities else None
