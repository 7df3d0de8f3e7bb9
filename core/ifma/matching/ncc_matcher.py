"""Normalised cross-correlation of windows, the best one winning: the simplest baseline."""

from __future__ import annotations

import cv2
import numpy as np

from ifma.matching.matcher import Explanation, Match, Matcher

_WINDOW = (15, 15)
_LEAST_SCORE = 0.4


class NccMatcher(Matcher):
    name = "ncc"

    def __call__(self, left: np.ndarray, strip: np.ndarray) -> Match:
        return _best(_scores(left, strip))

    def explain(self, left: np.ndarray, strip: np.ndarray, row: int, column: int) -> Explanation:
        scores = _scores(left, strip)[:, row : row + 1, column : column + 1]
        match = _best(scores)
        return Explanation(
            "NCC score", scores.ravel().clip(0, 1), {"NCC": match.disparity.item()}, match.uncertainty.item()
        )


def _scores(left: np.ndarray, strip: np.ndarray) -> np.ndarray:
    """`count x H x W`."""
    count = strip.shape[1] - left.shape[1]
    left, strip = np.nan_to_num(left), np.nan_to_num(strip)
    mean, strip_mean = cv2.blur(left, _WINDOW), cv2.blur(strip, _WINDOW)
    weight, strip_weight = (
        1 / np.sqrt(np.maximum(cv2.blur(image * image, _WINDOW) - own * own, 1e-4))
        for image, own in ((left, mean), (strip, strip_mean))
    )
    scores = np.empty((count, *left.shape), np.float32)
    for candidate, score in enumerate(scores):
        seen = np.s_[:, count - candidate : strip.shape[1] - candidate]
        score[:] = (
            (cv2.blur(left * strip[seen], _WINDOW) - mean * strip_mean[seen]) * weight * strip_weight[seen]
        )
    return scores


def _best(scores: np.ndarray) -> Match:
    winner, best = np.zeros(scores.shape[1:], np.intp), scores.max(0)
    for candidate, score in enumerate(scores):  # NumPy's argmax would copy the whole volume.
        winner[score == best] = candidate
    below, above = (
        np.take_along_axis(scores, (winner + step).clip(0, len(scores) - 1)[None], 0)[0] for step in (-1, 1)
    )
    between = (above - below) / np.maximum(2 * (2 * best - below - above), 1e-6)
    # The uncertainty is a rule of thumb.
    return Match(
        (winner + between).astype(np.float32), 0.3 + 12 * (1 - best.clip(0, 1)) ** 2, best > _LEAST_SCORE
    )
