"""A first look at half resolution, which tells each part of a tile what range to match in."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ifma.geometry.box import Box
from ifma.matching.agreement import warp_strip
from ifma.matching.radiometry import local_contrast, normalise
from ifma.matching.segments import label_segments
from ifma.matching.semiglobal import semi_global
from ifma.matching.ties import shrink

_FACTOR = 2
# Lighter than the matcher's, so that a small roof far above its surroundings can win.
_PENALTIES = (25, 130)
_SMALLEST_SURFACE = 30
_MARGIN_PX = 8


@dataclass(frozen=True)
class Sketch:
    """Half-resolution disparity of the surfaces that both views confirm, in full pixels; NaN elsewhere."""

    box: Box
    disparity: np.ndarray

    def range_in(self, box: Box) -> tuple[int, int] | None:
        rows, columns = (box & self.box).within(self.box)
        part = self.disparity[
            rows.start // _FACTOR : rows.stop // _FACTOR, columns.start // _FACTOR : columns.stop // _FACTOR
        ]
        values = part[np.isfinite(part)]
        if not values.size:
            return None
        return int(values.min()) - _MARGIN_PX, int(values.max()) + _MARGIN_PX + 1

    def mirrored(self) -> Sketch:
        return Sketch(self.box.mirrored(), -self.disparity[:, ::-1])

    def skew(self) -> float:
        """Positive when what stands out from the terrain has the larger disparity, as buildings do."""
        known = np.isfinite(self.disparity).astype(np.float32)
        coverage = cv2.blur(known, (49, 49))
        terrain = cv2.blur(np.nan_to_num(self.disparity), (49, 49)) / np.maximum(coverage, 1e-3)
        relief = (self.disparity - terrain)[(known > 0) & (coverage > 0.2)]
        if not relief.size:
            return 0.0
        relief = relief - np.median(relief)
        return float(np.clip(relief, -12, 12).sum())


def sketch(left: np.ndarray, strip: np.ndarray, box: Box, least_px: int) -> Sketch:
    """`left` covers `box`, and the strip's first candidate is the disparity `least_px`."""
    left, strip = normalise(left), normalise(strip)
    matched = semi_global(shrink(left, _FACTOR), shrink(strip, _FACTOR), *_PENALTIES)
    coarse = np.where(matched.consistent, matched.disparity, np.float32(np.nan))
    labels = label_segments(coarse, 1.0)
    sizes = np.bincount(labels.ravel())
    # Chance matches do not survive a check at full resolution.
    full_size = left.shape[::-1]
    detail = local_contrast(left)
    candidates = cv2.resize(coarse * _FACTOR, full_size, interpolation=cv2.INTER_NEAREST)
    seen = np.nan_to_num(warp_strip(local_contrast(strip), candidates))
    cross, power, other_power = (
        np.bincount(labels.ravel(), shrink(product, _FACTOR).ravel())
        for product in (detail * seen, detail**2, seen**2)
    )
    floor = 0.02 * sizes + 1e-6
    correlation = cross / np.sqrt(np.maximum(power, floor) * np.maximum(other_power, floor))
    confirmed = (sizes >= _SMALLEST_SURFACE) & (correlation > 0.12 + 3.8 / np.sqrt(sizes + 1))
    return Sketch(box, np.where(confirmed[labels], coarse * _FACTOR + least_px, np.float32(np.nan)))
