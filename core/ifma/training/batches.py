"""Training batches cut from rendered pairs. A batch depends only on the seed and its step."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from ifma.matching.evidence import network_inputs
from ifma.matching.radiometry import normalise
from ifma.matching.semiglobal import semi_global
from ifma.training.pairs import Side, render_pair
from ifma.training.renderer.sensor import random_sensor, with_cloud
from ifma.training.renderer.textures import Textures

_CROPS_PER_SCENE = 4
_RECENT_SCENES = 160


class Batch(NamedTuple):
    """`disparity` counts candidates and is NaN without a label; `visible` is 1 where both views see land."""

    inputs: tuple[np.ndarray, ...]
    disparity: np.ndarray
    visible: np.ndarray


class _Crop(NamedTuple):
    left: np.ndarray
    right_rows: np.ndarray
    first_column: int
    disparity: np.ndarray
    visible: np.ndarray


class RenderedBatches:
    def __init__(self, textures: Textures, seed: int, size: int, crop: tuple[int, int]) -> None:
        self._textures, self._seed, self._size, self._crop_shape = textures, seed, size, crop
        self._pairs: dict[int, tuple[Side, Side]] = {}

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self._seed, 0, step])
        newest = step * self._size // _CROPS_PER_SCENE
        ages = rng.integers(min(_RECENT_SCENES, newest + 4), size=self._size)
        ages[0] = 0
        crops = [self._crop(rng, *self._pair(newest + 4 - age)) for age in ages]
        needed = max(np.ptp(np.percentile(crop.disparity[::4, ::4], (0.2, 99.8))) for crop in crops)
        count = int(np.clip(16 * np.ceil((needed + rng.uniform(6, 36)) / 16), 32, 128))
        inputs, disparity, visible = zip(*(_with_range(rng, crop, count) for crop in crops), strict=True)
        return Batch(tuple(map(np.stack, zip(*inputs, strict=True))), np.stack(disparity), np.stack(visible))

    def _pair(self, index: int) -> tuple[Side, Side]:
        if index not in self._pairs:
            self._pairs[index] = render_pair(np.random.default_rng([self._seed, 1, index]), self._textures)
            if len(self._pairs) > _RECENT_SCENES + 8:
                del self._pairs[min(self._pairs)]
        return self._pairs[index]

    def _crop(self, rng: Generator, left: Side, right: Side) -> _Crop:
        height, width = self._crop_shape
        top, first = rng.integers(np.subtract(left.radiance.shape, self._crop_shape) + 1)
        # Swapping the views and mirroring both keeps every disparity and the polarity.
        swap, flip = (int(step) for step in rng.choice([1, -1], 2))
        left, right = (side.cut(slice(top, top + height), flip, swap) for side in (left, right)[::swap])
        images, clouds = _photograph(rng, left, right)
        window = np.s_[0:height, first : first + width]
        disparity = left.disparity[window]
        rows, columns = np.mgrid[window].astype(np.float32)
        match = (columns - disparity, rows, cv2.INTER_NEAREST)
        seen = np.where(clouds[1] | np.isnan(images[1]), np.float32(np.nan), right.disparity)
        seen = cv2.remap(np.ascontiguousarray(seen), *match, borderValue=np.nan)
        visible = (seen - disparity < 1.5) & ~(left.water | clouds[0])[window]
        return _Crop(images[0][window], images[1], first, disparity, visible)


def _photograph(rng: Generator, left: Side, right: Side) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Both views as delivered and rectified, and where cloud hides each."""
    sensor, images, clouds = random_sensor(rng), [], []
    border = rng.random() < 0.12
    rows, columns = np.ogrid[: left.radiance.shape[0], : left.radiance.shape[1]]
    for side, row_error_px in ((left, 0.0), (right, rng.normal(0, 0.25))):
        radiance, cloud = np.ascontiguousarray(side.radiance), np.zeros_like(side.water)
        if rng.random() < 0.025:
            radiance, cloud = with_cloud(rng, radiance)
        shift = np.array([[1, 0, 0], [0, 1, row_error_px]])
        radiance = cv2.warpAffine(
            radiance, shift, radiance.shape[::-1], None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
        )
        image = sensor.varied(rng).expose(rng, radiance).astype(np.float32)
        if border:
            angle = rng.uniform(0, 2 * np.pi)
            along = np.cos(angle) * columns + np.sin(angle) * rows
            image[along > along.max() - rng.uniform(0, 0.35) * np.ptp(along)] = np.nan
        images.append(normalise(image) * np.float32(rng.uniform(0.7, 1.3)) + np.float32(rng.normal(0, 0.2)))
        clouds.append(cloud)
    return images, clouds


def _with_range(
    rng: Generator, crop: _Crop, count: int
) -> tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]:
    low, high = np.percentile(crop.disparity[::4, ::4], (0.2, 99.8))
    least = int(np.floor(low - rng.uniform(0.08, 0.92) * (count - (high - low))))
    columns = crop.first_column - least - count + np.arange(crop.left.shape[1] + count)
    inside = (columns >= 0) & (columns < crop.right_rows.shape[1])
    strip = np.where(inside, crop.right_rows.take(columns, 1, mode="clip"), np.float32(np.nan))
    disparity = crop.disparity - least
    labelled = (disparity >= 0) & (disparity <= count - 1) & np.isfinite(crop.left)
    inputs = network_inputs(crop.left, strip, semi_global(crop.left, strip))
    labels = np.where(labelled, disparity, np.float32(np.nan)), (crop.visible & labelled).astype(np.float32)
    return inputs, labels[0][None], labels[1][None]
