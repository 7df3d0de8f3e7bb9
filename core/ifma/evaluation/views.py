"""A pair's images as the reference's cells show them."""

from __future__ import annotations

from typing import Protocol

import cv2
import numpy as np

from ifma.geometry.box import Box
from ifma.geometry.placement import Mapping, over_cells
from ifma.io.images import Image, Warped


class View(Protocol):
    image: Image
    # How many of the image's pixels a cell spans, each way.
    pixels_per_cell: float

    def pixels(self, box: Box, reference: np.ndarray, offset: np.ndarray) -> np.ndarray:
        """The (column, row) in the image of each cell, moved by `offset` cells: float32 `2 x H x W`."""


class RectifiedView:
    pixels_per_cell = 1.0

    def __init__(self, image: Image, is_left: bool) -> None:
        self.image, self._is_left = image, is_left

    def pixels(self, box: Box, reference: np.ndarray, offset: np.ndarray) -> np.ndarray:
        pixels = np.empty((2, *box.shape), np.float32)
        pixels[0] = np.arange(box.left, box.right) + offset[0] - (0 if self._is_left else reference)
        pixels[1] = np.arange(box.top, box.bottom)[:, None] + offset[1]
        return pixels


class MapView:
    """An orthoimage."""

    def __init__(self, image: Image, mapping: Mapping, centre: np.ndarray) -> None:
        self.image, self._mapping = image, mapping
        self.pixels_per_cell = abs(np.linalg.det(mapping(centre + np.eye(2)) - mapping(centre[None]))) ** 0.5

    def pixels(self, box: Box, reference: np.ndarray, offset: np.ndarray) -> np.ndarray:
        return over_cells(lambda cells: self._mapping(cells + offset), box, np.float32)


class CameraView:
    """An RPC image draped on the reference, whose heights plus `rise_m` are ellipsoidal.

    `centre` is a typical (column, row, height). `lean` is as in `hidden_ground`.
    """

    def __init__(self, image: Image, degrees: Mapping, rise_m: float, centre: np.ndarray) -> None:
        self.image, self._camera, self._degrees, self._rise_m = image, image.camera(), degrees, rise_m
        here, *steps = self._project(centre + np.eye(4, 3, -1))
        across, down, up = steps - here
        self.pixels_per_cell = abs(np.linalg.det([across, down])) ** 0.5
        self.lean = -np.linalg.lstsq(np.column_stack([across, down]), up, rcond=None)[0]

    def pixels(self, box: Box, reference: np.ndarray, offset: np.ndarray) -> np.ndarray:
        if np.isnan(reference).all():
            return np.full((2, *box.shape), np.nan, np.float32)
        low_m, high_m = float(np.nanmin(reference)), float(np.nanmax(reference)) + 1
        low, high = (
            over_cells(lambda cells: self._project(np.insert(cells + offset, 2, level_m, 1)), box, np.float32)  # noqa: B023
            for level_m in (low_m, high_m)
        )
        high -= low
        high *= (reference - low_m) / (high_m - low_m)
        return np.add(low, high, out=low)

    def _project(self, points: np.ndarray) -> np.ndarray:
        return self._camera.project(
            np.column_stack([self._degrees(points[:, :2]), points[:, 2] + self._rise_m])
        )


def read_view(view: View, box: Box, reference: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Grey for each cell; NaN where the image has none."""
    pixels = view.pixels(box, reference, offset)
    limits = np.array([np.fmin.reduce(pixels, (1, 2)), np.fmax.reduce(pixels, (1, 2))], float)
    window = Box.around(np.nan_to_num(limits, nan=-9).clip(-9, 2**31)).grown(3) & view.image.box
    if not window.area:
        return np.full(box.shape, np.nan, np.float32)
    grey = Warped(view.image, np.eye(3)).read(window)
    if view.pixels_per_cell > 1.3:
        grey = cv2.GaussianBlur(grey, (0, 0), 0.45 * (view.pixels_per_cell**2 - 1) ** 0.5)
    # OpenCV reads NaN coordinates as arbitrary ones.
    columns, rows = (
        np.fmax(axis - start, -9) for axis, start in zip(pixels, (window.left, window.top), strict=True)
    )
    nearest = cv2.remap(grey, columns, rows, cv2.INTER_NEAREST, borderValue=np.nan)
    smooth = cv2.remap(grey, columns, rows, cv2.INTER_LINEAR, borderValue=np.nan)
    return np.where(np.isnan(smooth), nearest, smooth)
