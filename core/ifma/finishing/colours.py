"""Colours for the points of an exported cloud."""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from ifma.errors import InputError
from ifma.evaluation.references import HeightRaster
from ifma.geometry.box import Box, scattered
from ifma.geometry.placement import Placement, over_cells
from ifma.io.derived import DerivedImage
from ifma.io.images import Image
from ifma.io.placed import cells_under, placement_of
from ifma.io.resampling import Resampled

_SAMPLED_TILES, _SAMPLE_PX = 12, 256
_LEAN_STEP_M = 50
# From a box of the output's cells to `H x W x 3`, NaN where the source has nothing.
Source = Callable[[Box], np.ndarray]


def from_orthoimage(image: Image, placement: Placement | None, grid: Placement) -> Source:
    placement = placement or placement_of(image)
    if placement is None or not (cells_under(placement, grid, image.path) & image.box).area:
        raise InputError(f"{image.path} does not lie on the DSM. Give an orthoimage of the same place.")
    channels = [
        DerivedImage(
            image.path,
            image.box,
            1,
            lambda box, channel=channel: np.ascontiguousarray(image.read(box, True)[None, ..., channel]),  # type: ignore[misc]
        )
        for channel in range(3)
    ]
    readers = [
        Resampled(own, grid.to(placement), np.inf) for own in (channels if image.has_colour else [image])
    ]
    return lambda box: np.broadcast_to(np.dstack([reader.read(box) for reader in readers]), (*box.shape, 3))


def from_view(view: Image, dsm: HeightRaster, geoid_m: float, grid: Placement) -> Source:
    """Through its RPC, which within a block is as good as linear in height."""
    camera = view.camera()

    def read(box: Box) -> np.ndarray:
        heights = dsm.seen_through(grid.to(dsm.placement), box) + np.float32(geoid_m)
        colours = np.full((*box.shape, 3), np.nan, np.float32)
        if np.isnan(heights).all():
            return colours
        middle_m = float(np.nanmean(heights))
        level, higher = (
            over_cells(
                lambda cells, at=at: camera.project(np.insert(grid.degrees(cells), 2, at, 1)),  # type: ignore[misc]
                box,
                np.float32,
            )
            for at in (middle_m, middle_m + _LEAN_STEP_M)
        )
        pixels = level + (higher - level) * np.nan_to_num((heights - middle_m) / _LEAN_STEP_M)
        window = Box.around(np.array([pixels.min((1, 2)), pixels.max((1, 2))])).grown(1) & view.box
        if not window.area:
            return colours
        places = pixels[0] - window.left, pixels[1] - window.top
        return cv2.remap(view.read(window, True), *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    return read


def from_relief(dsm: HeightRaster, grid: Placement) -> Source:
    """Lit from the north-west, for a DSM that has no image."""

    def read(box: Box) -> np.ndarray:
        heights = dsm.seen_through(grid.to(dsm.placement), box.grown(1))
        down, along = (np.nan_to_num(own[1:-1, 1:-1]) for own in np.gradient(heights, grid.cell_m))
        light = (0.7 + 0.5 * (along + down)) / np.sqrt(1 + along**2 + down**2)
        return (60 + 195 * light.clip(0, 1))[..., None] * np.array([1, 0.95, 0.85], np.float32)

    return read


def as_16_bits(source: Source, whole: Box) -> Source:
    """Values of 8 bits keep their colour, and others are stretched. Nothing becomes black."""
    samples = []
    for box in scattered(whole.tiles(_SAMPLE_PX)):
        values = source(box)[::3, ::3]
        samples += [values[np.isfinite(values)]] * bool(np.isfinite(values).any())
        if len(samples) == _SAMPLED_TILES:
            break
    low, high = np.percentile(np.concatenate(samples), (0.5, 99.5)).tolist() if samples else (0, 255)
    if low >= 0 and 1.5 < high <= 255:
        low, high = 0, 255
    return lambda box: (
        np.nan_to_num((source(box) - low) / max(high - low, 1e-9)).clip(0, 1) * 65535 + 0.5
    ).astype(np.uint16)
