"""Matching a pair that someone else rectified: its rows, polarity and range must be found from the images."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.filling import GROUND_SIDE
from ifma.geometry.relief import abrupt_relief, skew
from ifma.io.images import Image, Warped
from ifma.matching.matcher import Match, Matcher
from ifma.matching.range_search import Sketch
from ifma.matching.ties import ENOUGH_TIES, Ties
from ifma.pipeline.epipolar import MARGIN_PX, TILE_PX, WIDEST_RANGE_PX, EpipolarPair
from ifma.pipeline.pair import MOST_PIXELS, check_two_images
from ifma.pipeline.screening import fill
from ifma.progress import Progress

ROW_SEARCH_PX = 8
_ATTEMPTS = 80
# How far beyond its tie points a tile looks for towers.
TALLEST_PX = 224
_LEAST_CONFIRMED_SHARE = 0.1
_CLEAR_SKEW, _CLEAR_VOTE = 0.15, 0.05
# Each tile's aligned views and range.
Tiles = Mapping[Box, tuple[EpipolarPair, Sketch | tuple[int, int]]]


@dataclass(frozen=True)
class DisparityMap:
    match: Match
    polarity: str
    range_px: tuple[int, int]
    row_offset_px: float


@dataclass(frozen=True)
class Plan:
    """`whole` is the pair with the scene's own row offset."""

    tiles: Tiles
    sketches: list[Sketch]
    whole: EpipolarPair
    range_px: tuple[int, int]
    row_offset_px: float


def check_rectified(left: Image, right: Image) -> None:
    check_two_images(left, right)
    if left.box.height != right.box.height:
        raise InputError(
            f"{left.path} has {left.box.height} rows and {right.path} has {right.box.height}, so they are "
            "not a rectified pair. Run 'rectify' on them first."
        )
    if left.box.area > MOST_PIXELS:
        raise InputError(f"{left.path} has over {MOST_PIXELS // 10**6} million pixels. Crop both images.")


def match_rectified(
    left: Image,
    right: Image,
    range_px: tuple[int, int] | None,
    polarity: str,
    matcher: Callable[[], Matcher],
    progress: Progress,
) -> DisparityMap:
    """A disparity for every left pixel that has data; `polarity` is positive, negative or auto."""
    plan = plan_match(left, right, range_px, progress)
    if polarity == "auto":
        polarity = polarity_of(plan, matcher, progress)
    whole = match_tiles(left.box, plan.tiles, polarity, matcher, progress)
    if np.isnan(whole.disparity).all():
        raise InputError(
            f"Nothing of {left.path} was found in {right.path}. Give a rectified pair of one place."
        )
    return DisparityMap(whole, polarity, plan.range_px, plan.row_offset_px)


def polarity_of(plan: Plan, matcher: Callable[[], Matcher], progress: Progress) -> str:
    vote = _upward_vote(plan.sketches, plan.whole, matcher)
    polarity = "positive" if vote >= 0 else "negative"
    if abs(vote) < _CLEAR_VOTE:
        progress.warn(f"The polarity is unclear, so {polarity} was assumed. Give --polarity if you know it.")
    return polarity


def plan_match(
    left: Image, right: Image, range_px: tuple[int, int] | None, progress: Progress, part: Box | None = None
) -> Plan:
    """Align each tile's rows and find its range, which needs no matcher. `part` limits the left pixels."""
    pair = EpipolarPair(Warped(left, np.eye(3)), Warped(right, np.eye(3)))
    boxes = (part or left.box).tiles(TILE_PX)
    search_px = range_px or (-WIDEST_RANGE_PX // 2, WIDEST_RANGE_PX // 2)

    def find_ties(box: Box) -> Ties:
        return pair.ties(box, search_px, ROW_SEARCH_PX, _ATTEMPTS)

    found = list(progress.map(find_ties, boxes, (0.03, 0.1), "Aligning the rows"))
    everywhere = _pooled(found)
    unmatchable = InputError(
        f"{left.path} and {right.path} have too few tie points from {search_px[0]} to {search_px[1]} px "
        f"along their rows. Give a rectified pair of one place, aligned to within {ROW_SEARCH_PX - 1} rows "
        f"('rectify' makes one){', and a --range that holds its disparities' if range_px else ''}."
    )
    if everywhere is None and range_px is None:
        raise unmatchable
    tiles = {
        box: ties if len(ties) >= ENOUGH_TIES else everywhere for box, ties in zip(boxes, found, strict=True)
    }

    def aligned(box: Box) -> EpipolarPair:
        return pair.aligned(_row_offset(tiles[box]))

    def find_range(box: Box) -> Sketch:
        ties = tiles[box]
        around_ties = (
            (ties.disparity.min() - TALLEST_PX, ties.disparity.max() + TALLEST_PX) if ties else search_px
        )
        return aligned(box).sketch(box.grown(MARGIN_PX), range_px or around_ties)

    sketches = dict(
        zip(boxes, progress.map(find_range, boxes, (0.1, 0.25), "Finding the range"), strict=True)
    )
    spans = [span for box, sketch in sketches.items() if (span := sketch.range_in(box))]
    confirmed_share = np.mean([np.isfinite(sketch.disparity).mean() for sketch in sketches.values()])
    if not spans or (everywhere is None and confirmed_share < _LEAST_CONFIRMED_SHARE):
        raise unmatchable
    if everywhere is None:
        progress.warn("Too few tie points to align the rows, so they are matched as they are.")
    used = range_px or (int(np.min(spans)), int(np.max(spans)))
    # A given range, or the scene's for a tile in which nothing was confirmed; its maximum is included.
    ranges: dict[Box, Sketch | tuple[int, int]] = {
        box: sketch if range_px is None and sketch.range_in(box) else (used[0], used[1] + 1)
        for box, sketch in sketches.items()
    }

    offset_px = _row_offset(everywhere)
    planned = {box: (aligned(box), ranges[box]) for box in boxes}
    return Plan(planned, list(sketches.values()), pair.aligned(offset_px), used, offset_px)


def match_tiles(
    extent: Box,
    tiles: Tiles,
    polarity: str,
    matcher: Callable[[], Matcher],
    progress: Progress,
) -> Match:
    def match_tile(box: Box) -> Match:
        dense = _dense if polarity == "positive" else _mirrored_dense
        return dense(tiles[box][0], box.grown(MARGIN_PX), tiles[box][1], matcher())

    whole = Match.empty(extent.shape)
    for box, part in zip(tiles, progress.map(match_tile, list(tiles), (0.25, 0.93), "Matching"), strict=True):
        whole.paste(extent, part, box.grown(MARGIN_PX), box)
    return whole


def _upward_vote(sketches: list[Sketch], pair: EpipolarPair, matcher: Callable[[], Matcher]) -> float:
    """Positive when disparity seems to grow with height."""
    reliefs = [abrupt_relief(sketch.disparity) for sketch in sketches]
    relief = np.concatenate(reliefs)
    if abs(skew(relief)) > _CLEAR_SKEW or not relief.size:
        return skew(relief)
    # A learned matcher is surer of a scene that is the right way up.
    sketch = sketches[int(np.argmax([len(relief) for relief in reliefs]))]
    upright, inverted = (
        dense(pair, sketch.box, sketch, matcher()).uncertainty for dense in (_dense, _mirrored_dense)
    )
    return skew(relief) + float(np.nanmean(np.log(inverted / upright)))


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
    ranges = ranges.mirrored() if isinstance(ranges, Sketch) else (1 - ranges[1], 1 - ranges[0])
    return _dense(pair.mirrored(), box.mirrored(), ranges, matcher).mirrored()
