"""The ground that the user allows a fit to use."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.placement import Placement
from ifma.io.areas import read_area
from ifma.io.ground_masks import GroundMask, RasterMask
from ifma.io.images import Image
from ifma.io.placed import cells_under, placement_of
from ifma.io.vectors import is_vector_file


class StableGround:
    """Inside `stable`, if that is given, and outside all `masks`. A raster with no place must fit `dsm`."""

    def __init__(
        self,
        stable: str | os.PathLike | None,
        masks: Sequence[str | os.PathLike],
        dsm: Placement,
        files: ExitStack,
    ) -> None:
        self._stable = _open(stable, "--stable", dsm, files) if stable else None
        self._masks = [_open(mask, "--mask", dsm, files) for mask in masks]
        self.files: list[Path] = [path for own in (self._stable, *self._masks) if own for path in own.files]

    def allows(self, grid: Placement, box: Box) -> np.ndarray:
        allowed = self._stable.covers(grid, box) if self._stable else np.ones(box.shape, bool)
        for mask in self._masks:
            allowed &= ~mask.covers(grid, box)
        return allowed


def _open(source: str | os.PathLike, flag: str, dsm: Placement, files: ExitStack) -> GroundMask:
    if is_vector_file(source):
        if not dsm.has_degrees:
            raise InputError(
                f"{flag} {source} cannot be placed on a DSM that has no CRS. Assign the DSM one."
            )
        return read_area(source, flag)
    image = files.enter_context(Image(source))
    placement = placement_of(image) or (dsm if image.box == dsm.box else None)
    if placement is None or not (cells_under(placement, dsm, source) & image.box).area:
        raise InputError(
            f"{flag} {source} does not lie on the DSM. Give polygons, or a georeferenced raster of the place."
        )
    return RasterMask(image, placement)
