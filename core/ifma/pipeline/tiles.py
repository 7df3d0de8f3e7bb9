"""A scene's tiles: each finds its own terrain, rectification and range, and is matched and gridded alone."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box, transform
from ifma.geometry.rectification import Rectification
from ifma.geometry.viewing import shared_area
from ifma.matching.matcher import Matcher
from ifma.matching.ties import ENOUGH_TIES
from ifma.pipeline.epipolar import MARGIN_PX, TILE_PX, WIDEST_RANGE_PX, EpipolarPair
from ifma.pipeline.pair import LARGEST_POINTING_ERROR_PX, possible_heights_m
from ifma.pipeline.surfaces import Counts, Gridder, Piece
from ifma.pipeline.survey import Survey

# How far above and below its tie points a tile looks for towers and pits.
_TALLEST_M, _DEEPEST_M = 350, 50
_POINTING_DRIFT_PX = 8
_LEAST_TILT_PX = 0.15
_ATTEMPTS = 64
_USUAL_SHARE = 0.8


@dataclass(frozen=True)
class Tile:
    """`outline` is the convex polygon of left image pixels that this tile answers for."""

    outline: np.ndarray

    def box_in(self, rectification: Rectification) -> Box:
        return Box.around(transform(rectification.left, self.outline))

    def left_out(self) -> Piece:
        return Piece(None, Counts(Box.around(self.outline).area, 0, 0))


def plan_tiles(survey: Survey) -> list[Tile]:
    """Squares along the epipolar lines, so that rectifying them wastes no area. The largest come first."""
    frame, whole = survey.pair.frame()
    overlap = transform(frame.left, survey.pair.overlap)
    # Tiles near one usual size make a large scene need little more memory than a small one.
    columns, rows = (
        max(-(-side // TILE_PX), round(side / (_USUAL_SHARE * TILE_PX))) for side in whole.shape[::-1]
    )
    outlines = [shared_area(box.corners, overlap) for box in whole.split(columns, rows)]
    outlines = sorted(filter(len, outlines), key=lambda outline: -Box.around(outline).area)
    tiles = [Tile(transform(np.linalg.inv(frame.left), outline)) for outline in outlines]
    return [tile for tile in tiles if survey.pair.wants(tile.outline)]


def rectify_tile(survey: Survey, tile: Tile) -> tuple[EpipolarPair, Rectification, tuple[float, float]]:
    """The tile's aligned views, their rectification, and the range in which its surface may lie."""
    pixels = Box.around(tile.outline).grown(MARGIN_PX).lattice(5)
    dem_m = survey.pair.dem_range_under(pixels)
    searches = [(dem_m or survey.search_m, _POINTING_DRIFT_PX)]
    if survey.is_large:  # The pointing may wander between the survey's sites, and a DEM may be wrong.
        stated_m = *possible_heights_m(survey.pair.cameras), *survey.search_m
        searches.append(((min(stated_m), max(stated_m)), LARGEST_POINTING_ERROR_PX))
    for search_m, spare_rows in searches:
        rough = survey.pair.rectify(pixels, search_m)
        range_px = rough.disparity_at(search_m[0]), rough.disparity_at(search_m[1])
        ties = survey.pair.seen_through(rough).ties(tile.box_in(rough), range_px, spare_rows, _ATTEMPTS)
        if len(ties) >= ENOUGH_TIES:
            break
    else:
        terrain_m = dem_m or survey.terrain_near(pixels)
        exact = survey.pair.rectify(pixels, terrain_m)
        return survey.pair.seen_through(exact), exact, surface_range_px(exact, terrain_m)
    if np.ptp(ties.disparity) > WIDEST_RANGE_PX:
        raise InputError(
            f"{survey.pair.names} have over {WIDEST_RANGE_PX:,} px of disparity within one tile. Give views "
            "that are closer in angle, or coarser images."
        )
    terrain_m = rough.height_at(ties.disparity.min()), rough.height_at(ties.disparity.max())
    exact = survey.pair.rectify(pixels, terrain_m)
    matches = ties.points + np.column_stack([-ties.disparity, ties.row_offset])
    matches = transform(exact.right @ np.linalg.inv(rough.right), matches)
    offsets_px = matches[:, 1] - transform(exact.left @ np.linalg.inv(rough.left), ties.points)[:, 1]
    aligned = survey.pair.seen_through(exact).aligned(*_row_offset_plane(matches, offsets_px))
    return aligned, exact, surface_range_px(exact, terrain_m)


def _row_offset_plane(points: np.ndarray, offsets_px: np.ndarray) -> tuple[float, np.ndarray]:
    """The offset at the origin and its two slopes, which are 0 unless the ties clearly show them."""
    centred = points - points.mean(0)
    slopes = np.linalg.lstsq(centred, offsets_px - offsets_px.mean(), rcond=None)[0]
    tilt_px = centred @ slopes
    is_clear = tilt_px.std() > max(_LEAST_TILT_PX, (offsets_px - tilt_px).std())
    slopes *= is_clear and len(points) >= 3 * ENOUGH_TIES
    return float(np.median(offsets_px - points @ slopes)), slopes


def surface_range_px(rectification: Rectification, terrain_m: tuple[float, float]) -> tuple[float, float]:
    """The disparities in which to look for a surface whose tie points span `terrain_m`."""
    low_px, high_px = map(rectification.disparity_at, terrain_m)
    below_px = _DEEPEST_M * rectification.pixels_per_metre + (high_px - low_px) / 2
    above_px = _TALLEST_M * rectification.pixels_per_metre
    # Where the range would be too wide, the room for towers and pits gives way, not the terrain.
    share = min(max(WIDEST_RANGE_PX - (high_px - low_px), 0) / (below_px + above_px), 1)
    return low_px - share * below_px, high_px + share * above_px


def process_tile(survey: Survey, tile: Tile, matcher: Callable[[], Matcher], gridder: Gridder) -> Piece:
    """`matcher` is asked for as late as can be, since it may still be loading."""
    if survey.pair.is_blank(tile.outline):
        return tile.left_out()
    pair, rectification, range_px = rectify_tile(survey, tile)
    own = tile.box_in(rectification)
    box = own.grown(MARGIN_PX)
    match = pair.match(box, pair.sketch(box, range_px), matcher())
    return gridder.piece(pair, rectification, box, match, own)
