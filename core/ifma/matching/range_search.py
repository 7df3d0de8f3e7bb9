"""A first look at half resolution, which tells each part of a tile what range to match in."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ifma.geometry.box import Box
from ifma.matching.agreement import warp_strip
from ifma.matching.radiometry import local_contrast, normalise, shrink
from ifma.matching.segments import label_segments
from ifma.matching.semiglobal import SemiGlobal, semi_global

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
    confirmed[0] = False
    if confirmed.any():
        confirmed[_strays(matched, labels, confirmed[labels])] = False
    return Sketch(box, np.where(confirmed[labels], coarse * _FACTOR + least_px, np.float32(np.nan)))


def _strays(matched: SemiGlobal, labels: np.ndarray, confirmed: np.ndarray) -> list[int]:
    """Surfaces far from the rest that are mere lines, or that match about as well among the rest.

    Kerbs and rows of like roofs match in many places; a tower's roof matches in one.
    """
    low, high = np.percentile(matched.winner[confirmed], (3, 97)).astype(int)
    far = confirmed & ((matched.winner < low - _MARGIN_PX) | (matched.winner > high + _MARGIN_PX))
    strays = []
    for label in np.setdiff1d(labels[far], labels[confirmed & ~far]):
        surface = labels == label
        costs = matched.costs[surface]
        own = np.take_along_axis(costs, matched.winner[surface][:, None], 1).mean()
        is_thin = cv2.blur(surface.astype(np.float32), (7, 7)).max() < 0.8
        if is_thin or own > 0.75 * costs[:, low : high + 1].mean(0).min():
            strays.append(label)
    return strays
