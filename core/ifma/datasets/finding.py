"""Recognising a data set from its folder."""

from __future__ import annotations

import os
from pathlib import Path

from ifma.datasets import layouts
from ifma.datasets.pairs import Dataset
from ifma.datasets.track_3 import Rectify, read_track_3, views_by_tile
from ifma.errors import InputError
from ifma.progress import Progress

MOST_FILES = 2_000_000
_READERS = (
    layouts.read_track_2,
    layouts.read_season_stereo,
    layouts.read_rectified_folders,
    layouts.read_plain_folders,
)
_KNOWN = (
    "Give a folder of US3D Track 2 or 3 (RGB), WHU-Stereo or SeasonStereo, of 'rectify --reference' folders, "
    "or with left, right and disparity folders; or 'renderer'."
)


def find_dataset(root: Path, output: Path, rectify: Rectify, progress: Progress) -> Dataset:
    """Unrectified pairs are rectified into `output`, which is never searched."""
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. {_KNOWN}")
    files = files_under(root, output)
    found = [dataset for read in _READERS if (dataset := read(root, files))]
    labelled = [dataset for dataset in found if dataset.pairs]
    if len(labelled) > 1:
        raise InputError(
            f"{root} holds both {labelled[0].layout} and {labelled[1].layout}. Give the folder of one."
        )
    # SeasonStereo keeps Track 3's views beside the pairs that it made of them.
    if not labelled and views_by_tile(files):
        found.append(read_track_3(files, output / "pairs", rectify, progress))
    for dataset in found:
        if dataset.pairs:
            return dataset
    notes = [note for dataset in found for note in dataset.notes][-3:]
    raise InputError(" ".join([f"{root} holds no stereo pair with true disparity.", *notes, _KNOWN]))


def files_under(root: Path, skipped: Path) -> list[Path]:
    """Through links too, since large data sets are often put together with them."""
    files, visited = list[Path](), {skipped.resolve()} - {root.resolve()}
    for folder, subfolders, names in os.walk(root, followlinks=True):
        is_new = Path(folder).resolve() not in visited
        visited.add(Path(folder).resolve())
        subfolders[:] = sorted(
            name for name in subfolders if is_new and not name.startswith((".", "__MACOSX"))
        )
        files += [Path(folder, name) for name in sorted(names) if is_new and not name.startswith(".")]
        if len(files) > MOST_FILES:
            raise InputError(f"{root} holds over {MOST_FILES:,} files. Give the data set's own folder.")
    return files
