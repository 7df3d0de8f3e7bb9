"""Training crops read from labelled pairs on disk."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ifma.datasets.facts import Facts
from ifma.datasets.pairs import LabelledPair
from ifma.datasets.splits import Split, strip_rows
from ifma.errors import InputError
from ifma.geometry.box import Box, scattered, transform, translation
from ifma.geometry.occlusion import hidden_from_right
from ifma.io.images import Warped
from ifma.io.resampling import Resampled
from ifma.matching.matcher import SIZE_STEP
from ifma.matching.radiometry import normalised_with
from ifma.pipeline.epipolar import EpipolarPair
from ifma.training.batches import Crop
from ifma.training.recipes import Recipe

_ATTEMPTS, _ENOUGH_LABELS = 6, 0.25
_WINDOW_PX, _WINDOW_MARGIN_PX = 480, 16


@dataclass(frozen=True)
class _Part:
    """The labels of a pair that lie in `box`."""

    pair: LabelledPair
    facts: Facts
    box: Box

    def frame(self, scale: float = 1, flip: int = 1) -> tuple[np.ndarray, Box]:
        """A map to pixels in which disparity grows with height, and where the part then lies."""
        matrix = np.diag([scale if self.facts.polarity == "positive" else -scale, flip * scale, 1])
        return matrix, Box.around(transform(matrix, self.box.corners))


class StoredCrops:
    most_candidates = 256

    def __init__(self, split: Split, facts: dict[str, Facts], recipe: Recipe, colour: bool) -> None:
        self._recipe, self._colour = recipe, colour
        self._training, self._held = (
            [_Part(pair, facts[pair.name], facts[pair.name].box) for pair in pairs]
            for pairs in (split.train, split.validation)
        )
        if not self._held:
            # Whole rows, so that no held pixel's match is in a training crop either.
            cuts = [part.box.bottom - strip_rows(part.box.height) for part in self._training]
            parts = list(zip(self._training, cuts, strict=True))
            self._held = [replace(part, box=replace(part.box, top=cut)) for part, cut in parts]
            self._training = [replace(part, box=replace(part.box, bottom=cut)) for part, cut in parts]
        labels = np.array([part.facts.labels for part in self._training])
        self._chances = labels / labels.sum()

    def crops(self, rng: Generator, step: int) -> list[Crop]:
        return [self._augmented(rng) for _ in range(self._recipe.batch_size)]

    def held_out(self) -> list[Crop]:
        """Windows spread over the held parts, up to the recipe's number of pixels."""
        side = int(min(_WINDOW_PX, self._recipe.validation_pixels**0.5 / 1.5))
        windows = [(part, tile) for part in self._held for tile in part.box.tiles(side)]
        crops, pixels = [], 0
        for part, tile in scattered(windows):
            own = replace(part, box=tile)
            matrix, box = own.frame()
            crop = self._read(own, matrix, box.grown(_WINDOW_MARGIN_PX).padded_to(SIZE_STEP), 1)
            if np.isfinite(crop.disparity).any():
                crops.append(crop)
                pixels += crop.disparity.size
            if pixels >= self._recipe.validation_pixels:
                break
        if not crops:
            raise InputError(
                f"{self._held[0].pair.truth} has no label in the preset's range. Leave out --preset."
            )
        return crops

    def _augmented(self, rng: Generator) -> Crop:
        recipe, size = self._recipe, np.array([self._recipe.crop_width, self._recipe.crop_height])
        for _ in range(_ATTEMPTS):
            part = self._training[rng.choice(len(self._training), p=self._chances)]
            matrix, box = part.frame(
                2 ** rng.uniform(*recipe.log_scales), rng.choice([1, -1]) if recipe.flips else 1
            )
            spare = np.array([box.width, box.height]) - size
            left, top = (
                (np.array([box.left, box.top]) + np.floor(rng.random(2) * (spare + 1))).astype(int).tolist()
            )
            crop = self._read(
                part, matrix, Box(0, 0, *size.tolist()).moved(left, top), rng.uniform(*recipe.saturations)
            )
            if np.isfinite(crop.disparity).mean() > _ENOUGH_LABELS:
                break
        return crop.jittered(rng)

    def _read(self, part: _Part, matrix: np.ndarray, box: Box, saturation: float) -> Crop:
        def read_strip(least: int, count: int) -> np.ndarray:
            with part.pair.open() as files:
                right = Warped(files.right, matrix @ translation(0, -part.facts.row_offset_px), self._colour)
                return normalised_with(EpipolarPair(right, right).strip(box, least, count), saturation)

        with part.pair.open() as files:
            left = normalised_with(Warped(files.left, matrix, self._colour).read(box), saturation)
            labels = Resampled(files.truth, lambda cells: transform(np.linalg.inv(matrix), cells)).read(box)
        own, range_px = Box.around(transform(matrix, part.box.corners)) & box, self._recipe.range_px
        usable = np.zeros(box.shape, bool)
        usable[own.within(box)] = True
        if range_px:
            usable &= (labels >= range_px[0]) & (labels < range_px[1])
            range_px = range_px if part.facts.polarity == "positive" else (-range_px[1], -range_px[0])
        disparity = np.where(usable, labels * np.float32(matrix[0, 0]), np.float32(np.nan))
        return Crop(left, read_strip, disparity, ~hidden_from_right(disparity), range_px)
