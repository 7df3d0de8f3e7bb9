"""Input rasters, read by window as float32 grey with NaN nodata."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import RasterioError

from ifma.errors import InputError
from ifma.geometry.box import Box, transform, translation
from ifma.geometry.rpc import Rpc
from ifma.io.fitting import fitted, place_in_scene
from ifma.io.opening import files_of, open_raster, single_threaded
from ifma.io.products import Product, product_of
from ifma.io.rpc_files import StatedRpc, carried_rpc, read_rpc
from ifma.io.sidecars import beside, reading

_BLACK_BORDER = np.ones((9, 9), np.uint8)
_RGB = ColorInterp.red, ColorInterp.green, ColorInterp.blue
_NODATA = (np.nan,) * 3
_Opened = TypeVar("_Opened", bound="Image")


def without_untagged_nodata(values: np.ndarray) -> np.ndarray:
    values[(np.abs(values) > 1e30) | (values == -999) | (values == -9999) | (values <= -32767)] = np.nan
    return values


def usual_colours(bands: int) -> list[int]:
    """The indices of red, green and blue when the file does not say; none when it is best taken as grey."""
    return [0, 1, 2] if bands == 3 else []


def combined(bands: np.ndarray, colours: list[int] | None) -> np.ndarray:
    """`N x H x W` as grey, or given `colours` as `H x W x 3`. A pixel that lacks a band is NaN."""
    grey = bands.mean(0) if len(bands) > 1 else bands[0]
    if colours is None:
        return grey
    return np.dstack(list(bands[colours] + 0 * grey) if colours else [grey] * 3)


class Image:
    """An open raster that threads may share."""

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path)
        self._dataset, self._lock = open_raster(self.path), threading.Lock()
        with ExitStack() as on_failure:
            on_failure.callback(self._dataset.close)
            self._check_header()
            on_failure.pop_all()
        self.box = Box(0, 0, self._dataset.width, self._dataset.height)
        self.files = files_of(self._dataset)
        self.tags = self._dataset.tags()
        kinds = self._dataset.colorinterp
        self.bands = [band for band, kind in enumerate(kinds, 1) if kind != ColorInterp.alpha]
        colours = [kinds[band - 1] for band in self.bands]
        self._colour_bands = (
            [colours.index(kind) for kind in _RGB]
            if set(_RGB) <= set(colours)
            else usual_colours(len(colours))
        )
        self.crs, self.transform = self._dataset.crs, self._dataset.transform
        self.unit = self._dataset.units[0] or ""
        self._scale, self._offset = self._dataset.scales[0], self._dataset.offsets[0]
        self._masked = any(MaskFlags.all_valid not in flags for flags in self._dataset.mask_flag_enums)

    def _check_header(self) -> None:
        if set(self._dataset.colorinterp) <= {ColorInterp.alpha}:
            raise InputError(f"{self.path} holds no image bands. Give the image itself.")

    def __enter__(self: _Opened) -> _Opened:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._dataset.close()

    @property
    def georeferencing(self) -> dict:
        """Keywords that place another raster of this size where this one is."""
        if not self.transform.is_identity:
            return {"crs": self.crs, "transform": self.transform}
        # QGIS draws a raster that has either of these warped by them.
        points, crs = self._dataset.gcps
        placed = {"gcps": points, "crs": crs} if points else {}
        return placed | ({"rpcs": self._dataset.tags(ns="RPC")} if self._carries_rpc else {})

    @property
    def has_colour(self) -> bool:
        return bool(self._colour_bands)

    @property
    def has_camera(self) -> bool:
        return self._carries_rpc or self._rpc_file() is not None

    def camera(self) -> Rpc:
        """Raises InputError unless the image has an RPC that can be inverted over its whole area."""
        return self._camera

    @cached_property
    def _camera(self) -> Rpc:
        return self._fitted(self._stated_rpc(self._rpc_file()))[0]

    @cached_property
    def _product(self) -> Product | None:
        return product_of(self.path)

    @property
    def _carries_rpc(self) -> bool:
        with self._lock:
            return bool(self._dataset.tags(ns="RPC"))

    def _rpc_file(self) -> Path | None:
        """Where the RPC is when GDAL finds none."""
        if self._carries_rpc:
            return None
        own = beside(self.path, ".geom", "_RPC.TXT", ".RPB")
        return own or (self._product.rpc if self._product else None)

    def _stated_rpc(self, file: Path | None) -> StatedRpc:
        remedy = "Give the unprojected image as delivered, with its RPC in its tags or in a file beside it."
        if file:
            stated = read_rpc(file)
            return replace(stated, for_scene=True) if self._product and file == self._product.rpc else stated
        if not self._carries_rpc:
            # A truncated file may have lost its RPC too; reading its end names the real cause.
            self.read(Box(0, self.box.bottom - 1, 1, self.box.bottom))
            raise InputError(f"{self.path} has no RPC camera model. {remedy}")
        with reading(self.path, "RPC", remedy), self._lock:
            return StatedRpc(carried_rpc(self._dataset), (self.path,))

    def _fitted(self, stated: StatedRpc) -> tuple[Rpc, list[str]]:
        return fitted(stated, self.path, self.box, place_in_scene(self.crs, self.transform, self._product))

    @contextmanager
    def _window(self, box: Box) -> Iterator[tuple]:
        try:
            with self._lock, nullcontext() if self._dataset.driver == "GTiff" else single_threaded():
                yield (box.top, box.bottom), (box.left, box.right)
        except RasterioError as error:
            raise InputError(
                f"{self.path} is truncated or damaged ({error.__cause__ or error}). Get a whole copy."
            ) from error

    def stored(self, box: Box, bands: list[int]) -> np.ndarray:
        """`N x H x W` float32 as in the file, with no nodata or scale applied. `bands` count from 1."""
        with self._window(box) as window:
            return self._dataset.read(bands, window=window, out_dtype=np.float32)

    def read(self, box: Box, colour: bool = False) -> np.ndarray:
        """The mean of the bands over a box inside the image; or `H x W x 3`, grey unless it has colour."""
        bands = self.stored(box, self.bands)
        values = combined(without_untagged_nodata(bands), self._colour_bands if colour else None)
        if (self._scale, self._offset) != (1, 0):
            values = values * self._scale + self._offset
        if self._masked:
            with self._window(box) as window:
                values[~self._dataset.read_masks(self.bands, window=window).any(0)] = np.nan
        return values


@dataclass(frozen=True)
class Warped:
    """A photograph seen through an affine map from its pixels to new ones."""

    image: Image
    matrix: np.ndarray
    colour: bool = False

    @property
    def box(self) -> Box:
        return Box.around(transform(self.matrix, self.image.box.corners))

    def read(self, box: Box) -> np.ndarray:
        to_image = np.linalg.inv(self.matrix)
        source = Box.around(transform(to_image, box.corners)).grown(9) & self.image.box
        if not source.area:
            return np.full(box.shape + (3,) * self.colour, np.nan, np.float32)
        pixels = self.image.read(source, self.colour)
        if (black := (pixels.max(2) if self.colour else pixels) == 0).any():
            pixels[cv2.morphologyEx(black.view(np.uint8), cv2.MORPH_OPEN, _BLACK_BORDER) > 0] = np.nan
        shrink = abs(np.linalg.det(to_image)) ** 0.5
        if shrink > 1.3:
            pixels = cv2.GaussianBlur(pixels, (0, 0), 0.45 * (shrink**2 - 1) ** 0.5)
        sampling = (translation(-source.left, -source.top) @ to_image @ translation(box.left, box.top))[:2]
        placing = (sampling, (box.width, box.height), None)
        nearest = cv2.warpAffine(
            pixels, *placing, cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, borderValue=_NODATA
        )
        if np.array_equal(sampling, sampling.round()):
            return nearest
        smooth = cv2.warpAffine(pixels, *placing, cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, borderValue=_NODATA)
        return np.where(np.isnan(smooth), nearest, smooth)
