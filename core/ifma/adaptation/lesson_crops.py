"""Training crops from lessons: any combination of looks, under the labels of the real pair."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
from numpy.random import Generator

from ifma.adaptation.curriculum import Looks, combinations
from ifma.adaptation.holding import Holding, Part
from ifma.adaptation.labelling import SPOT_PX
from ifma.adaptation.lessons import REAL, LessonStore
from ifma.adaptation.patches import BUILDINGS, TREES, UNKNOWN, WATER
from ifma.geometry.box import Box, transform, translation
from ifma.geometry.occlusion import hidden_from_right
from ifma.io.derived import image_of
from ifma.io.images import Warped
from ifma.io.resampling import Resampled
from ifma.matching.agreement import warp_strip
from ifma.matching.matcher import SIZE_STEP
from ifma.matching.radiometry import normalised_with
from ifma.pipeline.epipolar import EpipolarPair
from ifma.pipeline.voids import distance_to
from ifma.training.batches import Crop, CropSource, RealCrop
from ifma.training.recipes import Recipe

_HARD_PX, _HARDEST = 5, 3.3
# Exact labels outweigh the teacher's, whose blur the student would otherwise take on.
_REHEARSAL_WEIGHT = 3
_FRAME_PX, _BUILDING_MARGIN_PX = 32, 3


class LessonCrops:
    """`rehearsal` gives some crops of each batch from elsewhere, so that the student keeps what it knew."""

    most_candidates = 256

    def __init__(
        self,
        holding: Holding,
        store: LessonStore,
        recipe: Recipe,
        subset: str,
        colour: bool,
        rehearsal: CropSource | None,
    ) -> None:
        self._holding, self._store, self._recipe = holding, store, recipe
        self._colour, self._rehearsal = colour, rehearsal
        self._centres = [self._labelled_points(part) for part in holding.training]
        self._looks = [
            combinations(subset, [*map(store.looks, part.lesson.candidate.windows)], [recipe.seed, index])
            for index, part in enumerate(holding.training)
        ]
        worths = np.array([centres[:, 2].sum() for centres in self._centres])
        self._chances = worths / worths.sum()

    @property
    def combination_count(self) -> int:
        return sum(len(set(looks)) for looks in self._looks)

    def crops(self, rng: Generator, step: int) -> list[Crop]:
        rehearsed = self._rehearsal.crops(rng, step) if self._rehearsal else []
        rehearsed = [crop._replace(weight=_REHEARSAL_WEIGHT) for crop in rehearsed]
        return [self._augmented(rng) for _ in range(self._recipe.batch_size - len(rehearsed))] + rehearsed

    def held_out(self) -> list[Crop]:
        side_px = int((self._recipe.validation_pixels / len(self._holding.held)) ** 0.5)
        boxes = [self.richest_window(part, side_px).padded_to(SIZE_STEP) for part in self._holding.held]
        return [
            self._read(part, np.eye(3), box, (REAL, REAL), 1)
            for part, box in zip(self._holding.held, boxes, strict=True)
        ]

    def richest_window(self, part: Part, side_px: int) -> Box:
        """About `side_px` squared pixels of a part, around its middle label."""
        height = min(side_px, part.box.height)
        size = np.array([min(side_px**2 // height, part.box.width), height])
        least = np.array([part.box.left, part.box.top])
        corner = np.median(self._labelled_points(part)[:, :2], 0) - size // 2
        left, top = corner.clip(least, least + part.box.shape[::-1] - size).astype(int).tolist()
        return Box(0, 0, *size.tolist()).moved(left, top)

    def _labelled_points(self, part: Part) -> np.ndarray:
        """Rows of (column, row, worth as a crop's centre): most where a crop is full and difficult."""
        box, difficulty = part.lesson.candidate.box, self._store.difficulty(part.lesson.candidate)
        rows = box.top + SPOT_PX * np.arange(len(difficulty))
        known = np.isfinite(difficulty) & ((rows >= part.box.top) & (rows < part.box.bottom))[:, None]
        hardness = np.minimum(np.nan_to_num(difficulty) / _HARD_PX, _HARDEST) ** 2
        fullness, hardness = (
            cv2.blur(own.astype(np.float32), (spots, spots), borderType=cv2.BORDER_CONSTANT)
            for own, spots in ((known, 11), (hardness, 5))
        )
        points = SPOT_PX * np.argwhere(known)[:, ::-1] + (box.left, box.top)
        worths = (fullness**4 * (0.3 + hardness))[known]
        return np.column_stack([points, worths]) if len(points) else np.array([[*part.box.centre, 1e-9]])

    def _augmented(self, rng: Generator) -> Crop:
        recipe, index = self._recipe, rng.choice(len(self._chances), p=self._chances)
        scale = 2 ** rng.uniform(*recipe.log_scales)
        matrix = np.diag([scale, scale * (rng.choice([1, -1]) if recipe.flips else 1), 1])
        size = np.array([recipe.crop_width, recipe.crop_height])
        points, worths = self._centres[index][:, :2], self._centres[index][:, 2]
        centre = transform(
            matrix, rng.choice(points, p=worths / worths.sum()) + SPOT_PX * (rng.random(2) - 0.5)
        )
        box = Box(0, 0, *size.tolist()).moved(*(centre - size / 2).astype(int).tolist())
        looks = self._looks[index][rng.integers(len(self._looks[index]))]
        crop = self._read(self._holding.training[index], matrix, box, looks, rng.uniform(*recipe.saturations))
        return crop.jittered(rng)

    def _read(self, part: Part, matrix: np.ndarray, box: Box, looks: Looks, saturation: float) -> Crop:
        """`matrix` takes the pair's rectified pixels to those of `box`."""
        pair, store = part.lesson.candidate, self._store
        maps = [
            matrix @ own @ translation(window.box.left, window.box.top)
            for own, window in zip(pair.matrices, pair.windows, strict=True)
        ]

        def photographs(
            looks: Looks, saturation: float
        ) -> tuple[np.ndarray, Callable[[int, int], np.ndarray]]:
            views = zip(map(store.look, pair.windows, looks), maps, strict=True)
            images = EpipolarPair(*(Warped(image, own, self._colour) for image, own in views))
            finish = partial(normalised_with, saturation=saturation)
            return finish(images.left.read(box)), lambda least, count: finish(images.strip(box, least, count))

        left, read_strip = photographs(looks, saturation)
        to_labels = np.linalg.inv(matrix @ translation(part.box.left, part.box.top))
        stored = image_of(pair.windows[0].source.path, store.labels(pair)[part.box.within(pair.box)])
        labels = Resampled(stored, partial(transform, to_labels)).read(box)
        disparity = labels * np.float32(matrix[0, 0])
        cover = self._cover(part, maps[0], box)
        usable = (cover != WATER) & (cover != UNKNOWN)
        if not part.lesson.is_fused:  # One pair alone is no judge of these.
            usable &= (cover != TREES) & (distance_to(cover == UNKNOWN) > _FRAME_PX)
        visible = ~hidden_from_right(disparity)
        disparity[~(usable & _lands_on_data(disparity, read_strip))] = np.nan
        buildings = distance_to(cover == BUILDINGS) <= _BUILDING_MARGIN_PX
        real = RealCrop(*photographs((REAL, REAL), 1), buildings) if self._recipe.photometric_weight else None
        return Crop(left, read_strip, disparity, visible, real=real)

    def _cover(self, part: Part, matrix: np.ndarray, box: Box) -> np.ndarray:
        return cv2.warpAffine(
            np.asarray(self._store.cover(part.lesson.candidate.windows[0])),
            (translation(-box.left, -box.top) @ matrix)[:2],
            (box.width, box.height),
            flags=cv2.INTER_NEAREST,
            borderValue=(UNKNOWN,),
        )


def _lands_on_data(disparity: np.ndarray, read_strip: Callable[[int, int], np.ndarray]) -> np.ndarray:
    """False where the right view has nothing, as on the blocks of a variant that failed the check."""
    if np.isnan(disparity).all():
        return np.zeros(disparity.shape, bool)
    least = int(np.floor(np.nanmin(disparity)))
    strip = np.atleast_3d(read_strip(least, int(np.nanmax(disparity)) - least + 2))[..., 0]
    return np.isfinite(warp_strip(np.ascontiguousarray(strip), disparity - least))
