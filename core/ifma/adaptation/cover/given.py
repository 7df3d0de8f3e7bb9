"""Land cover that the user already has: rasters on an image's pixels, and maps or polygons on the ground."""

from __future__ import annotations

import os
from pathlib import Path

import cv2
import numpy as np

from ifma.adaptation.cover.mapping import ClassMapping, mapped
from ifma.adaptation.patches import CLASSES, UNKNOWN, FilesByImage, Patch
from ifma.errors import InputError
from ifma.evaluation.kinds import check_raster
from ifma.geometry.box import Box
from ifma.geometry.map_grid import MapGrid
from ifma.geometry.placement import Placement, over_cells
from ifma.io.areas import read_area
from ifma.io.images import Image
from ifma.io.placed import placement_of
from ifma.io.resampling import Resampled
from ifma.io.vectors import is_vector_file

# The SeasonStereo data set's folders, whose masks are 0 on the class.
_SEGMENTATIONS = {f"{name.removesuffix('s')}_segmentation": code for name, code in CLASSES.items()}


class FolderCover:
    def __init__(self, folder: str | os.PathLike, mapping: ClassMapping) -> None:
        self._files, self._mapping = FilesByImage(folder, "--cover-folder"), mapping
        self.files = self._files.files

    def classes(self, patch: Patch) -> np.ndarray:
        image = patch.view.path
        if own := self._files.find(image, "cover"):
            return _classes_of(_on_pixels(own, patch), self._mapping)
        classes = np.zeros(patch.box.shape, np.uint8)
        for folder, code in _SEGMENTATIONS.items():
            if not (mask := self._files.find(image, "mask", under=folder)):
                raise InputError(
                    f"{self._files.folder} holds neither {image.stem}_cover.tif nor {folder}/masks/"
                    f"{image.stem}_mask.png. Give a folder with masks for every image."
                )
            classes[_on_pixels(mask, patch) == 0] = code
        return classes


class RasterCover:
    def __init__(self, path: str | os.PathLike, mapping: ClassMapping) -> None:
        self._raster, self._mapping = RasterLayer(path), mapping
        self.files = self._raster.files

    def classes(self, patch: Patch) -> np.ndarray:
        return _classes_of(self._raster.values(patch), self._mapping)


class RasterLayer:
    """Opened for each patch, so that nothing needs closing."""

    def __init__(self, path: str | os.PathLike) -> None:
        with Image(path) as raster:
            check_raster(raster, "whole numbers, one for each class")
            self._path, self.files, self._placement = raster.path, raster.files, placement_of(raster)

    def values(self, patch: Patch) -> np.ndarray:
        """Float32, NaN on nodata."""
        with Image(self._path) as raster:
            placement, view = self._placement, patch.view
            is_on_image = (raster.box, raster.transform) == (view.box, view.transform)
            if is_on_image or not (placement and placement.has_degrees):
                return _on_pixels(self._path, patch)
            grid, cells = _ground_seen(patch, self._path)
            return _sampled(Resampled(raster, grid.to(placement)).read(grid.box), cells)


class PolygonLayer:
    def __init__(self, source: str | os.PathLike, flag: str) -> None:
        self._area = read_area(source, flag)
        self.files = list(self._area.files)

    def values(self, patch: Patch) -> np.ndarray:
        grid, cells = _ground_seen(patch, self._area.name)
        return _sampled(self._area.covers(grid, grid.box).astype(np.float32), cells)


def open_layer(source: str | os.PathLike, flag: str) -> RasterLayer | PolygonLayer:
    return PolygonLayer(source, flag) if is_vector_file(source) else RasterLayer(source)


def _classes_of(values: np.ndarray, mapping: ClassMapping) -> np.ndarray:
    unknown = np.isnan(values) | ((values == UNKNOWN) & (UNKNOWN not in mapping))
    return np.where(unknown, np.uint8(UNKNOWN), mapped(values, mapping))


def _on_pixels(path: Path, patch: Patch) -> np.ndarray:
    with Image(path) as raster:
        own, wanted = raster.box, patch.view.box
        if own != wanted:
            raise InputError(
                f"{path} has {own.width} x {own.height} px, but {patch.view.path.name} has {wanted.width} x "
                f"{wanted.height}. Give land cover on the image's own pixels, or on a map with a CRS."
            )
        return raster.read(patch.box)


def _ground_seen(patch: Patch, layer: object) -> tuple[Placement, np.ndarray]:
    """A map grid under the patch, and the (column, row) on it of what each pixel shows: `2 x H x W`."""
    camera, heights_m = patch.camera, patch.heights_m
    if camera is None:
        placement = placement_of(patch.view)
        if not (placement and placement.has_degrees):
            raise InputError(
                f"{patch.view.path} has neither an RPC nor a CRS, so {layer} cannot be placed on it. Give "
                "land cover on the image's own pixels."
            )
        return placement.cropped(patch.box), np.indices(patch.box.shape, np.float32)[::-1]
    if heights_m is None:
        raise InputError(f"Placing {layer} on {patch.view.path.name} needs the ground's heights. Give --dsm.")
    known = heights_m[np.isfinite(heights_m)]
    low_m, high_m = (float(known.min()), float(known.max()) + 1) if known.size else camera.height_range_m
    # Where heights are missing is mostly water, which lies low.
    heights_m = np.where(np.isnan(heights_m), np.percentile(known, 5), heights_m) if known.size else heights_m
    grid = MapGrid.choose(camera.localise(patch.box.centre, low_m), patch.pixel_m, patch.pixel_m, None)
    low, high = (
        over_cells(lambda pixels: grid.to_sub_cells(camera.localise(pixels, level_m))[:, :2], patch.box)  # noqa: B023
        for level_m in (low_m, high_m)
    )
    box = Box.around(np.hstack([own[:, [0, 0, -1, -1], [0, -1, 0, -1]] for own in (low, high)]).T).grown(8)
    cells = low + (high - low) * (heights_m - low_m) / (high_m - low_m)
    return grid.placement(box), (cells - np.reshape([box.left, box.top], (2, 1, 1))).astype(np.float32)


def _sampled(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    # OpenCV reads NaN coordinates as arbitrary ones.
    columns, rows = np.fmax(cells, -9)
    return cv2.remap(values, columns, rows, cv2.INTER_NEAREST, borderValue=np.nan)
