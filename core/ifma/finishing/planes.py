"""The offset or plane that most of some height differences share."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ifma.evaluation.spread import NMAD_PER_MAD

_TUKEY_LIMIT, _ITERATIONS = 4.685, 6
_GUESSES, _JUDGED, _MANY = 150, 3000, 100
# The share of the ground that must be stable.
_STABLE_SHARE = 0.25
_FEWEST_GROUPS, _LEAST_WARP_M = 9, 0.3


@dataclass(frozen=True)
class Differences:
    """`terms` are `N x K`, and start with ones. Errors within one of the `groups` may be alike.

    `slack_m` is how far each may be off for other reasons than noise.
    """

    values_m: np.ndarray
    terms: np.ndarray
    groups: np.ndarray
    slack_m: np.ndarray
    least_noise_m: float


@dataclass(frozen=True)
class Plane:
    """`weights` are 0 on ground that has changed."""

    coefficients: np.ndarray
    covariance: np.ndarray
    residuals_m: np.ndarray
    weights: np.ndarray
    noise_m: float

    def error_m(self, term: int) -> float:
        return float(abs(self.covariance[term, term]) ** 0.5)


def fit_plane(differences: Differences) -> Plane:
    """From the guess that fits a share of them best, by Tukey's biweight."""
    values, terms, slack = differences.values_m, differences.terms, differences.slack_m
    coefficients, noise_m = _best_guess(differences)
    even = slack <= np.median(slack)
    # Ground that has changed by every amount would widen the noise without end.
    most_noise_m = 1.2 * noise_m if len(values) > _MANY else np.inf
    for _ in range(_ITERATIONS):
        residuals = values - terms @ coefficients
        misses = np.abs(residuals[even])
        near = misses[misses <= 4 * noise_m]
        noise_m = max(
            NMAD_PER_MAD * float(np.median(near)) if len(near) else noise_m, differences.least_noise_m
        )
        noise_m = min(noise_m, most_noise_m)
        variance = noise_m**2 + slack**2
        weights = np.maximum(1 - residuals**2 / (_TUKEY_LIMIT**2 * variance), 0) ** 2 / variance
        weighted = terms * weights[:, None]
        inverse = np.linalg.pinv(weighted.T @ terms, hermitian=True)
        coefficients = inverse @ (weighted.T @ values)
    residuals = values - terms @ coefficients
    covariance = inverse @ scatter_by_group(weighted * residuals[:, None], differences.groups) @ inverse
    return Plane(coefficients, covariance, residuals, weights, noise_m)


def warp_m(plane: Plane, groups: np.ndarray) -> float | None:
    """The range of the groups' levels on stable ground; None if the spread within groups explains it.

    A smooth bowl over most of a scene passes for noise, but noise is as large within a group as between them.
    """
    counts = plane.weights > plane.weights.max() / 10  # Walls agree with any offset, and weigh little.
    residuals, groups = plane.residuals_m[counts], groups[counts]
    parts = [residuals[groups == group] for group in np.flatnonzero(np.bincount(groups) >= _MANY)]
    if len(parts) < _FEWEST_GROUPS:
        return None
    low, level, high = np.transpose([np.percentile(part, (5, 50, 95)) for part in parts])
    range_m = float(np.ptp(np.percentile(level, (5, 95))))
    return range_m if range_m > max(0.7 * np.median(high - low), _LEAST_WARP_M) else None


def scatter_by_group(scores: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The covariance of the sum of `N x K` scores, when only whole groups are independent."""
    sums = np.column_stack([np.bincount(groups, score) for score in scores.T])
    count = np.count_nonzero(sums.any(1))
    return sums.T @ sums * count / max(count - scores.shape[1] - 1, 0.1)


def _best_guess(differences: Differences) -> tuple[np.ndarray, float]:
    rng, (count, width) = np.random.default_rng(0), differences.terms.shape
    even = np.flatnonzero(differences.slack_m <= np.percentile(differences.slack_m, 70))
    judged = rng.choice(even, _JUDGED, replace=False) if len(even) > _JUDGED else even
    values, terms = differences.values_m[judged], differences.terms[judged]
    levels = np.percentile(values, np.arange(5, 100, 2.5))
    guesses = np.outer(levels, np.eye(width)[0])
    if width > 1:
        chosen = np.argsort(rng.random((_GUESSES, len(values))))[:, : width + (count > _MANY) * 2]
        guesses = np.vstack([guesses, (np.linalg.pinv(terms[chosen]) @ values[chosen][..., None])[..., 0]])
    # Among a few points, a minority agrees by chance.
    rank = (
        int(_STABLE_SHARE * len(values))
        if count > _MANY
        else min((len(values) + width) // 2, len(values) - 1)
    )
    misses = np.abs(values - guesses @ terms.T)
    tightest = np.partition(misses, rank)[:, rank]
    noise_m = max((3 if count > _MANY else 1.5) * float(tightest.min()), differences.least_noise_m)
    # Of two parts that each agree, the larger is the stable one.
    support = (np.maximum(1 - (misses / (1.5 * noise_m)) ** 2, 0) ** 2).sum(1)
    return guesses[support.argmax()], noise_m
