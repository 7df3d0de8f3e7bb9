"""The correction that lays a DSM on a reference surface.

A search over whole cells comes first. Newton steps then refine the shift, with the offset and any tilt, on
the ground whose heights agree.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ifma.errors import InputError
from ifma.evaluation.datums import check_units
from ifma.evaluation.point_registration import NO_SHIFT, PRECISE_M, FoundShift, sure_part
from ifma.evaluation.references import HeightRaster
from ifma.evaluation.registration import ShiftSearch
from ifma.finishing.correction import Correction, Fit, check_tilt_is_fixed, from_centre_m, is_real_tilt
from ifma.finishing.patches import COARSE_M, Patch, Patches
from ifma.finishing.planes import Differences, Plane, fit_plane, scatter_by_group, warp_m
from ifma.io.heights import is_in_feet
from ifma.progress import Progress

_SEARCHED_PATCHES, _SAMPLES, _FEWEST_SAMPLES, _GROUPS_A_SIDE = 12, 120_000, 9, 7
# By how many cells a slope may be out of place and still count: loosely at first.
_SLIPS = (1.5, 0.7, *[0.3] * 10)
_SETTLED_CELLS = 0.003
# A direction has relief when the two surfaces' slopes along it correlate this well.
_LEAST_LIKENESS = 0.25
_CLEAR_RELIEF_M = 1.5


@dataclass(frozen=True)
class _Samples:
    """Of the smoothed surfaces. The first axis of `heights` and `slopes` is the DSM, then the reference."""

    cells: np.ndarray
    heights: np.ndarray
    slopes: np.ndarray
    clutter: np.ndarray

    @property
    def groups(self) -> np.ndarray:
        """Each sample's square of the scene."""
        sides = np.maximum((np.ptp(self.cells, axis=0) + 1) / _GROUPS_A_SIDE, 3)
        return ((self.cells - self.cells.min(0)) // sides).astype(int) @ (1, _GROUPS_A_SIDE + 1)


@dataclass(frozen=True)
class _State:
    """`directions` are rows, in cells. Their `errors` are infinite where there is no relief."""

    shift: np.ndarray
    samples: _Samples
    plane: Plane
    directions: np.ndarray
    errors: np.ndarray


class SurfaceFit:
    """`tilt` is None to fit one only where it is clearly there."""

    def __init__(
        self, patches: Patches, dsm: HeightRaster, reference: HeightRaster, progress: Progress
    ) -> None:
        self._patches, self._dsm, self._reference, self._progress = patches, dsm, reference, progress
        cells = sum(int(np.isfinite(patch.reference).sum()) for patch in patches.all)
        self._stride = max(round((cells / _SAMPLES) ** 0.5), 1)
        # The DSM's metres for a step along each axis of the patches' grid.
        steps = patches.to_dsm(patches.grid.box.centre + np.array([[0, 0], [1, 0], [0, 1]]))
        self._to_metres = (steps[1:] - steps[0]) @ dsm.placement.cell_vectors_m
        self.notes: list[str] = []

    def fit(self, tilt: bool | None, reach_m: float) -> Fit:
        grid = self._dsm.placement
        state = self._refined(self._searched(), tilt is not False, _SLIPS)
        places_m = self._places_m(state.samples, state.shift)
        if tilt:
            check_tilt_is_fixed(places_m, grid, self._reference.path)
        elif tilt is None:
            # A global DEM has waves of its own, as high as its noise.
            least_m = state.plane.noise_m * (3 if self._patches.grid.cell_m >= COARSE_M else 0.5)
            if not (tilt := is_real_tilt(state.plane, places_m, grid, least_m)):
                state = self._refined(state.shift, False, _SLIPS[2:])
        if np.abs(state.shift).max() >= self._patches.reach - 1 and self._patches.grid.cell_m < COARSE_M:
            raise self._unlike(reach_m)
        found = self._sure_shift(state)
        is_rough = self._patches.grid.cell_m >= COARSE_M and (found.error_m or 0) > PRECISE_M
        if is_rough and not self._fits_better(state.shift):
            found = NO_SHIFT
        if not found.fixed:
            self._check_alike(state, reach_m)
        shift = found.cells @ grid.cell_vectors_m @ np.linalg.inv(self._to_metres)
        samples, plane = state.samples, state.plane
        if found.fixed < 2:
            samples = self._sample(shift)
            plane = self._plane(samples, shift, bool(tilt), _SLIPS[-1])[0]
        correction = Correction(
            grid, found, -float(plane.coefficients[0]), -plane.coefficients[1:3] if tilt else None
        )
        return replace(self._judged(correction, shift, plane), warp_m=warp_m(plane, samples.groups))

    def _searched(self) -> np.ndarray:
        pairs = [
            (
                patch.reference,
                np.ascontiguousarray(patch.dsm[(slice(patch.fineness // 2, None, patch.fineness),) * 2]),
            )
            for patch in self._patches.all[:_SEARCHED_PATCHES]
        ]
        search = ShiftSearch(pairs, self._patches.reach, self._progress.threads)
        ratio, crs = search.relief_ratio(), self._reference.placement.crs
        self.notes += check_units(self._reference, self._dsm, ratio)
        if is_in_feet(crs) and not (self._reference.metres_per_unit or ratio):
            raise InputError(
                f"{self._reference.path} has a CRS in feet, and heights of no stated unit. Give "
                "--reference-unit."
            )
        self._progress.report(0.1, "Fitting")
        found = search.best_shift()
        return np.zeros(2) if found is None else found

    def _refined(self, shift: np.ndarray, tilted: bool, slips: tuple[float, ...]) -> _State:
        gain, last, reach = 1.0, np.zeros(2), self._patches.reach
        for slip in slips:
            samples = self._sample(shift)
            plane, differences = self._plane(samples, shift, tilted, slip)
            step, directions, errors = _newton_step(samples.slopes, plane, differences)
            state = _State(shift, samples, plane, directions, np.hypot(errors, directions @ step))
            if (
                slip == slips[-1]
                and (np.abs(directions @ step) < np.maximum(errors / 8, _SETTLED_CELLS)).all()
            ):
                break
            # Walls are steeper than their samples say, which makes whole steps overshoot.
            gain, last = gain / 2 if step @ last < -0.5 * (last @ last) else min(1.3 * gain, 1), step
            shift = (shift + (gain * step).clip(-reach / 4, reach / 4)).clip(1 - reach, reach - 1)
        return state

    def _sample(self, shift: np.ndarray) -> _Samples:
        parts = [_sample_patch(patch, shift, self._stride) for patch in self._patches.all]
        cells, heights, slopes, clutter = (np.concatenate(own, -1) for own in zip(*parts, strict=True))
        if len(clutter) < _FEWEST_SAMPLES:
            raise InputError(
                f"{self._dsm.path} and {self._reference.path} share too few cells of stable ground to fit "
                "on. Give a finer or a larger reference, and check any masks."
            )
        return _Samples(cells.T, heights, slopes.transpose(0, 2, 1), clutter)

    def _places_m(self, samples: _Samples, shift: np.ndarray) -> np.ndarray:
        return self._on_dsm_m(samples.cells + shift)

    def _on_dsm_m(self, cells: np.ndarray) -> np.ndarray:
        centre = self._patches.grid.box.centre
        return (
            from_centre_m(self._dsm.placement, self._patches.to_dsm(centre[None]))
            + (cells - centre) @ self._to_metres
        )

    def _plane(
        self, samples: _Samples, shift: np.ndarray, tilted: bool, slip: float
    ) -> tuple[Plane, Differences]:
        terms = [np.ones(len(samples.cells)), *(self._places_m(samples, shift).T if tilted else ())]
        # A wall that only one surface has is a change, not a misplacement.
        slack_m = slip * np.linalg.norm(samples.slopes, axis=2).min(0)
        values = samples.heights[0] - samples.heights[1]
        differences = Differences(values, np.column_stack(terms), samples.groups, slack_m, 0.02)
        if self._patches.is_coarse:
            # A DEM may lack any part of the buildings and trees, so the offset is that of open ground.
            cluttered = replace(differences, terms=np.column_stack([*terms, samples.clutter]))
            plane = fit_plane(cluttered)
            if plane.coefficients[-1] > 3 * plane.error_m(-1):
                differences = replace(
                    differences, values_m=values - min(plane.coefficients[-1], 1) * samples.clutter
                )
        return fit_plane(differences), differences

    def _sure_shift(self, state: _State) -> FoundShift:
        has_relief = np.isfinite(state.errors)
        if not has_relief.any():
            return NO_SHIFT
        along_m = state.directions @ self._to_metres
        lengths_m = np.linalg.norm(along_m, axis=1)
        first = along_m[has_relief.argmax()] / lengths_m[has_relief.argmax()]
        errors_m = np.roll(state.errors * lengths_m, -has_relief.argmax())
        directions = np.array([first, (-first[1], first[0])])
        return sure_part(state.shift @ self._to_metres, directions, errors_m, self._dsm.placement)

    def _fits_better(self, shift: np.ndarray) -> bool:
        """Over a small scene, a DEM's own blunders can pull a fit far away without making it better."""
        spreads = []
        for own in (np.zeros(2), shift):
            misses = np.concatenate(
                [(patch.at(patch.dsm, own) - patch.reference).ravel() for patch in self._patches.all]
            )
            spreads.append(np.nanmedian(np.abs(misses - np.nanmedian(misses))))
        return bool(spreads[1] < (1 - min(3 / np.sqrt(np.isfinite(misses).sum()), 0.3)) * spreads[0])

    def _check_alike(self, state: _State, reach_m: float) -> None:
        """Flat ground fixes no shift. Relief that fixes none is another place's."""
        terms = np.column_stack([np.ones(len(state.samples.cells)), state.samples.cells])
        relief = (
            state.samples.heights.T - terms @ np.linalg.lstsq(terms, state.samples.heights.T, rcond=None)[0]
        )
        relief = relief.clip(*np.percentile(relief, (5, 95), axis=0))
        low_m, high_m = sorted(relief.std(0))
        have_relief = self._patches.grid.cell_m < COARSE_M and max(_CLEAR_RELIEF_M, high_m / 3) < low_m
        if have_relief and np.corrcoef(relief.T)[0, 1] < 0.5:
            raise self._unlike(reach_m)

    def _unlike(self, reach_m: float) -> InputError:
        return InputError(
            f"{self._dsm.path} and {self._reference.path} do not show the same relief at any shift up to "
            f"{reach_m:g} m. Check their CRSs, give a larger --max-shift, or mark the ground that has not "
            "changed with --stable."
        )

    def _judged(self, correction: Correction, shift: np.ndarray, plane: Plane) -> Fit:
        before, after = [], []
        thinned = (slice(None, None, self._stride),) * 2
        tilt = np.zeros(2) if correction.tilt is None else correction.tilt
        for patch in self._patches.all:
            rows, columns = np.indices(patch.box.shape)[(slice(None), *thinned)]
            cells = np.column_stack([columns.ravel() + patch.box.left, rows.ravel() + patch.box.top])
            rise_m = correction.up_m + self._on_dsm_m(cells + shift) @ tilt
            before.append((patch.at(patch.dsm, np.zeros(2)) - patch.reference)[thinned].ravel())
            after.append((patch.at(patch.dsm, shift) - patch.reference)[thinned].ravel() + rise_m)
        return Fit(
            correction,
            np.concatenate(before),
            np.concatenate(after),
            plane.weights > 0,
            plane.error_m(0),
        )


def _sample_patch(patch: Patch, shift: np.ndarray, stride: int) -> tuple[np.ndarray, ...]:
    """The fields of `_Samples`, each with the samples on its last axis."""
    moved = patch.at(patch.dsm, shift)
    clutter = np.zeros_like(moved) if patch.clutter is None else np.nan_to_num(patch.at(patch.clutter, shift))
    known = np.isfinite(moved + patch.reference)
    # Both lose the same cells. Smoothing beside a hole moves a cell, so its place is smoothed too.
    layers = moved, patch.reference, *np.indices(known.shape, np.float32)[::-1], clutter, 1
    weights = [cv2.GaussianBlur(np.where(known, layer, np.float32(0)), (7, 7), 1) for layer in layers]
    rows, columns = stride * np.array(np.nonzero(known[::stride, ::stride]))

    def smooth(down: int, along: int) -> np.ndarray:
        at = np.ravel_multi_index((rows + down, columns + along), known.shape, "clip")
        return np.array([own.ravel()[at] for own in weights[:-1]], float) / weights[-1].ravel()[at]

    across, down = smooth(0, 1) - smooth(0, -1), smooth(1, 0) - smooth(-1, 0)
    area = across[2] * down[3] - across[3] * down[2]
    kept, here = area > 0.3, smooth(0, 0)
    slopes = np.stack(
        [across[:2] * down[3] - down[:2] * across[3], down[:2] * across[2] - across[:2] * down[2]], 1
    )
    cells = here[2:4] + np.array([[patch.box.left], [patch.box.top]])
    return cells[:, kept], here[:2, kept], slopes[..., kept] / area[kept], here[4, kept]


def _newton_step(
    slopes: np.ndarray, plane: Plane, differences: Differences
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The step, and the directions and errors of a `_State`."""
    weighted = differences.terms * plane.weights[:, None]
    inverse = np.linalg.pinv(weighted.T @ differences.terms, hermitian=True)
    # Along an even slope, a shift is only another offset.
    first, second = (own - differences.terms @ (inverse @ (weighted.T @ own)) for own in slopes)
    # Noise has slopes too, but not the same ones in both surfaces.
    shared = (first * plane.weights[:, None]).T @ second
    strengths, vectors = np.linalg.eigh((shared + shared.T) / 2)
    powers = np.prod([plane.weights @ (own @ vectors) ** 2 for own in (first, second)], 0)
    chance = 3 / np.sqrt(np.count_nonzero(plane.weights) + 1)
    has_relief = strengths > np.maximum(
        min(_LEAST_LIKENESS + chance, 0.8) * np.sqrt(powers), 1e-6 * plane.weights.sum()
    )
    scores = ((first + second) / 2 @ vectors) * (plane.weights * plane.residuals_m)[:, None]
    strengths = np.where(has_relief, strengths, np.inf)
    errors = np.sqrt(scatter_by_group(scores, differences.groups).diagonal()) / strengths
    return vectors @ (-scores.sum(0) / strengths), vectors.T, np.where(has_relief, errors, np.inf)
