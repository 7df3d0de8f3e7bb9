"""One pair, made ready once and then given to each matcher."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from ifma.benchmarking.dsm_trial import DsmTrial
from ifma.datasets.facts import Facts
from ifma.datasets.pairs import OpenPair
from ifma.errors import InputError
from ifma.evaluation.comparison import MAIN, keep_all
from ifma.evaluation.disparities import DisparityComparison
from ifma.evaluation.hard_types import HardTypes, Thresholds
from ifma.evaluation.scoring import Scoring
from ifma.io.derived import image_of
from ifma.io.images import Image, Warped
from ifma.io.placed import canvas_placement
from ifma.matching.matcher import Match, Matcher
from ifma.pipeline.disparity import Tiles, match_tiles, plan_match
from ifma.pipeline.epipolar import MARGIN_PX, TILE_PX, EpipolarPair
from ifma.progress import Progress


@dataclass(frozen=True)
class Heights:
    """Above the ground, and the line that takes true disparity to them."""

    metres: np.ndarray
    metres_per_px: float
    offset_m: float

    def error(self, disparity: np.ndarray) -> np.ndarray:
        return np.float32(self.metres_per_px) * disparity + np.float32(self.offset_m) - self.metres


class Trial:
    """`bands` are as in `regions.tif`. `notes` say what had to be done otherwise for this pair.

    `dsm` is None unless the pair's DSM is scored.
    """

    def __init__(
        self,
        files: OpenPair,
        facts: Facts,
        dsm: DsmTrial | None,
        range_px: tuple[int, int] | None,
        threads: int,
    ) -> None:
        self._files, self._polarity, self._quiet = files, facts.polarity, Progress(None, threads)
        self.notes: list[str] = []
        box = files.left.box
        self.truth, self.has_truth = files.truth.read(box), facts.labels > 0
        self.dsm = None if dsm and dsm.omission else dsm
        self.bands = np.zeros((2, *box.shape), np.uint8)
        self.heights = self._find_regions_and_heights() if self.has_truth else None
        try:
            self._tiles = plan_match(files.left, files.right, range_px, self._quiet).tiles
        except InputError:
            # Leaving out the hardest pairs would flatter every matcher.
            self.notes.append(
                f"{files.left.path} has too few tie points, so its truth gave its rows and range."
            )
            pair = EpipolarPair(Warped(files.left, np.eye(3)), Warped(files.right, np.eye(3))).aligned(
                facts.row_offset_px
            )
            true_px = np.asarray(dsm.range_px if dsm and not self.has_truth else self.truth)
            around = range_px or (int(np.nanmin(true_px)) - MARGIN_PX, int(np.nanmax(true_px)) + MARGIN_PX)
            self._tiles = dict.fromkeys(box.tiles(TILE_PX), (pair, around))

    def _find_regions_and_heights(self) -> Heights | None:
        files, box = self._files, self._files.left.box
        compare = partial(DisparityComparison, files.truth, files.truth, canvas_placement(box), keep_all)
        try:
            comparison = compare(files.heights, self._polarity)
        except InputError:
            comparison = compare(None, self._polarity)
            self.notes.append(
                f"The heights of {files.truth.path} cannot be calibrated, so they were not scored."
            )
        views = [comparison.view(files.left, True), comparison.view(files.right, False)]
        scoring = Scoring(comparison, HardTypes(comparison, views, Thresholds(), self._quiet), None, None)
        for tile in scoring.run(self._quiet, (0, 1)):
            self.bands[(..., *tile.box.within(box))] = tile.bands[MAIN]
        fit = comparison.figures.get("calibration")
        if not (files.heights and fit):
            return None
        return Heights(comparison.heights_m(box), fit["metres_per_px"], fit["offset_m"])

    def match(self, matcher: Matcher, shrink: int = 1) -> tuple[Match, float]:
        """The match, and its seconds. Both images first lose all detail finer than `shrink` pixels."""
        tiles = self._tiles if shrink == 1 else self._coarser_tiles(shrink, matcher.colour)
        started = time.perf_counter()
        match = match_tiles(self._files.left.box, tiles, self._polarity, lambda: matcher, self._quiet)
        return match, time.perf_counter() - started

    def _coarser_tiles(self, factor: int, colour: bool) -> Tiles:
        left, right = (_coarser(image, factor, colour) for image in self._files[:2])
        return {
            box: (EpipolarPair(replace(pair.left, image=left), replace(pair.right, image=right)), ranges)
            for box, (pair, ranges) in self._tiles.items()
        }


def _coarser(image: Image, factor: int, colour: bool) -> Image:
    """Shrunk by averaging and enlarged back by the nearest neighbour."""
    box = image.box
    padding = [(0, -side % factor) for side in box.shape] + [(0, 0)] * colour
    pixels = np.pad(Warped(image, np.eye(3), colour).read(box), padding, "edge")
    small = cv2.resize(pixels, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    return image_of(image.path, small.repeat(factor, 0).repeat(factor, 1)[: box.height, : box.width])
