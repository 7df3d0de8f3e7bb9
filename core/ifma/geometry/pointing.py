"""One correction for each camera, so that all pairs agree on their rows and on their heights."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ifma.geometry.rpc import Rpc
from ifma.geometry.viewing import local_metres

# A correction is a shift in pixels and its drift over this distance, east and north.
_DRIFT_M = 10_000
_TERMS = 6
# What each kind of evidence counts for. A pixel of disagreement outweighs any prior.
_SHIFT_PRIOR, _DRIFT_PRIOR, _FIXED = 0.002, 0.004, 1e3
_ROUNDS, _USUAL_ERROR_PX = 40, 4


@dataclass(frozen=True)
class Sighting:
    """Around `ground`, the second of `views` shows things `offset_px` across its epipolar lines."""

    views: tuple[int, int]
    ground: np.ndarray
    offset_px: np.ndarray


@dataclass(frozen=True)
class Levelling:
    """At `ground`, how high each pair's surface lay among the others, with `corrections` applied."""

    ground: np.ndarray
    offsets_m: dict[tuple[int, int], float]
    corrections: np.ndarray


class Pointing:
    """Corrections are `views x 3 x 2`. With two views the first camera stays; else most stay nearly put."""

    def __init__(self, cameras: Sequence[Rpc], sightings: Sequence[Sighting], may_drift: bool = True) -> None:
        self._cameras, self._sightings = cameras, sightings
        first = sightings[0].ground
        self._metres_per_degree = np.diag(local_metres(first + np.eye(3), first))[:2]
        middle_m = np.mean([local_metres(sighting.ground, first)[:2] for sighting in sightings], 0)
        self._centre = first + np.append(middle_m / self._metres_per_degree, 0)
        self._priors = np.tile(
            [_SHIFT_PRIOR, *[_DRIFT_PRIOR if may_drift else _FIXED] * 2], (len(cameras), 1)
        )
        if len(cameras) == 2:
            self._priors[sightings[0].views[0]] = _FIXED

    def solve(self, levellings: Sequence[Levelling] = ()) -> np.ndarray:
        """By least absolute deviations, so that one false site or one far-off camera moves no other."""
        size, rows, targets = len(self._cameras) * _TERMS, [], []
        for sighting in self._sightings:
            across, row, _, _ = self._effects(sighting.views, sighting.ground)
            rows.append(np.pad(row, (0, len(levellings))))
            targets.append(across @ sighting.offset_px)
        for site, levelling in enumerate(levellings):
            for views, offset_m in levelling.offsets_m.items():
                _, _, rise, px_per_m = self._effects(views, levelling.ground)
                rows.append(px_per_m * np.append(rise, -np.eye(len(levellings))[site]))
                targets.append(px_per_m * (rise @ levelling.corrections.ravel() - offset_m))
        design, observed = np.array(rows), np.array(targets)
        weights, priors = np.ones(len(rows)), self._priors
        for done in range(_ROUNDS):
            penalty = np.diag(np.pad(priors.repeat(2), (0, len(levellings)), constant_values=1e-9))
            solution = np.linalg.solve(design.T * weights @ design + penalty, design.T * weights @ observed)
            corrections = solution[:size].reshape(-1, 3, 2)
            weights = 1 / np.hypot(design @ solution - observed, 0.1)
            # Once it is clear which cameras are far off, they lose their say in where the others lie.
            sizes_px = np.hypot(np.linalg.norm(corrections, axis=2), 1)
            priors = self._priors / sizes_px / (1 + (done > _ROUNDS // 2) * sizes_px / _USUAL_ERROR_PX)
        return corrections

    def corrected(self, corrections: np.ndarray) -> list[Rpc]:
        return [
            camera.shifted(
                self._terms_at(camera.ground_offset) @ own,
                (camera.ground_scale[:2] * self._metres_per_degree / _DRIFT_M)[:, None] * own[1:],
            )
            for camera, own in zip(self._cameras, corrections, strict=True)
        ]

    def _terms_at(self, ground: np.ndarray) -> np.ndarray:
        degrees = (ground[:2] - self._centre[:2] + 180) % 360 - 180
        return np.append(1, degrees * self._metres_per_degree / _DRIFT_M)

    def _effects(
        self, views: tuple[int, int], ground: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """The direction across the epipolar lines; what each correction adds to the offset that it explains
        and to the height; and the disparity of one metre."""
        steps = ground + np.diag(np.append(1 / self._metres_per_degree, 1))
        left, right = (
            (self._cameras[view].project(steps) - self._cameras[view].project(ground)).T for view in views
        )
        ray = np.cross(*left)
        parallax = right @ ray / ray[2]
        along = parallax / np.linalg.norm(parallax)
        across = np.array([-along[1], along[0]])
        # The point moves so that the left pixel, and the right one along its line, stay where they were.
        moves = -np.linalg.solve(
            np.vstack([left, along @ right]), [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, *along]]
        )
        effects = np.zeros((2, len(self._cameras), 3, 2))
        for effect, by_shift in zip(
            effects, (across @ right @ moves + [0, 0, *across], moves[2]), strict=True
        ):
            effect[list(views)] = self._terms_at(ground)[:, None] * by_shift.reshape(2, 1, 2)
        return across, effects[0].ravel(), effects[1].ravel(), float(np.linalg.norm(parallax))
