"""Census semi-global matching: the classical baseline."""

from __future__ import annotations

import cv2
import numpy as np

from ifma.matching.agreement import local_correlation, warp_strip
from ifma.matching.matcher import Explanation, Match, Matcher
from ifma.matching.radiometry import local_contrast
from ifma.matching.segments import without_speckles
from ifma.matching.semiglobal import SemiGlobal, semi_global

_PENALTIES = (70, 300)
_LEAST_CORRELATION = 0.1
_SMALLEST_SURFACE_PX = 250


class SgmMatcher(Matcher):
    name = "sgm"

    def __call__(self, left: np.ndarray, strip: np.ndarray) -> Match:
        return self._checked(left, strip, semi_global(left, strip, *_PENALTIES))

    def explain(self, left: np.ndarray, strip: np.ndarray, row: int, column: int) -> Explanation:
        matched = semi_global(left, strip, *_PENALTIES)
        match, totals = self._checked(left, strip, matched), matched.totals[row, column].astype(np.float32)
        steps = {
            "Census": matched.costs[row, column].argmin(),
            "SGM": matched.disparity[row, column],
            "Checked": match.disparity[row, column],
        }
        return Explanation(
            "SGM score",
            (totals.max() - totals) / max(np.ptp(totals), 1),
            {name: float(value) for name, value in steps.items() if np.isfinite(value)},
            float(match.uncertainty[row, column]),
        )

    def _checked(self, left: np.ndarray, strip: np.ndarray, matched: SemiGlobal) -> Match:
        smooth = cv2.medianBlur(matched.disparity, 5)
        detail, strip_detail = local_contrast(left), local_contrast(strip)
        correlation = local_correlation(detail, warp_strip(strip_detail, smooth), 7)
        confirmed = matched.consistent & (correlation > _LEAST_CORRELATION)
        confirmed &= np.abs(smooth - matched.disparity) <= 1
        disparity = without_speckles(
            np.where(confirmed, _polished(smooth, detail, strip_detail), np.float32(np.nan)),
            _SMALLEST_SURFACE_PX,
        )
        measured = np.isfinite(disparity)
        # A rule of thumb: errors gather where the images correlate poorly or matches were rejected nearby.
        rejected_share = cv2.blur((~measured).astype(np.float32), (15, 15))
        uncertainty = 0.2 + 1.5 * (1 - correlation.clip(0, 1)) ** 2 + 5 * rejected_share
        return Match(disparity, uncertainty, measured)


def _polished(disparity: np.ndarray, detail: np.ndarray, strip_detail: np.ndarray) -> np.ndarray:
    """One least-squares step on the images themselves, because summed path costs favour whole pixels."""
    detail, strip_detail = (cv2.GaussianBlur(image, (0, 0), 0.7) for image in (detail, strip_detail))
    seen = np.nan_to_num(warp_strip(strip_detail, disparity))
    slope = np.gradient(detail + seen, axis=1) / 2
    step = cv2.blur((seen - detail) * slope, (9, 9)) / (cv2.blur(slope * slope, (9, 9)) + 0.01)
    polished = disparity + step.clip(-0.6, 0.6)
    return cv2.bilateralFilter(polished, 5, 0.7, 2)
