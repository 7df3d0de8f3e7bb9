"""US3D Track 3: dated RPC views and LiDAR, from which pairs are chosen and rectified."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import datetime
from itertools import combinations
from pathlib import Path

import numpy as np

from ifma.datasets.grouping import listed
from ifma.datasets.pairs import Dataset, LabelledPair, ReferenceDsm
from ifma.errors import InputError
from ifma.geometry.viewing import angle_deg, line_of_sight
from ifma.io.images import Image
from ifma.io.placed import dfc2019_placing_file
from ifma.io.rectified_folder import folder_files, truth_files
from ifma.progress import Progress

# Writes the folder of `rectify --reference` for a left image, a right image and a DSM.
Rectify = Callable[[Path, Path, Path, Path], None]
PAIRS_PER_TILE, _USES_PER_VIEW = 6, 2
_CONVERGENCE_DEG = (6, 35)


def views_by_tile(files: list[Path]) -> dict[str, list[Path]]:
    views = defaultdict(list)
    for path in files:
        if parts := re.fullmatch(r"([A-Z]{3}_\d+)_\d+_RGB\.tiff?", path.name):
            views[parts[1]].append(path)
    return views


def read_track_3(files: list[Path], folder: Path, rectify: Rectify, progress: Progress) -> Dataset:
    """Pairs that `folder` already holds are kept."""
    views, lidar = views_by_tile(files), {path.name.removesuffix("_DSM.tif"): path for path in files}
    tiles = sorted(set(views) & set(lidar))
    if unplaced := [
        f"{lidar[tile]} has no _DSM.txt beside it." for tile in tiles if not dfc2019_placing_file(lidar[tile])
    ]:
        raise InputError(f"{listed(unplaced)} Unpack the truth whole.")
    without = [f"{views[tile][0]} has no {tile}_DSM.tif." for tile in sorted(set(views) - set(lidar))]
    chosen = [(tile, *pair) for tile in tiles for pair in _good_pairs(views[tile])]
    without += [
        "{} has no two views from {} to {} degrees apart.".format(tile, *_CONVERGENCE_DEG)
        for tile in sorted(set(tiles) - {tile for tile, *_ in chosen})
    ]

    def prepare(choice: tuple[str, Path, Path]) -> LabelledPair | str:
        tile, left, right = choice
        name = "_".join([tile, *(view.stem.split("_")[2] for view in (left, right))])
        made = folder_files(folder / name) | truth_files(folder / name)
        try:
            if not made["geometry"].exists():
                rectify(left, right, lidar[tile], folder / name)
        except InputError as error:
            return str(error)
        reference = ReferenceDsm(lidar[tile], tile, made["geometry"])
        return LabelledPair(
            name, tile, made["left"], made["right"], made["truth"], polarity="positive", reference=reference
        )

    outcomes = list(progress.map(prepare, chosen, (0, 0), "Rectifying the pairs"))
    left_out = without + [outcome for outcome in outcomes if isinstance(outcome, str)]
    pairs = [outcome for outcome in outcomes if isinstance(outcome, LabelledPair)]
    return Dataset("US3D Track 3", pairs, [f"Left out: {listed(left_out)}"] if left_out else [])


def _good_pairs(views: list[Path]) -> list[tuple[Path, Path]]:
    """Those nearest in the time of year, among good angles. The more vertical view is the left."""
    sights, days = {}, {}
    for path in views:
        with Image(path) as image:
            camera, taken = image.camera(), re.match(r"\d{8}", image.tags.get("NITF_IDATIM", ""))
            sights[path] = line_of_sight(camera, camera.localise(image.box.centre, camera.ground_offset[2]))
            days[path] = datetime.strptime(taken[0], "%Y%m%d").toordinal() if taken else 0
    ranked = sorted(
        (abs((days[left] - days[right] + 182) % 365 - 182), left, right)
        for left, right in combinations(sorted(views, key=lambda path: -sights[path][2]), 2)
        if np.clip(angle := angle_deg(sights[left], sights[right]), *_CONVERGENCE_DEG) == angle
    )
    uses, pairs = Counter[Path](), list[tuple[Path, Path]]()
    for _, left, right in ranked:
        if max(uses[left], uses[right]) < _USES_PER_VIEW and len(pairs) < PAIRS_PER_TILE:
            uses.update((left, right))
            pairs.append((left, right))
    return pairs
