"""Images that are not a GDAL raster as it stands: arrays, NumPy files, and rasters with a mask applied."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import numpy as np
from rasterio.transform import Affine

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.io.images import Image, combined, usual_colours, without_untagged_nodata

NUMPY_SUFFIXES = (".npy", ".iio")


class DerivedImage(Image):
    """`read_bands` gives float32 `N x H x W` with NaN nodata. It has no georeferencing."""

    def __init__(self, path: Path, box: Box, bands: int, read_bands: Callable[[Box], np.ndarray]) -> None:
        self.path, self.box, self.bands, self._read_bands = path, box, list(range(1, bands + 1)), read_bands
        self.files, self.tags, self.unit, self.crs, self.transform = [path], {}, "", None, Affine.identity()

    def __exit__(self, *_: object) -> None:
        pass

    def read(self, box: Box, colour: bool = False) -> np.ndarray:
        return combined(self._read_bands(box), usual_colours(len(self.bands)) if colour else None)


def image_of(path: Path, pixels: np.ndarray) -> Image:
    """`pixels` are `H x W` or `H x W x N`. `path` names them in messages."""
    bands, whole = np.moveaxis(np.atleast_3d(pixels), 2, 0), Box(0, 0, pixels.shape[1], pixels.shape[0])
    return DerivedImage(
        path,
        whole,
        len(bands),
        lambda box: without_untagged_nodata(np.array(bands[(..., *box.within(whole))], np.float32)),
    )


def open_image(path: Path) -> Image:
    if path.suffix.lower() not in NUMPY_SUFFIXES:
        return Image(path)
    try:
        pixels = np.lib.format.open_memmap(path, "r")
        if (
            pixels.ndim not in (2, 3)
            or pixels.dtype.kind not in "biuf"
            or np.atleast_3d(pixels).shape[2] > 16
        ):
            raise ValueError(f"it holds {pixels.dtype} of shape {pixels.shape}")
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path} is not a whole NumPy array of rows, columns and bands ({error}). Replace it."
        ) from error
    return image_of(path, pixels)
