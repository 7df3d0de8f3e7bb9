"""The correction that lays a DSM on control points."""

from __future__ import annotations

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.located_points import LocatedPoints, heights_at
from ifma.evaluation.point_registration import FoundShift, PointSearch
from ifma.evaluation.references import HeightRaster
from ifma.finishing.correction import Correction, Fit, check_tilt_is_fixed, from_centre_m, is_real_tilt
from ifma.finishing.planes import Differences, Plane, fit_plane

# A few points can agree far better by chance than any DSM does.
_LEAST_NOISE_M, _MANY_POINTS = 0.15, 30


def fit_to_points(
    dsm: HeightRaster, points: LocatedPoints, allowed: np.ndarray, tilt: bool | None, reach_m: float
) -> Fit:
    """Only `allowed` points are used. `tilt` is None to fit one only where it is clearly there."""
    grid, before = dsm.placement, heights_at(dsm, points.cells) - points.heights_m
    if np.isnan(before[allowed]).all():
        raise InputError(
            f"{dsm.path} has no height at any point of {points.path} on stable ground. Give points on its "
            "data."
        )

    search = PointSearch(dsm, points.cells[allowed], points.heights_m[allowed], reach_m)

    def solve(tilted: bool) -> tuple[FoundShift, np.ndarray, np.ndarray, Plane]:
        shift = search.best_shift(tilted)
        misses = heights_at(dsm, points.cells + shift.cells) - points.heights_m
        used = np.flatnonzero(allowed & np.isfinite(misses))
        terms = np.column_stack([np.ones(len(used)), from_centre_m(grid, points.cells[used] + shift.cells)])
        least_noise_m = 0.02 if len(used) > _MANY_POINTS else _LEAST_NOISE_M
        differences = Differences(
            misses[used], terms[:, : 1 + 2 * tilted], np.arange(len(used)), np.zeros(len(used)), least_noise_m
        )
        return shift, misses, used, fit_plane(differences)

    shift, misses, used, plane = solve(tilt is not False)
    places_m = from_centre_m(grid, points.cells[used])
    if tilt:
        check_tilt_is_fixed(places_m, grid, points.path)
    elif tilt is None and not (tilt := is_real_tilt(plane, places_m, grid, plane.noise_m)):
        shift, misses, used, plane = solve(False)
    correction = Correction(
        grid, shift, -float(plane.coefficients[0]), -plane.coefficients[1:] if tilt else None
    )
    stable = np.isin(np.arange(len(misses)), used[plane.weights > 0])
    after = misses + correction.rise_m(points.cells + shift.cells)
    return Fit(
        correction, before, after, stable, max(plane.error_m(0), plane.noise_m / int(stable.sum()) ** 0.5)
    )
