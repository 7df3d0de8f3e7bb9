"""The classes of a raster, as regions."""

from __future__ import annotations

import numpy as np
from pyproj.exceptions import ProjError

from ifma.errors import InputError
from ifma.evaluation.kinds import check_raster
from ifma.evaluation.regions import CLASS_GROUP, Region
from ifma.geometry.box import Box
from ifma.geometry.placement import Placement
from ifma.io.images import Image
from ifma.io.placed import placement_of
from ifma.io.resampling import Resampled

MOST_CLASSES = 1000
_DFC2019_NAMES = {2: "Ground", 5: "Trees", 6: "Building", 9: "Water", 17: "Bridge", 65: "Unlabelled"}


class Classes:
    """`grid` is the reference's. `exclude` lists values or names with commas between."""

    def __init__(self, image: Image, grid: Placement, exclude: str | None) -> None:
        check_raster(image, "whole numbers, one for each class")
        self._path = image.path
        self._names = _DFC2019_NAMES if image.path.stem.endswith("_CLS") else {}
        own = placement_of(image)
        if image.box == grid.box and (own is None or grid.crs is None):
            own = grid
        if own is None or (own.crs and not grid.crs):
            raise InputError(
                f"{image.path} has {image.box.width} x {image.box.height} px and cannot be placed on the "
                f"reference's {grid.box.width} x {grid.box.height}. Give classes on its grid, or "
                "georeference both."
            )
        try:
            grid.to(own)(grid.box.corners)
        except ProjError as error:
            raise InputError(
                f"{image.path} has a CRS that cannot be linked to the reference's. Reproject it."
            ) from error
        self._raster = Resampled(image, grid.to(own))
        self._excluded = [self._value_of(word.strip()) for word in (exclude or "").split(",") if word.strip()]

    def kept(self, box: Box) -> np.ndarray:
        return (
            ~np.isin(self._raster.read(box), self._excluded) if self._excluded else np.ones(box.shape, bool)
        )

    def regions(self, box: Box, band: int) -> list[Region]:
        """The classes that occur in `box`, which `labels` then numbers."""
        values = np.empty(0, np.float32)
        for tile in box.tiles(1024):
            found = self._raster.read(tile)
            values = np.union1d(values, found[np.isfinite(found)])
            if len(values) > MOST_CLASSES or (values % 1).any():
                raise InputError(
                    f"{self._path} is not a class raster. Give whole numbers, at most {MOST_CLASSES} "
                    "different ones."
                )
        if not len(values):
            raise InputError(
                f"{self._path} has no class in the compared area. Give classes of the same place."
            )
        self._values = np.setdiff1d(values, self._excluded)
        names = [self._names.get(value, str(value)) for value in self._values.astype(int).tolist()]
        return [Region(CLASS_GROUP, name, band, code) for code, name in enumerate(names, 1)]

    def labels(self, box: Box) -> np.ndarray:
        values = self._raster.read(box)
        return (np.searchsorted(self._values, values) + 1) * np.isfinite(values)

    def _value_of(self, word: str) -> int:
        named = {name.lower(): value for value, name in self._names.items()}
        try:
            return named.get(word.lower()) or int(word)
        except ValueError:
            names = f", or any of: {', '.join(named)}" if named else ""
            raise InputError(
                f"--exclude {word} is not a class of {self._path}. Give whole numbers with commas "
                f"between{names}."
            ) from None
