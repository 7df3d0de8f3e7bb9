"""Input rasters, read by window as float32 grey with NaN nodata."""

from __future__ import annotations

import os
import threading
import warnings
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError

from ifma.errors import InputError
from ifma.geometry.box import Box, transform, translation
from ifma.geometry.rpc import Rpc
from ifma.io.cameras import from_rasterio

# Raw and rectified images are not georeferenced, and should not be.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)

_BLACK_BORDER = np.ones((9, 9), np.uint8)
_RGB = ColorInterp.red, ColorInterp.green, ColorInterp.blue
_NODATA = (np.nan,) * 3


def without_untagged_nodata(values: np.ndarray) -> np.ndarray:
    values[np.isinf(values) | (values == -999) | (values <= -9999)] = np.nan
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
        if not self.path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        try:
            # Otherwise GDAL drops the vertical datum of older GeoTIFFs.
            with rasterio.Env(GTIFF_REPORT_COMPD_CS=True):
                self._dataset = rasterio.open(self.path)
        except RasterioError as error:
            raise InputError(
                f"{path} cannot be opened: it is truncated, or not a raster ({error}). Give a whole image."
            ) from error
        self._lock = threading.Lock()
        self.box = Box(0, 0, self._dataset.width, self._dataset.height)
        self.files = [Path(name) for name in self._dataset.files]
        self.tags = self._dataset.tags()
        kinds = zip(self._dataset.indexes, self._dataset.colorinterp, strict=True)
        self.bands = [band for band, kind in kinds if kind != ColorInterp.alpha]
        if not self.bands:
            self._dataset.close()
            raise InputError(f"{path} holds no image bands. Give the image itself.")
        colours = [self._dataset.colorinterp[band - 1] for band in self.bands]
        self._colour_bands = (
            [colours.index(kind) for kind in _RGB]
            if set(_RGB) <= set(colours)
            else usual_colours(len(colours))
        )
        self.crs, self.transform = self._dataset.crs, self._dataset.transform
        self.unit = self._dataset.units[0] or ""
        self._scale, self._offset = self._dataset.scales[0], self._dataset.offsets[0]
        self._masked = any(MaskFlags.all_valid not in flags for flags in self._dataset.mask_flag_enums)

    def __enter__(self) -> Image:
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
        return placed | ({"rpcs": self._dataset.tags(ns="RPC")} if self.has_camera else {})

    @property
    def has_camera(self) -> bool:
        return bool(self._dataset.tags(ns="RPC"))

    def camera(self) -> Rpc:
        """Raises InputError unless the image has an RPC that can be inverted over its whole area."""
        remedy = "Give the unprojected image as delivered, with its RPC in its tags or in a file beside it."
        try:
            if self._dataset.rpcs is None:
                # A truncated file may have lost its RPC too; reading its end names the real cause.
                self.read(Box(0, self.box.bottom - 1, 1, self.box.bottom))
                raise InputError(f"{self.path} has no RPC camera model. {remedy}")
            camera = from_rasterio(self._dataset.rpcs)
        except (KeyError, ValueError, IndexError) as error:
            raise InputError(f"{self.path} has an incomplete RPC ({error}). {remedy}") from error
        with np.errstate(all="ignore"):
            usable = np.isfinite(camera.localise(self.box.corners, camera.ground_offset[2])).all()
        if not usable:
            raise InputError(
                f"{self.path} has an RPC that does not place its corners on the ground. {remedy}"
            )
        return camera

    def read(self, box: Box, colour: bool = False) -> np.ndarray:
        """The mean of the bands over a box inside the image; or `H x W x 3`, grey unless it has colour."""
        window = ((box.top, box.bottom), (box.left, box.right))
        try:
            with self._lock:
                bands = self._dataset.read(self.bands, window=window, out_dtype=np.float32)
                masks = self._dataset.read_masks(self.bands, window=window) if self._masked else None
        except RasterioError as error:
            raise InputError(
                f"{self.path} is truncated or damaged ({error.__cause__ or error}). Get a whole copy."
            ) from error
        values = combined(without_untagged_nodata(bands), self._colour_bands if colour else None)
        if (self._scale, self._offset) != (1, 0):
            values = values * self._scale + self._offset
        if masks is not None:
            values[~masks.any(0)] = np.nan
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

    def moved(self, x: float, y: float) -> Warped:
        return replace(self, matrix=translation(x, y) @ self.matrix)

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
