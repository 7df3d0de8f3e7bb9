"""The part of a reference DSM that a pair shows, without water and trees."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pyproj.exceptions import ProjError

from ifma.errors import InputError
from ifma.evaluation.classes import Classes
from ifma.evaluation.datums import rise_to_datum
from ifma.evaluation.disparities import check_same_size
from ifma.evaluation.references import HeightRaster
from ifma.geometry.box import Box
from ifma.geometry.map_grid import utm_zone
from ifma.geometry.placement import WGS84, Mapping, Placement
from ifma.io.heights import ELLIPSOID
from ifma.io.images import Image
from ifma.io.placed import placement_of

# Every shift is tried on all cells at once.
_MOST_CELLS = 4096 * 4096


@dataclass(frozen=True)
class ShownReference:
    """`heights_m` is NaN on water and trees. `blanked` is their percentage, and None without a map of them.

    `to_datum` gives what to add to ellipsoidal heights at some degrees; `range_m` is ellipsoidal.
    """

    heights_m: np.ndarray
    placement: Placement
    to_datum: Mapping
    range_m: tuple[float, float]
    blanked: float | None

    def to_cells(self, ground: np.ndarray) -> np.ndarray:
        """`N x 3` ground points as column, row and height above the reference's datum."""
        degrees = ground[:, :2]
        return np.column_stack(
            [self.placement.from_map(degrees, WGS84), ground[:, 2] + self.to_datum(degrees)]
        )


def read_reference(path: Path, outline: np.ndarray, viewer: Path) -> ShownReference | None:
    """The rectangle around `outline`, the `N x 2` degrees that `viewer` sees. None if that is too large."""
    with Image(path) as image:
        placement = placement_of(image)
        if placement is None:
            raise InputError(
                f"{path} has no georeferencing. Give a georeferenced DSM; one from DFC2019 needs its "
                "_DSM.txt beside it."
            )
        reference = HeightRaster(image, replace(placement, crs=placement.crs or utm_zone(*outline[0])))
        try:
            cells = reference.placement.from_map(outline, WGS84)
        except ProjError as error:
            raise InputError(f"{path} has a CRS that cannot be linked to WGS84. Reproject it.") from error
        window = Box.around(np.nan_to_num(cells).clip(-9, 2**31)) & image.box
        if window.area > _MOST_CELLS:
            return None
        heights_m, kept = reference.read(window), _kept(reference, window) if window.area else None
        scored_m = heights_m if kept is None else np.where(kept, heights_m, np.float32(np.nan))
        if np.isnan(scored_m).all():
            raise InputError(
                f"{path} has no height, outside water and trees, where {viewer} looks. Give the reference "
                "and the cameras of that place."
            )
        to_datum = rise_to_datum(ELLIPSOID, viewer, reference, outline)
    low_m, high_m = (float(end(heights_m) - to_datum(outline).mean()) for end in (np.nanmin, np.nanmax))
    blanked = None if kept is None else 100 * float(1 - kept[np.isfinite(heights_m)].mean())
    return ShownReference(scored_m, reference.placement.cropped(window), to_datum, (low_m, high_m), blanked)


def _kept(reference: HeightRaster, window: Box) -> np.ndarray | None:
    """By `X_CLS.tif` and `X_WATER.png` beside `X_DSM.tif`; None without either."""
    area = reference.path.stem.removesuffix("_DSM")
    classes, water = (reference.path.with_name(area + ending) for ending in ("_CLS.tif", "_WATER.png"))
    masks = []
    if classes.is_file():
        with Image(classes) as image:
            masks.append(Classes(image, reference.placement, "trees,water").kept(window))
    if water.is_file():
        with Image(water) as image:
            check_same_size(image, reference.image, "Give it on the reference's grid.")
            masks.append(image.read(window) > 0)
    return np.all(masks, 0) if masks else None
