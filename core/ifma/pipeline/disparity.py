"""Matching a pair that someone else rectified: its rows, polarity and range must be found from the images."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.filling import GROUND_SIDE
from ifma.io.images import Image, Warped
from ifma.matching.matcher import Match, Matcher
from ifma.matching.range_search import Sketch
from ifma.matching.ties import ENOUGH_TIES, Ties
from ifma.pipeline.epipolar import MARGIN_PX, TILE_PX, WIDEST_RANGE_PX, EpipolarPair
from ifma.pipeline.progress import Progress
from ifma.pipeline.screening import fill

_ROW_SEARCH_PX = 8
_ATTEMPTS = 80
# How far beyond its tie points a tile looks for towers.
_TALLEST_PX = 224


@dataclass(frozen=True)
class DisparityMap:
    match: Match
    polarity: str
    range_px: tuple[int, int]
    row_offset_px: float


def match_rectified(
    left: Image,
    right: Image,
    range_px: tuple[int, int] | None,
    polarity: str,
    matcher: Callable[[], Matcher],
    progress: Progress,
) -> DisparityMap:
    """A disparity for every left pixel that has data; `polarity` is positive, negative or auto."""
    pair = EpipolarPair(Warped(left, np.eye(3)), Warped(right, np.eye(3)))
    boxes = left.box.tiles(TILE_PX)
    search_px = range_px or (-WIDEST_RANGE_PX // 2, WIDEST_RANGE_PX // 2)

    def find_ties(box: Box) -> Ties:
        return pair.ties(box, search_px, _ROW_SEARCH_PX, _ATTEMPTS)

    found = list(progress.map(find_ties, boxes, (0.03, 0.1), "Aligning the rows"))
    everywhere = _pooled(found)
    if everywhere is None and range_px is None:
        raise InputError(
            f"{left.path} and {right.path} have too few tie points along their rows. Give a rectified pair "
            "('rectify' makes one), or give --range."
        )
    if everywhere is None:
        progress.warn("Too few tie points to align the rows, so they are matched as they are.")
    tiles = {
        box: ties if len(ties) >= ENOUGH_TIES else everywhere for box, ties in zip(boxes, found, strict=True)
    }

    def aligned(box: Box) -> EpipolarPair:
        return pair.aligned(_row_offset(tiles[box]))

    def find_range(box: Box) -> Sketch:
        ties = tiles[box]
        around_ties = (
            (ties.disparity.min() - _TALLEST_PX, ties.disparity.max() + _TALLEST_PX) if ties else search_px
        )
        return aligned(box).sketch(box.grown(MARGIN_PX), range_px or around_ties)

    needed = boxes if range_px is None or polarity == "auto" else []
    sketches = dict(
        zip(needed, progress.map(find_range, needed, (0.1, 0.25), "Finding the range"), strict=True)
    )
    if polarity == "auto":
        polarity = "positive" if sum(sketch.skew() for sketch in sketches.values()) >= 0 else "negative"
    ranges = {box: range_px or sketches[box] for box in boxes}

    def match_tile(box: Box) -> Match:
        dense = _dense if polarity == "positive" else _mirrored_dense
        return dense(aligned(box), box.grown(MARGIN_PX), ranges[box], matcher())

    whole = Match.empty(left.box.shape)
    for box, part in zip(boxes, progress.map(match_tile, boxes, (0.25, 0.93), "Matching"), strict=True):
        whole.paste(left.box, part, box.grown(MARGIN_PX), box)
    if np.isnan(whole.disparity).all():
        raise InputError(f"Nothing in {left.path} matches {right.path}. Give a rectified pair of one place.")
    used = range_px or [span for box, sketch in sketches.items() if (span := sketch.range_in(box))]
    return DisparityMap(whole, polarity, (int(np.min(used)), int(np.max(used))), _row_offset(everywhere))


def _pooled(found: list[Ties]) -> Ties | None:
    good = [vars(ties).values() for ties in found if len(ties) >= ENOUGH_TIES]
    return Ties(*map(np.concatenate, zip(*good, strict=True))) if good else None


def _row_offset(ties: Ties | None) -> float:
    return float(np.median(ties.row_offset)) if ties else 0.0


def _dense(pair: EpipolarPair, box: Box, ranges: Sketch | tuple[int, int], matcher: Matcher) -> Match:
    match = pair.match(box, ranges, matcher)
    if (holes := np.isnan(match.disparity)).any():
        fill(match, holes & np.isfinite(pair.left.read(box)), GROUND_SIDE)
    match.uncertainty[np.isnan(match.disparity)] = np.nan
    return match


def _mirrored_dense(
    pair: EpipolarPair, box: Box, ranges: Sketch | tuple[int, int], matcher: Matcher
) -> Match:
    """Matchers need disparity to grow with height, and mirroring both images negates it."""
    mirror = np.diag([-1.0, 1, 1])
    pair = EpipolarPair(*(Warped(view.image, mirror @ view.matrix) for view in (pair.left, pair.right)))
    ranges = ranges.mirrored() if isinstance(ranges, Sketch) else (1 - ranges[1], 1 - ranges[0])
    match = _dense(pair, box.mirrored(), ranges, matcher)
    return Match(-match.disparity[:, ::-1], match.uncertainty[:, ::-1], match.measured[:, ::-1])
