"""Training crops cut from rendered pairs."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cache, partial

import cv2
import numpy as np
from numpy.random import Generator

from ifma.matching.radiometry import normalise
from ifma.training.batches import Crop
from ifma.training.pairs import SHAPE, Side, render_pair
from ifma.training.recipes import Recipe
from ifma.training.renderer.sensor import random_sensor, with_cloud
from ifma.training.renderer.textures import Textures

HELD_OUT_SEED = 2**31
_CROPS_PER_SCENE = 6
_RECENT_SCENES = 160
_MOST_HELD_OUT = 256
# Of the crops, the share taken from the more abrupt of two scenes: most of the error lies at walls.
_HARD_SHARE = 0.5


class RenderedCrops:
    """Each process has scenes of its own `rank`."""

    most_candidates = 128

    def __init__(self, textures: Textures, recipe: Recipe, rank: int = 0) -> None:
        self._textures, self._recipe, self._seed = textures, recipe, [recipe.seed, rank, 1]
        self._crop_shape = recipe.crop_height, recipe.crop_width
        self._scene_shape = max(SHAPE[0], recipe.crop_height), max(SHAPE[1], recipe.crop_width + 128)
        self._scenes: dict[int, tuple[threading.Lock, Callable[[], tuple[Side, Side]]]] = {}
        self._listing = threading.Lock()

    def crops(self, rng: Generator, step: int) -> list[Crop]:
        newest = step * self._recipe.batch_size // _CROPS_PER_SCENE
        ages = rng.integers(min(_RECENT_SCENES, newest + 4), size=(self._recipe.batch_size, 2))
        self._recent(newest + 4)  # Rendering at an even pace keeps the processes of a team in step.
        choices = ([self._recent(newest + 4 - age) for age in two] for two in ages.tolist())
        return [
            self._crop(rng, *(max(two, key=_abruptness) if rng.random() < _HARD_SHARE else two[0]))
            for two in choices
        ]

    def held_out(self) -> list[Crop]:
        count = min(-(-self._recipe.validation_pixels // int(np.prod(self._crop_shape))), _MOST_HELD_OUT)
        generators = (np.random.default_rng([HELD_OUT_SEED, index]) for index in range(count))
        return [self._crop(rng, *render_pair(rng, self._textures, self._scene_shape)) for rng in generators]

    def _recent(self, index: int) -> tuple[Side, Side]:
        """Rendered once, by the first thread that needs it."""
        with self._listing:
            if index not in self._scenes:
                rng = np.random.default_rng([*self._seed, index])
                self._scenes[index] = (
                    threading.Lock(),
                    cache(partial(render_pair, rng, self._textures, self._scene_shape)),
                )
            rendering, render = self._scenes[index]
            if len(self._scenes) > _RECENT_SCENES + 64:
                del self._scenes[min(self._scenes)]
        with rendering:
            return render()

    def _crop(self, rng: Generator, left: Side, right: Side) -> Crop:
        height, width = self._crop_shape
        top, first = rng.integers(np.subtract(left.radiance.shape, self._crop_shape) + 1)
        # Swapping the views and mirroring both keeps every disparity and the polarity.
        swap, flip = (int(step) for step in rng.choice([1, -1], 2))
        left, right = (side.cut(slice(top, top + height), flip, swap) for side in (left, right)[::swap])
        images, clouds = photograph(rng, left, right)
        window = np.s_[0:height, first : first + width]
        disparity = left.disparity[window]
        rows, columns = np.mgrid[window].astype(np.float32)
        match = (columns - disparity, rows, cv2.INTER_NEAREST)
        seen = np.where(clouds[1] | np.isnan(images[1]), np.float32(np.nan), right.disparity)
        seen = cv2.remap(np.ascontiguousarray(seen), *match, borderValue=np.nan)
        visible = (seen - disparity < 1.5) & ~(left.water | clouds[0])[window]

        def read_strip(least: int, count: int) -> np.ndarray:
            columns = first - least - count + np.arange(width + count)
            inside = (columns >= 0) & (columns < images[1].shape[1])
            return np.where(inside, images[1].take(columns, 1, mode="clip"), np.float32(np.nan))

        return Crop(images[0][window], read_strip, disparity, visible)


def _abruptness(pair: tuple[Side, Side]) -> float:
    return float(np.abs(np.diff(pair[0].disparity[::8, ::8])).clip(max=16).mean())


def photograph(rng: Generator, left: Side, right: Side) -> tuple[list[np.ndarray], list[np.ndarray]]:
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
