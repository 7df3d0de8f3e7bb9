"""Which matches become heights: contradictions are dropped, small gaps closed, large ones left open."""

from __future__ import annotations

import numpy as np

from ifma.geometry.box import Box
from ifma.geometry.filling import GROUND_SIDE, LOW_MIDDLE, find_donors, occluded_gaps
from ifma.geometry.occlusion import hidden_from_right
from ifma.geometry.relief import local_extremes
from ifma.matching.matcher import Match
from ifma.pipeline.epipolar import EpipolarPair
from ifma.pipeline.voids import distance_to, find_voids

_SMALL_HOLE_RADIUS_PX = 7
_LARGEST_ERROR_PX = 12.0
_FILL_REACH_PX = 256
_STEP_PX = 4
_EDGE_PX, _LARGEST_EDGE_ERROR_PX = 16, 3.0


def screen(pair: EpipolarPair, box: Box, match: Match, left: np.ndarray) -> tuple[Match, np.ndarray]:
    """The match to grid, and which pixels lie in both images. `left` is the left image over `box`."""
    disparity = _sharpened(
        np.where(match.uncertainty > _LARGEST_ERROR_PX, np.float32(np.nan), match.disparity)
    )
    measured = match.measured & np.isfinite(disparity)
    screened = Match(disparity, match.uncertainty.copy(), measured & ~hidden_from_right(disparity, measured))
    fill(screened, occluded_gaps(disparity), GROUND_SIDE)

    least = int(np.floor(np.nanmin(match.disparity)))
    strip = pair.strip(box, least, int(np.nanmax(match.disparity)) - least + 2)
    void, shared = find_voids(left, strip, disparity - least, screened.measured)
    # At the images' edge a matcher sees only half of the context, and nothing checks its guesses.
    void |= (distance_to(~shared) < _EDGE_PX) & (screened.uncertainty > _LARGEST_EDGE_ERROR_PX)
    disparity[void], screened.measured[void] = np.nan, False
    fill(screened, _small_holes(np.isnan(disparity)) & ~void, LOW_MIDDLE)
    return screened, shared


def fill(match: Match, holes: np.ndarray, quantile: float) -> None:
    """Give `holes` the disparity at `quantile` of those around them, in place."""
    donors = find_donors(match.disparity, holes, quantile, _FILL_REACH_PX)
    match.disparity.flat[donors.holes] = match.disparity.flat[donors.sources]
    match.uncertainty.flat[donors.holes] = match.uncertainty.flat[donors.sources] + 0.5 * donors.spread + 0.5


def _sharpened(disparity: np.ndarray) -> np.ndarray:
    """Move pixels that hang between a roof and the ground to the nearer of the two."""
    low, high = local_extremes(disparity, 3)
    nearer = np.where(disparity - low < high - disparity, low, high)
    return np.where((high - low > _STEP_PX) & np.isfinite(disparity), nearer, disparity)


def _small_holes(holes: np.ndarray) -> np.ndarray:
    """The parts of holes too narrow to be a roof."""
    wide = distance_to(~holes) > _SMALL_HOLE_RADIUS_PX
    return holes & (distance_to(wide) > 1.5 * _SMALL_HOLE_RADIUS_PX + 1)
