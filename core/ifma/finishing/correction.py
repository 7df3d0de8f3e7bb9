"""What moves a DSM into place, and how well it then fits."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.point_registration import FoundShift
from ifma.evaluation.spread import Spread
from ifma.finishing.planes import Plane
from ifma.geometry.box import translation
from ifma.geometry.placement import Placement

# In standard deviations of the stable ground's spread. Full cover puts a corner at 2.4.
_FURTHEST_EXTRAPOLATION = 7
_LEAST_TILT_M = 0.03
_SURE_CHI_SQUARE, _FEWEST_FOR_TILT = 100, 15


@dataclass(frozen=True)
class Correction:
    """`grid` is the DSM's before it moves.

    `up_m` is added at its centre, and `tilt` for a metre east or north.
    """

    grid: Placement
    shift: FoundShift
    up_m: float = 0.0
    tilt: np.ndarray | None = None

    @property
    def moved(self) -> Placement:
        return replace(self.grid, matrix=self.grid.matrix @ translation(*-self.shift.cells))

    def rise_m(self, cells: np.ndarray) -> np.ndarray:
        tilt = np.zeros(2) if self.tilt is None else self.tilt
        return self.up_m + from_centre_m(self.grid, cells) @ tilt

    @property
    def figures(self) -> dict:
        east_m, north_m = (0 - self.shift.cells @ self.grid.cell_vectors_m).tolist()
        tilt = [0.0, 0.0] if self.tilt is None else (1000 * self.tilt).tolist()
        return {
            "east_m": east_m,
            "north_m": north_m,
            "up_m": self.up_m,
            "tilt_east_m_per_km": tilt[0],
            "tilt_north_m_per_km": tilt[1],
            "tilted": self.tilt is not None,
            "shift_found": self.shift.fixed > 0,
            "fixed_directions": self.shift.fixed,
            "shift_error_m": self.shift.error_m,
        }

    def sentences(self, name: str) -> list[str]:
        figures = self.figures
        sideways = "{east_m:+.2f} m east, {north_m:+.2f} m north and ".format(**figures) * (
            self.shift.fixed > 0
        )
        tilted = (
            ", and tilted by {tilt_east_m_per_km:+.2f} m per km east and {tilt_north_m_per_km:+.2f} north"
        )
        return [
            f"{name} was moved {sideways}{self.up_m:+.2f} m up{tilted.format(**figures) * figures['tilted']}."
        ]


@dataclass(frozen=True)
class Fit:
    """`before` and `after` are the DSM less the reference, at samples. `stable` marks which the fit used.

    `warp_m` is how far apart whole parts of that ground still lie, if that is more than their noise explains.
    """

    correction: Correction
    before: np.ndarray
    after: np.ndarray
    stable: np.ndarray
    up_error_m: float
    warp_m: float | None = None

    @property
    def figures(self) -> dict:
        return {
            "correction": self.correction.figures | {"up_error_m": self.up_error_m},
            "residuals": {"before": _residual_figures(self.before), "after": _residual_figures(self.after)},
            "stable": round(100 * float(self.stable.mean()), 2),
        }

    def sentences(self, name: str, counted: str) -> list[str]:
        figures, told = self.figures, "median {median:+.2f} m, NMAD {nmad:.2f} m, RMSE {rmse:.2f} m".format
        states = [f"{when}: {told(**own)}" for when, own in figures["residuals"].items() if own["count"]]
        return [
            *self.correction.sentences(name),
            f"Residuals {'; '.join(states)}.",
            f"{figures['stable']:.0f}% of the {len(self.stable):,} {counted} were taken as stable.",
        ]

    @property
    def doubts(self) -> list[str]:
        unfixed = {
            0: "The ground is too flat, or the reference too coarse or sparse, to fix a horizontal shift. "
            "Only the heights were corrected.",
            1: "The relief fixes the horizontal shift in one direction only, so none was applied across it.",
        }.get(self.correction.shift.fixed)
        warped = self.warp_m and (
            f"Whole parts of the ground taken as stable still lie {self.warp_m:.2g} m apart, so the height "
            "offset may be wrong by as much. One surface is warped, or much of the ground has moved: mark "
            "what has not with --stable."
        )
        return [doubt for doubt in (unfixed, warped) if doubt]


def from_centre_m(grid: Placement, cells: np.ndarray) -> np.ndarray:
    return (cells - grid.box.centre) @ grid.cell_vectors_m


def is_real_tilt(plane: Plane, places_m: np.ndarray, grid: Placement, least_m: float) -> bool:
    """Whether it is sure, raises the stable ground by more than `least_m`, and holds over the whole DSM."""
    stable, tilt = places_m[plane.weights > 0], plane.coefficients[1:3]
    if len(stable) < _FEWEST_FOR_TILT or _extrapolation(stable, grid) > _FURTHEST_EXTRAPOLATION:
        return False
    is_sure = tilt @ np.linalg.solve(plane.covariance[1:3, 1:3] + 1e-18 * np.eye(2), tilt) > _SURE_CHI_SQUARE
    return bool(is_sure and (stable @ tilt).std() > max(least_m, _LEAST_TILT_M))


def check_tilt_is_fixed(places_m: np.ndarray, grid: Placement, reference: object) -> None:
    if len(places_m) < 3 or _extrapolation(places_m, grid) > 10 * _FURTHEST_EXTRAPOLATION:
        raise InputError(
            f"{reference} has heights only along a line or in a small part of the DSM, which cannot fix a "
            "tilt. Leave out --tilt."
        )


def _extrapolation(places_m: np.ndarray, grid: Placement) -> float:
    corners = from_centre_m(grid, grid.box.corners) - places_m.mean(0)
    spread = np.cov(places_m.T) + 1e-6 * np.eye(2)
    return float(np.sqrt((corners * np.linalg.solve(spread, corners.T).T).sum(1).max()))


def _residual_figures(residuals: np.ndarray) -> dict:
    known = residuals[np.isfinite(residuals)].astype(float)
    spread = Spread(0, 0) if not len(known) else Spread(len(known), float(np.median(known)))
    spread.add(known)
    means = (
        {"mae": float(np.abs(known).mean()), "rmse": float(np.sqrt((known**2).mean()))}
        if len(known)
        else {"mae": None, "rmse": None}
    )
    return {"count": len(known), **spread.figures(), **means}
