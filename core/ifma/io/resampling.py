"""Rasters read onto the cells of another grid."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ifma.geometry.box import Box
from ifma.geometry.placement import Mapping, over_cells
from ifma.geometry.relief import local_extremes
from ifma.io.images import Image

# OpenCV resamples no raster with a longer side.
_LARGEST_WINDOW_PX, _LONGEST_SIDE_PX = 2048 * 2048, 32_766


def read_padded(image: Image, box: Box) -> np.ndarray:
    """NaN outside the image."""
    inside = box & image.box
    if inside == box and box.area:
        return image.read(box)
    values = np.full(box.shape, np.nan, np.float32)
    if inside.area:
        values[inside.within(box)] = image.read(inside)
    return values


@dataclass(frozen=True)
class Resampled:
    """A raster seen from another grid; `mapping` takes that grid's cells to the raster's own.

    With a `largest_step`, values are averaged onto coarser cells and interpolated between neighbours that
    differ by no more. Without one they are labels, and the nearest is taken.
    """

    image: Image
    mapping: Mapping
    largest_step: float | None = None

    def read(self, box: Box) -> np.ndarray:
        cells = box.grown(1).lattice(5)
        places = self.mapping(cells)
        if not np.isfinite(places).all():
            return np.full(box.shape, np.nan, np.float32)
        offset = np.round(places[0] - cells[0])
        if np.abs(places - cells - offset).max() < 1e-4:
            return read_padded(self.image, box.moved(*offset.astype(int).tolist()))
        window = Box.around(places).grown(2) & self.image.box
        if not window.area:
            return np.full(box.shape, np.nan, np.float32)
        if (window.area > _LARGEST_WINDOW_PX or max(window.shape) > _LONGEST_SIDE_PX) and box.area > 1:
            if box.width > box.height:
                return np.hstack([self.read(part) for part in box.split(2, 1)])
            return np.vstack([self.read(part) for part in box.split(1, 2)])
        steps = self.mapping(box.centre + np.eye(2)) - self.mapping(box.centre[None])
        # A cell's width and height among the raster's own cells.
        covered = np.maximum(np.round(np.linalg.norm(steps, axis=0) - 0.2), 1).astype(int)
        columns, rows = over_cells(
            lambda cells: self.mapping(cells) - (window.left, window.top), box, np.float32
        )
        return self._sample(self.image.read(window), columns, rows, covered)

    def covers(self, box: Box) -> np.ndarray:
        """Which cells have their centre inside the raster's rectangle."""
        reach = np.array(self.image.box.shape[::-1]) / 2
        if (np.abs(self.mapping(box.lattice(5)) - self.image.box.centre) < reach).all():
            return np.ones(box.shape, bool)
        places = over_cells(lambda cells: self.mapping(cells) - self.image.box.centre + 1e-3, box)
        return (np.abs(places) < reach[:, None, None]).all(0)

    def _sample(
        self, values: np.ndarray, columns: np.ndarray, rows: np.ndarray, covered: np.ndarray
    ) -> np.ndarray:
        def remap(raster: np.ndarray, interpolation: int, x: float, y: float) -> np.ndarray:
            places = columns + np.float32(x), rows + np.float32(y)
            return cv2.remap(raster, *places, interpolation, borderValue=np.nan)

        if self.largest_step is not None and covered.max() > 1:
            known, kernel = np.isfinite(values), tuple(covered.tolist())
            total, share = (
                # An even kernel's mean belongs half a cell before its anchor.
                remap(cv2.blur(raster, kernel), cv2.INTER_LINEAR, *(1 - covered % 2) / 2)
                for raster in (np.where(known, values, np.float32(0)), known.astype(np.float32))
            )
            return total / np.where(share >= 0.5, share, np.float32(np.nan))
        # Exact halves would be rounded up and down by turns.
        nearest = remap(values, cv2.INTER_NEAREST, 1e-3, 1e-3)
        if self.largest_step is None:
            return nearest
        low, high = local_extremes(values, 2)
        gentle = remap(high - low, cv2.INTER_NEAREST, 0.5, 0.5) <= self.largest_step
        smooth = remap(values, cv2.INTER_LINEAR, 0, 0)
        return np.where(gentle & np.isfinite(smooth), smooth, nearest)
