"""Height change between two DSMs, and how large it must be at each cell to be more than their errors."""

from __future__ import annotations

from dataclasses import dataclass
from statistics import NormalDist

import cv2
import numpy as np

from ifma.errors import InputError
from ifma.evaluation.comparison import choose_sites
from ifma.evaluation.datums import DatumChange
from ifma.evaluation.spread import NMAD_PER_MAD
from ifma.finishing.correction import Correction
from ifma.finishing.dsm import Dsm
from ifma.finishing.stable_ground import StableGround
from ifma.geometry.box import Box
from ifma.geometry.placement import Placement, over_cells
from ifma.geometry.relief import kinks, local_extremes
from ifma.io.heights import wall_m
from ifma.io.placed import cells_under
from ifma.io.resampling import Resampled

_SITES, _SITE_PX = 16, 256
_LEAST_NOISE_M = 0.03
# Matchers move walls by up to this much.
_WALL_SLIP_M = 1.5
_SMALLEST_CHANGE_M = 1.5
_UNCERTAINTY_BINS, _STABLE_SIGMAS = 8, 8
# Rubble and felled woods are rough too, so roughness may excuse only this many times the usual noise.
_MOST_NOISE_BY_ROUGHNESS = 4


@dataclass(frozen=True)
class ChangeTile:
    """NaN wherever either date has no measured height. `detected` is 0 where there is no sure change."""

    box: Box
    change_m: np.ndarray
    error_m: np.ndarray
    threshold_m: np.ndarray
    detected_m: np.ndarray


@dataclass(frozen=True)
class _Cells:
    change_m: np.ndarray
    # The two uncertainty layers together, or else the roughness; and what misplaced slopes and walls may add.
    expected_m: np.ndarray
    slack_m: np.ndarray


class Change:
    """The later heights less the earlier, on `grid`: the cells of the earlier, or of a coarser later."""

    def __init__(
        self,
        before: Dsm,
        after: Dsm,
        correction: Correction,
        stable: StableGround,
        geoid: object,
        confidence: float,
        least_m: float,
    ) -> None:
        self._dsms, self._correction, self._least_m = (before, after), correction, least_m
        placements = before.heights.placement, correction.moved
        own, other = placements[::-1] if placements[1].cell_m > 1.5 * placements[0].cell_m else placements
        box = cells_under(own, other, after.heights.path) & own.box
        if not box.area:
            raise InputError(
                f"{before.heights.path} and {after.heights.path} do not overlap. Give two DSMs of one place."
            )
        # Two DSMs on one grid give a change on that very grid.
        self.grid: Placement = own if box.area > 0.5 * own.box.area else own.cropped(box)
        self.has_uncertainty = any("uncertainty" in dsm.layers for dsm in self._dsms)
        self._mappings = [self.grid.to(placement) for placement in placements]
        self.datum_change = DatumChange(after.heights, before.heights, self.grid, self.grid.box, geoid)
        self._wall_px = 2 * max(round(_WALL_SLIP_M / self.grid.cell_m), 1) + 1
        self._smallest_px = 2 * round(_SMALLEST_CHANGE_M / self.grid.cell_m / 2 - 0.25) + 1
        self.sigmas = NormalDist().inv_cdf(0.5 + confidence / 200)
        self._calibrate(stable, confidence)

    def tile(self, box: Box) -> ChangeTile:
        around = box.grown(self._smallest_px + self._wall_px)
        cells = self._cells(around)
        error_m = self._error_m(cells)
        strict_m, lenient_m = (
            np.maximum(np.float32(self.sigmas * self._tail) * own, np.float32(self._least_m))
            for own in (error_m, self._noise_m(cells))
        )
        smallest, rim = (np.ones((side, side), np.uint8) for side in (self._smallest_px, self._wall_px + 2))
        sure = np.zeros(around.shape, bool)
        for signed in (cells.change_m, -cells.change_m):
            # Specks go. Beside a sure change, a wall is no excuse for more of it.
            cores = cv2.morphologyEx((signed > strict_m).view(np.uint8), cv2.MORPH_OPEN, smallest)
            sure |= (cv2.dilate(cores, rim) > 0) & (signed > lenient_m)
        layers = (
            cells.change_m,
            error_m,
            np.where(sure, lenient_m, strict_m),
            cells.change_m * sure + np.float32(0),
        )
        return ChangeTile(box, *(layer[box.within(around)] for layer in layers))

    def error_of_mean(self, cells: np.ndarray) -> np.ndarray:
        """Over areas of so many cells, as a share of the error of one."""
        return np.exp(np.interp(np.log(np.maximum(cells, 1)), *np.log(self._averaging)))

    def _cells(self, box: Box) -> _Cells:
        around = box.grown(self._wall_px // 2 + 2)
        inner, surfaces, expected = box.within(around), [], np.zeros(box.shape, np.float32)
        is_filled = np.zeros(box.shape, bool)
        for dsm, mapping in zip(self._dsms, self._mappings, strict=True):
            surfaces.append(dsm.heights.seen_through(mapping, around))
            if filled := dsm.layers.get("filled"):
                # In a mean of many cells, a few filled ones do no harm.
                is_averaged = self.grid.cell_m > 1.5 * dsm.heights.placement.cell_m
                is_filled |= Resampled(filled, mapping, np.inf).read(box) > (0.25 if is_averaged else 0.01)
            if uncertainty := dsm.layers.get("uncertainty"):
                expected += np.nan_to_num(Resampled(uncertainty, mapping, np.inf).read(box)) ** 2
            elif not self.has_uncertainty:
                expected += self._roughness_m(surfaces[-1])[inner] ** 2
        (rise_m,) = over_cells(lambda own: self._correction.rise_m(self._mappings[1](own)), box, np.float32)
        change_m = surfaces[1][inner] - surfaces[0][inner] + rise_m + self.datum_change.over(box)
        change_m[is_filled] = np.nan
        # What only one date has, such as the wall of a razed house, is no excuse.
        near, far = (np.fmin(*(_span(own, side)[inner] for own in surfaces)) for side in (3, self._wall_px))
        walls = far - near * (self._wall_px // 2)
        slack_m = np.where((near > wall_m(self.grid.cell_m)) | (walls > wall_m(0)), far / 2, near / 8)
        return _Cells(change_m, np.sqrt(expected), slack_m)

    def _roughness_m(self, heights: np.ndarray) -> np.ndarray:
        """Matchers err where their surface is rough or has holes. The height of a wall does not count."""
        bumps = np.fmin(kinks(heights), np.float32(wall_m(self.grid.cell_m) / 4))
        return cv2.blur(bumps, (self._wall_px + 2,) * 2)

    def _noise_m(self, cells: _Cells) -> np.ndarray:
        levels, noises = self._noise
        within = np.interp(cells.expected_m, levels, noises).astype(np.float32)
        if not (self.has_uncertainty and levels[-1]):
            return within
        return within * np.maximum(cells.expected_m / np.float32(levels[-1]), 1)

    def _error_m(self, cells: _Cells) -> np.ndarray:
        return np.sqrt(self._noise_m(cells) ** 2 + cells.slack_m**2) + 0 * cells.change_m

    def _calibrate(self, stable: StableGround, confidence: float) -> None:
        """The uncertainty layers say where errors are large, and stable ground says how large."""
        readers = [
            lambda box, dsm=dsm, mapping=mapping: np.where(
                stable.allows(self.grid, box), dsm.measured.seen_through(mapping, box), np.nan
            )
            for dsm, mapping in zip(self._dsms, self._mappings, strict=True)
        ]
        images = [dsm.heights.image for dsm in self._dsms]
        sites = choose_sites(self.grid.box, images[0], images[1], readers, _SITE_PX, _SITES)
        samples = [self._cells(site) for site in sites]
        for site, cells in zip(sites, samples, strict=True):
            cells.change_m[~stable.allows(self.grid, site)] = np.nan
        change, expected, slack = (
            np.concatenate([getattr(own, name)[np.isfinite(own.change_m)] for own in samples])
            for name in ("change_m", "expected_m", "slack_m")
        )
        if not len(change):
            raise InputError(
                f"{images[0].path} and {images[1].path} share no measured cell. Give two DSMs of one place."
            )
        even = slack <= np.percentile(slack, 70)
        change, expected = change[even], expected[even]
        self.noise_m = _stable_spread_m(change)
        # Changed ground would pass for noise in the bins that it fills.
        order = np.argsort(expected)
        bins = np.array_split(order, _UNCERTAINTY_BINS if expected.any() and len(order) > 1000 else 1)
        levels = np.array([np.median(expected[own]) for own in bins])
        noises = np.array([_stable_spread_m(change[own]) for own in bins])
        typical = float(np.median(noises / np.maximum(levels, 1e-6)))
        most_m = np.inf if self.has_uncertainty else _MOST_NOISE_BY_ROUGHNESS * self.noise_m
        noises = np.minimum(noises, (2 * typical * levels).clip(self.noise_m, most_m))
        self._noise = levels, np.maximum.accumulate(noises)
        scores = [own.change_m / self._error_m(own) for own in samples]
        self._averaging = _averaging(scores)
        misses = np.abs(np.concatenate([own[np.abs(own) < _STABLE_SIGMAS] for own in scores]))
        # Stereo errors have longer tails than a normal law's, above all when no layer tells where they are.
        tail = np.percentile(misses, confidence) / self.sigmas if len(misses) else 1
        self._tail = float(np.clip(tail, 1, 2 if self.has_uncertainty else 3))


def _span(heights: np.ndarray, side: int) -> np.ndarray:
    low, high = local_extremes(heights, side)
    return high - low


def _stable_spread_m(change_m: np.ndarray) -> float:
    """The NMAD of the part that has not changed, even if that is the smaller, or the two are not aligned."""
    sample, spreads = change_m[:: len(change_m) // 100_000 + 1], []
    for misses in (np.abs(sample), np.abs(sample - np.median(sample))):
        spread_m = 3 * float(np.percentile(misses, 25))
        for _ in range(4):
            spread_m = NMAD_PER_MAD * float(np.median(misses[misses <= 4 * spread_m]))
        spreads.append(spread_m)
    return max(min(spreads), _LEAST_NOISE_M)


def _averaging(scores: list[np.ndarray]) -> np.ndarray:
    """Numbers of cells, and the spread of the mean score over squares of so many. Errors go together."""
    found = [(1, 1.0)]
    for side in (4, 8, 16, 32, 64):
        means = []
        for own in scores:
            rows, columns = own.shape[0] // side, own.shape[1] // side
            squares = own[: rows * side, : columns * side].reshape(rows, side, columns, side)
            is_stable = np.abs(squares) < _STABLE_SIGMAS
            counts = is_stable.sum((1, 3))
            means.append(
                (np.where(is_stable, squares, 0).sum((1, 3)) / np.maximum(counts, 1))[counts > side**2 / 2]
            )
        if len(sizes := np.abs(np.concatenate(means))) >= 8:
            found.append((side**2, float(np.clip(np.percentile(sizes, 90) / 1.645, 1e-3, 2))))
    return np.transpose(found)
