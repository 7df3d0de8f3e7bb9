"""Which matches become heights: contradictions are dropped, small gaps closed, large ones left open."""

from __future__ import annotations

import cv2
import numpy as np

from ifma.geometry.box import Box
from ifma.geometry.filling import GROUND_SIDE, MIDDLE, find_donors, occluded_gaps
from ifma.matching.agreement import hidden_from_right, local_correlation, warp_strip
from ifma.matching.matcher import Match
from ifma.matching.radiometry import local_contrast, normalise
from ifma.pipeline.epipolar import EpipolarPair

_EVIDENCE_WINDOW_PX = 15
_LEAST_CORRELATION = 0.3
# An area without evidence that holds a disc of this radius is cloud, water or the like.
_VOID_RADIUS_PX = 32
_SMALL_HOLE_RADIUS_PX = 5
_LARGEST_ERROR_PX = 8.0
_FILL_REACH_PX = 256


def screen(pair: EpipolarPair, box: Box, match: Match, left: np.ndarray) -> tuple[Match, np.ndarray]:
    """The match to grid, and which pixels lie in both images. `left` is the left image over `box`."""
    known = np.isfinite(match.disparity)
    least = int(np.floor(match.disparity[known].min()))
    strip = pair.strip(box, least, int(match.disparity[known].max()) - least + 2)
    detail = np.where(np.isnan(strip), strip, local_contrast(normalise(strip)))
    guessed = np.where(known, match.disparity, np.median(match.disparity[known][::7]))
    seen = warp_strip(detail, guessed - least)
    shared = np.isfinite(left) & np.isfinite(seen)

    disparity = np.where(
        shared & ~(match.uncertainty > _LARGEST_ERROR_PX), match.disparity, np.float32(np.nan)
    )
    measured = match.measured & np.isfinite(disparity)
    measured &= ~hidden_from_right(np.where(measured, disparity, np.float32(np.nan)))
    correlation = local_correlation(local_contrast(normalise(left)), seen * known, _EVIDENCE_WINDOW_PX)
    void = ~shared | _voids(measured & (correlation > _LEAST_CORRELATION), measured, shared)
    disparity[void] = np.nan

    screened = Match(disparity, match.uncertainty.copy(), measured & ~void)
    fill(screened, occluded_gaps(disparity) & ~void, GROUND_SIDE)
    fill(screened, _small_holes(np.isnan(disparity)) & ~void, MIDDLE)
    return screened, shared


def fill(match: Match, holes: np.ndarray, quantile: float) -> None:
    """Give `holes` the disparity at `quantile` of those around them, in place."""
    donors = find_donors(match.disparity, holes, quantile, _FILL_REACH_PX)
    match.disparity.flat[donors.holes] = match.disparity.flat[donors.sources]
    match.uncertainty.flat[donors.holes] = match.uncertainty.flat[donors.sources] + 0.5 * donors.spread + 0.5


def _distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def _voids(evidence: np.ndarray, measured: np.ndarray, shared: np.ndarray) -> np.ndarray:
    # Matching noise correlates here and there by chance.
    solid = cv2.blur(evidence.astype(np.float32), (21, 21)) > 0.5
    cores = (_distance_to(solid) > _VOID_RADIUS_PX) & shared
    near_core = _distance_to(cores) < _VOID_RADIUS_PX + _EVIDENCE_WINDOW_PX
    near_edge = _distance_to(~shared) < _VOID_RADIUS_PX / 2
    return (near_core & ~(solid & measured)) | (near_edge & ~solid & ~measured)


def _small_holes(holes: np.ndarray) -> np.ndarray:
    """The parts of holes too narrow to be a roof."""
    wide = _distance_to(~holes) > _SMALL_HOLE_RADIUS_PX
    return holes & (_distance_to(wide) > 1.5 * _SMALL_HOLE_RADIUS_PX + 1)
