"""Masks that lie on the ground, and telling them from those that lie on one image."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Protocol

import numpy as np
from pyproj.exceptions import ProjError

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.placement import WGS84, Placement, transformer
from ifma.io.areas import read_area
from ifma.io.images import Image
from ifma.io.opening import absolute_name
from ifma.io.placed import placement_of
from ifma.io.resampling import Resampled
from ifma.io.vectors import is_vector_file


class GroundMask(Protocol):
    @property
    def files(self) -> Sequence[Path]: ...

    def covers(self, grid: Placement, box: Box) -> np.ndarray: ...


class RasterMask:
    def __init__(self, image: Image, placement: Placement) -> None:
        self._image, self._placement, self.files = image, placement, image.files

    def covers(self, grid: Placement, box: Box) -> np.ndarray:
        return np.abs(Resampled(self._image, grid.to(self._placement)).read(box)) > 0


def sort_masks(
    masks: Sequence[str | os.PathLike], images: Sequence[Image], files: ExitStack
) -> tuple[list[tuple[Path, ...]], list[GroundMask]]:
    """Each image's own masks, and the ground's.

    A raster on an image's grid, or of its size with no CRS, is its.
    """
    unplaced, ground = [], list[GroundMask]()
    for mask in masks:
        if is_vector_file(mask):
            ground.append(read_area(mask, "--mask"))
            continue
        raster = files.enter_context(Image(mask))
        placement = placement_of(raster)
        if not (placement and placement.crs) or any(_is_on(raster, image) for image in images):
            unplaced.append(raster)
            continue
        try:
            transformer(placement.crs, WGS84)
        except ProjError as error:
            raise InputError(
                f"{raster.path} has a CRS that cannot be linked to WGS84. Reproject it."
            ) from error
        ground.append(RasterMask(raster, placement))
    own = [list[Path]() for _ in images]
    is_in_order = len(unplaced) == len(images) and all(map(_is_on, unplaced, images))
    for position, raster in enumerate(unplaced):
        owners = (
            [position]
            if is_in_order
            else [index for index, image in enumerate(images) if _is_on(raster, image)]
        )
        if len(owners) != 1:
            raise InputError(
                f"{raster.path} has no CRS, and the size of {'several images' if owners else 'no image'}. "
                "Give one mask for each image, in their order and on their pixels; or a georeferenced one."
            )
        own[owners[0]].append(absolute_name(raster.path))
    return [tuple(paths) for paths in own], ground


def _is_on(mask: Image, image: Image) -> bool:
    return mask.box == image.box and (not mask.crs or mask.transform == image.transform)
