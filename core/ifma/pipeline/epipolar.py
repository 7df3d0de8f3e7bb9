"""Two images whose rows correspond, and the searches along those rows."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from ifma.geometry.box import Box
from ifma.io.images import Warped
from ifma.matching.matcher import SIZE_STEP, SMALLEST_PART_PX, Match, Matcher, TileTooLargeError
from ifma.matching.radiometry import normalise
from ifma.matching.range_search import Sketch, sketch
from ifma.matching.ties import Ties, find_ties

TILE_PX = 704
MARGIN_PX = 24
WIDEST_RANGE_PX = 2048


@dataclass(frozen=True)
class EpipolarPair:
    """Boxes are in the left image's rectified pixels; ranges are (least, greatest) disparity."""

    left: Warped
    right: Warped

    def aligned(self, row_offset_px: float, slopes: Sequence[float] | np.ndarray = (0, 0)) -> EpipolarPair:
        """The offset grows by `slopes` for each column and row of the right view."""
        shear = np.array([[1, 0, 0], [-slopes[0], 1 - slopes[1], -row_offset_px], [0, 0, 1]])
        return replace(self, right=replace(self.right, matrix=shear @ self.right.matrix))

    def mirrored(self) -> EpipolarPair:
        """With columns, and so disparities, negated."""
        mirror = np.diag([-1.0, 1, 1])
        return EpipolarPair(*(Warped(view.image, mirror @ view.matrix) for view in (self.left, self.right)))

    def strip(self, box: Box, least: int, count: int, spare_rows: int = 0) -> np.ndarray:
        """The right pixels that `count` disparities from `least` can reach (see matching/census.py)."""
        columns = box.left - least - count, box.right - least
        return self.right.read(Box(columns[0], box.top - spare_rows, columns[1], box.bottom + spare_rows))

    def reachable(self, box: Box, range_px: tuple[float, float]) -> tuple[int, int]:
        """The part of a range that can land inside the right image; it may be empty."""
        right = self.right.box
        return int(max(range_px[0], box.left - right.right)), int(min(range_px[1], box.right - right.left))

    def ties(self, box: Box, range_px: tuple[float, float], spare_rows: int, attempts: int) -> Ties:
        box = box.padded_to(4)
        least, greatest = self.reachable(box, range_px)
        count = _round_up(max(greatest - least, 1), SIZE_STEP)
        found = find_ties(self.left.read(box), self.strip(box, least, count, spare_rows), attempts)
        return Ties(found.points + np.array([box.left, box.top]), found.disparity + least, found.row_offset)

    def sketch(self, box: Box, range_px: tuple[float, float]) -> Sketch:
        box = box.padded_to(2)
        least, greatest = self.reachable(box, range_px)
        count = min(_round_up(max(greatest - least, 1), 2 * SIZE_STEP), WIDEST_RANGE_PX)
        return sketch(self.left.read(box), self.strip(box, least, count), box, least)

    def match(self, box: Box, ranges: Sketch | tuple[int, int], matcher: Matcher) -> Match:
        """Match `box`, in overlapping parts if its range is too wide to hold at once."""
        result = Match.empty(box.shape)
        window = (box & self.left.box).padded_to(SIZE_STEP)
        range_px = ranges.range_in(window) if isinstance(ranges, Sketch) else ranges
        if range_px is None:
            return result
        count = max(_round_up(range_px[1] - range_px[0], SIZE_STEP), 2 * SIZE_STEP)
        least = (range_px[0] + range_px[1] - count) // 2
        while matcher.fits(window.area, count) or max(box.shape) <= SMALLEST_PART_PX:
            left, strip = self.images_for(matcher, window, least, count)
            # Then the matcher either takes the same tile in a smaller batch, or no longer fits it.
            with suppress(TileTooLargeError):
                nodata = np.isnan(left[..., 0] if matcher.colour else left)
                offset = np.where(nodata, np.float32(np.nan), np.float32(least))
                result.paste(box, matcher(left, strip).with_disparities(offset.__add__), window, box & window)
                return result
        for part in box.split(2, 1) if box.width > box.height else box.split(1, 2):
            context = part.grown(MARGIN_PX) & box
            result.paste(box, self.match(context, ranges, matcher), context, part)
        return result

    def images_for(self, matcher: Matcher, box: Box, least: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The normalised left image and strip."""
        pair = EpipolarPair(*(replace(view, colour=matcher.colour) for view in (self.left, self.right)))
        return normalise(pair.left.read(box)), normalise(pair.strip(box, least, count))


def _round_up(length: int, multiple: int) -> int:
    return length + -length % multiple
