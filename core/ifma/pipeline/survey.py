"""Tie points over the scene: they correct the pointing and find the terrain's height without a DEM."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box, scattered, transform
from ifma.matching.ties import ENOUGH_TIES
from ifma.pipeline.pair import LARGEST_POINTING_ERROR_PX, StereoPair

_SITE_PX = 1536
_ENOUGH_SITES, _MOST_SITES = 4, 16
_ATTEMPTS = 160
# Ties miss valley floors and summits.
_UNSEEN_RELIEF_M = 60


@dataclass(frozen=True)
class Survey:
    """`pair` has its right camera corrected. `search_m` is where a tile should look for its own terrain."""

    pair: StereoPair
    search_m: tuple[float, float]
    tie_points: int
    pointing_px: float
    row_error_px: float

    @property
    def figures(self) -> dict:
        return {
            "convergence_deg": round(self.pair.convergence_deg(), 2),
            "tie_points": self.tie_points,
            "pointing_correction_px": round(self.pointing_px, 2),
            "row_error_px": round(self.row_error_px, 3),
        }


def survey(pair: StereoPair) -> Survey:
    frame, whole = pair.frame()
    sites = scattered(whole.tiles(_SITE_PX))
    shifts, heights, residuals = [], [], []
    for site in sites[:_MOST_SITES]:
        pixels = transform(np.linalg.inv(frame.left), site.lattice(5))
        rectification = pair.rectify(pixels, pair.heights_m)
        box = Box.around(transform(rectification.left, pixels))
        range_px = (
            rectification.disparity_at(pair.heights_m[0]),
            rectification.disparity_at(pair.heights_m[1]),
        )
        ties = pair.seen_through(rectification).ties(box, range_px, LARGEST_POINTING_ERROR_PX, _ATTEMPTS)
        if len(ties) < ENOUGH_TIES:
            continue
        # Over the whole range of heights the affine model is rough, so measure against the cameras.
        heights_m = rectification.height_at(ties.disparity)
        ground = pair.cameras[0].localise(
            transform(np.linalg.inv(rectification.left), ties.points), heights_m
        )
        expected_rows = transform(rectification.right, pair.cameras[1].project(ground))[:, 1]
        offsets = ties.points[:, 1] + ties.row_offset - expected_rows
        shifts.append(rectification.pointing_shift(float(np.median(offsets))))
        residuals += list(np.abs(offsets - np.median(offsets)))
        heights += list(heights_m)
        if len(shifts) == _ENOUGH_SITES:
            break
    if not shifts:
        raise InputError(
            f"{pair.names} have too few tie points: under {ENOUGH_TIES} patches match. They may not "
            "overlap, may show only cloud or water, or their RPCs may be over 50 px apart. "
            "Give clear views of one place."
        )
    shift = np.median(shifts, 0)
    terrain_m = min(heights) - _UNSEEN_RELIEF_M, max(heights) + _UNSEEN_RELIEF_M
    corrected = replace(pair, cameras=(pair.cameras[0], pair.cameras[1].shifted(shift)), heights_m=terrain_m)
    search_m = terrain_m if len(sites) == 1 else pair.heights_m
    return Survey(
        corrected, search_m, len(heights), float(np.linalg.norm(shift)), float(np.median(residuals))
    )
