"""The horizontal shift at which a surface best passes through points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ifma.evaluation.references import HeightRaster
from ifma.geometry.box import Box, scattered
from ifma.geometry.placement import Placement

_MOST_POINTS, _FEWEST_POINTS = 300, 8
_COARSE_STEPS, _FINE_STEPS, _FINE_PER_COARSE = 64, 20, 10
_FIRST_NOISE_M, _LEAST_NOISE_M = 0.2, 0.03
# A shift is ruled out when it fits worse than the best by this many standard errors.
_RULED_OUT = 3
# A shift known this well is applied even when it is about 0.
PRECISE_M = 0.75


@dataclass(frozen=True)
class FoundShift:
    """The DSM shows its cell c's ground at c + `cells`. `fixed` counts the directions that relief fixes."""

    cells: np.ndarray
    fixed: int
    error_m: float | None


NO_SHIFT = FoundShift(np.zeros(2), 0, None)


def sure_part(
    shift_m: np.ndarray, directions: np.ndarray, errors_m: np.ndarray, dsm: Placement
) -> FoundShift:
    """The shift along those unit `directions` in which it is precise, or else clearly not 0."""
    along = directions @ shift_m
    is_sure = (errors_m <= max(dsm.cell_m / 2, PRECISE_M)) | (np.abs(along) > 3 * errors_m)
    is_sure |= errors_m < np.linalg.norm(along[is_sure]) / 3
    if not is_sure.any():
        return NO_SHIFT
    cells = along[is_sure] @ directions[is_sure] @ np.linalg.inv(dsm.cell_vectors_m)
    return FoundShift(cells, int(is_sure.sum()), float(errors_m[is_sure].max()))


class PointSearch:
    """Every shift is tried, so that those which fit about as well as the best show how sure it is."""

    def __init__(self, dsm: HeightRaster, cells: np.ndarray, heights_m: np.ndarray, reach_m: float) -> None:
        chosen = sorted(
            scattered(range(len(cells)))[:_MOST_POINTS], key=lambda index: tuple(cells[index, ::-1] // 256)
        )
        self._dsm = dsm
        self._cells = cells[chosen]
        self._heights_m = heights_m[chosen]
        self._reach_m = reach_m
        reach = reach_m / dsm.placement.cell_m
        self._step = max(reach / _COARSE_STEPS, 1)
        self._coarse = self._misses(np.zeros(2), self._step, int(np.ceil(reach / self._step)))

    def best_shift(self, tilted: bool = False) -> FoundShift:
        (shifts, misses), count = self._coarse, len(self._cells)
        if count < _FEWEST_POINTS + 2 * tilted or not len(shifts):
            return NO_SHIFT
        terms = np.column_stack([np.ones(count), self._cells - self._cells.mean(0)])
        plane = np.zeros(count, np.float32)
        for _ in range(3 * tilted):
            own = misses[_costs(misses - plane).mean(1).argmin()]
            sizes = np.abs(own - plane - np.nanmedian(own - plane))
            near = sizes <= np.nanpercentile(sizes, 80)
            plane = (terms @ np.linalg.lstsq(terms[near], own[near], rcond=None)[0]).astype(np.float32)
        start = shifts[_costs(misses - plane).mean(1).argmin()]
        fine_shifts, fine_misses = self._misses(start, self._step / _FINE_PER_COARSE, _FINE_STEPS)
        shifts, tried = np.vstack([shifts, fine_shifts]), np.vstack([misses, fine_misses]) - plane
        near = (
            tried[len(misses) + _costs(fine_misses - plane).mean(1).argmin()]
            if len(fine_misses)
            else tried[0]
        )
        costs = _costs(tried, max(2 * float(np.nanmedian(np.abs(near - np.nanmedian(near)))), _LEAST_NOISE_M))
        best = costs.mean(1).argmin()
        costs -= costs[best]
        is_plausible = costs.mean(1) <= _RULED_OUT * (costs.std(1) + 0.02) / np.sqrt(count)
        # Each stands for the ground that its step covers.
        areas = np.where(np.arange(len(shifts)) < len(misses), 1, _FINE_PER_COARSE**-2)[is_plausible]
        vectors = self._dsm.placement.cell_vectors_m
        # Between two walls many shifts fit alike, and their middle is the safest.
        likelihoods = areas * np.exp(-count * costs[is_plausible].mean(1))
        middle = likelihoods @ shifts[is_plausible] / likelihoods.sum()
        away_m = (shifts[is_plausible] - middle) @ vectors
        variances, directions = np.linalg.eigh((away_m.T * areas) @ away_m / areas.sum())
        errors_m = np.sqrt(variances.clip(0)) * 2 / _RULED_OUT
        errors_m[errors_m > self._reach_m / 16] = np.inf
        found = sure_part(middle @ vectors, directions.T, errors_m, self._dsm.placement)
        # One direction's part of a shift may put points on the wrong side of a wall.
        return found if is_plausible[np.abs(shifts - found.cells).sum(1).argmin()] else NO_SHIFT

    def _misses(self, centre: np.ndarray, step: float, count: int) -> tuple[np.ndarray, np.ndarray]:
        """`S x 2` shifts around `centre` that keep most points on the DSM, and its `S x N` misses."""
        steps = step * np.arange(-count, count + 1)
        around = [_heights_around(self._dsm, cell + centre, steps).ravel() for cell in self._cells]
        misses = np.column_stack(around) - self._heights_m.astype(np.float32)
        counts = np.isfinite(misses).sum(1)
        usable = counts >= max(0.7 * counts.max(), _FEWEST_POINTS)
        return (centre + np.dstack(np.meshgrid(steps, steps)).reshape(-1, 2))[usable], misses[usable]


def _heights_around(dsm: HeightRaster, centre: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Each nearest cell, carried along its slope. Interpolation would favour the shifts that it smooths."""
    box = Box.around(centre + steps[[0, -1], None]).grown(2)
    places = (centre - (box.left, box.top))[:, None] + steps
    (columns, rows), heights = np.floor(places + 0.5).astype(int), dsm.read(box)
    nearest = heights[rows][:, columns]
    carried = nearest.copy()
    for (down, along), way in (((0, 1), places[0] - columns), ((1, 0), (places[1] - rows)[:, None])):
        ahead, behind = (
            sign * (heights[rows + sign * down][:, columns + sign * along] - nearest) for sign in (1, -1)
        )
        # The gentler side, so that a wall is no slope.
        carried += np.where(ahead * behind > 0, np.where(abs(ahead) < abs(behind), ahead, behind), 0) * way
    return carried


def _costs(misses: np.ndarray, noise_m: float = _FIRST_NOISE_M) -> np.ndarray:
    """Of each point at each shift, once that shift's median is taken out."""
    known = np.isfinite(misses)
    middles = np.sort(misses)[np.arange(len(misses)), known.sum(1) // 2]
    costs = np.log1p(np.square((misses - middles[:, None]) / np.float32(noise_m)))
    # Points over holes count as typical ones, so that no shift gains by losing its worst.
    return np.where(known, costs, np.nanmean(costs[:: len(costs) // 500 + 1])) if len(costs) else costs
