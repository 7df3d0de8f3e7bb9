"""Tie points over a pair: they measure its pointing and find the terrain's height without a DEM."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box, scattered, transform
from ifma.geometry.pointing import Pointing, Sighting
from ifma.geometry.rpc import Rpc
from ifma.geometry.viewing import shared_area
from ifma.matching.ties import ENOUGH_TIES
from ifma.pipeline.pair import LARGEST_POINTING_ERROR_PX, StereoPair, within
from ifma.progress import in_threads

_SITE_PX, _SMALLEST_SITE_PX = 1536, 768
_ENOUGH_SITES = 12
_ATTEMPTS = 160
# Ties miss valley floors and summits.
_UNSEEN_RELIEF_M = 60


@dataclass(frozen=True)
class Site:
    """`offset_px` is how far across the epipolar lines the right image shows what its camera expects."""

    ground: np.ndarray
    offset_px: np.ndarray
    heights_m: np.ndarray
    residuals_px: np.ndarray


@dataclass(frozen=True)
class Survey:
    """`search_m` is where a tile should look for its own terrain; `terrain_m` is where the ties lie."""

    pair: StereoPair
    search_m: tuple[float, float]
    terrain_m: tuple[float, float]
    sites: list[Site]
    is_large: bool

    @property
    def row_error_px(self) -> float:
        return float(np.median(np.concatenate([site.residuals_px for site in self.sites])))

    @property
    def figures(self) -> dict:
        offset_px = np.median([site.offset_px for site in self.sites], 0)
        return {
            "convergence_deg": round(self.pair.convergence_deg(), 2),
            "tie_points": sum(len(site.heights_m) for site in self.sites),
            "pointing_correction_px": round(float(np.linalg.norm(offset_px)), 2),
            "row_error_px": round(self.row_error_px, 3),
        }

    def terrain_near(self, pixels: np.ndarray) -> tuple[float, float]:
        """The heights of the ties at the two sites nearest to some left pixels."""
        distances = [
            np.linalg.norm(self.pair.cameras[0].project(site.ground) - pixels.mean(0)) for site in self.sites
        ]
        return _around(np.concatenate([self.sites[index].heights_m for index in np.argsort(distances)[:2]]))

    def sightings(self, views: tuple[int, int]) -> list[Sighting]:
        return [Sighting(views, site.ground, site.offset_px) for site in self.sites]

    def with_cameras(self, left: Rpc, right: Rpc) -> Survey:
        return replace(self, pair=replace(self.pair, cameras=(left, right)))


def survey(pair: StereoPair) -> Survey:
    """With the right camera shifted onto the left one's epipolar lines."""
    found = measure(pair)
    pointing = Pointing(pair.cameras, found.sightings((0, 1)), may_drift=False)
    return found.with_cameras(pair.cameras[0], pointing.corrected(pointing.solve())[1])


def measure(pair: StereoPair, threads: int = 1) -> Survey:
    """The cameras stay as they are. Raises InputError without ties."""
    frame, whole = pair.frame()
    if pair.area:  # A small area may be all water, or too small for ties.
        whole = whole.grown(max(_SMALLEST_SITE_PX - min(whole.shape), 0) // 2)
    places = [transform(np.linalg.inv(frame.left), box.lattice(5)) for box in whole.tiles(_SITE_PX)]
    places = [pixels for pixels in places if len(shared_area(pixels, pair.overlap)) and pair.wants(pixels)]
    sites = list[Site]()
    # Every place is tried if need be, since one island may be all the land there is.
    for site in in_threads(lambda pixels: _measure_site(pair, pixels), scattered(places), threads, ahead=1):
        sites += [site] if site else []
        if len(sites) == _ENOUGH_SITES:
            break
    if not sites:
        raise InputError(
            f"{pair.names} have too few tie points: under {ENOUGH_TIES} patches match. They may not overlap, "
            "may show only cloud or water, or their RPCs may be over 50 px apart. Give clear views of one "
            f"place{f', and check that {pair.terrain.path} is in metres' if pair.terrain else ''}."
        )
    terrain_m = _around(np.concatenate([site.heights_m for site in sites]))
    # Where no site was, there may be a summit.
    bounded = within(replace(pair, heights_m=terrain_m), pair.area) if len(sites) == len(places) else pair
    return Survey(
        bounded, terrain_m if len(places) == 1 else pair.heights_m, terrain_m, sites, len(places) > 1
    )


def _around(heights_m: np.ndarray) -> tuple[float, float]:
    return float(heights_m.min()) - _UNSEEN_RELIEF_M, float(heights_m.max()) + _UNSEEN_RELIEF_M


def _measure_site(pair: StereoPair, pixels: np.ndarray) -> Site | None:
    if pair.is_blank(pixels):
        return None
    search_m = pair.dem_range_under(pixels) or pair.heights_m
    rectification = pair.rectify(pixels, search_m)
    box = Box.around(transform(rectification.left, pixels))
    range_px = rectification.disparity_at(search_m[0]), rectification.disparity_at(search_m[1])
    ties = pair.seen_through(rectification).ties(box, range_px, LARGEST_POINTING_ERROR_PX, _ATTEMPTS)
    if len(ties) < ENOUGH_TIES:
        return None
    # Over the whole range of heights the affine model is rough, so measure against the cameras.
    heights_m = rectification.height_at(ties.disparity)
    seen = transform(np.linalg.inv(rectification.left), ties.points)
    expected_rows = transform(
        rectification.right, pair.cameras[1].project(pair.cameras[0].localise(seen, heights_m))
    )[:, 1]
    offsets = ties.points[:, 1] + ties.row_offset - expected_rows
    middle = pair.cameras[0].localise(seen.mean(0), float(np.median(heights_m)))
    offset_px = float(np.median(offsets))
    return Site(middle, rectification.pointing_shift(offset_px), heights_m, np.abs(offsets - offset_px))
