"""What stands on the ground: roofs of any width, and narrow clutter."""

from __future__ import annotations

import cv2
import numpy as np

from ifma.geometry.relief import kinks, local_extremes

_STOREYS, _LEAST_WALL_M, _LARGEST_M2 = 3, 2.0, 150_000
# Of the cells on a surface's rim, the share that must look down a wall.
_WALLED_SHARE = 0.6


def raised_surfaces(heights: np.ndarray, cell_m: float) -> np.ndarray:
    """Roofs and what is rough around them. Hills have no walls, and terraces only on one side."""
    wall_m, kernel = max(_LEAST_WALL_M, cell_m / 2), np.ones((3, 3), np.uint8)
    # At a wall the surface kinks, which on the steepest slope it does not.
    is_smooth = np.isfinite(heights) & ~(kinks(heights) > wall_m / 2)
    count, found = cv2.connectedComponents(
        cv2.morphologyEx(is_smooth.view(np.uint8), cv2.MORPH_OPEN, kernel), connectivity=4
    )
    labels = np.asarray(found, np.int32)
    areas = np.bincount(labels.ravel(), minlength=count)
    rim = (labels > 0) & (cv2.erode((labels > 0).view(np.uint8), kernel) == 0)
    # What its own slope explains is no wall.
    own_low, own_high = local_extremes(np.where(labels > 0, heights, np.float32(np.nan)), 3)
    least_drop = wall_m + 2 * (own_high - own_low)
    is_raised = np.zeros(count, bool)
    for _ in range(_STOREYS):
        near_raised = cv2.dilate(is_raised[labels].view(np.uint8), kernel, iterations=3) > 0
        low, high = local_extremes(heights, 7)
        looks_down = heights - low > least_drop
        # Beside a higher part of the same building, a rim says nothing.
        counted = rim & (looks_down | ~(near_raised & (high - heights > wall_m)))
        walled, total = (np.bincount(labels[own], minlength=count) for own in (rim & looks_down, counted))
        is_raised |= (walled > _WALLED_SHARE * total) & (areas * cell_m**2 < _LARGEST_M2)
    raised = is_raised[labels]
    return (cv2.dilate(raised.view(np.uint8), kernel, iterations=3) > 0) & (raised | (labels == 0))


def opened(heights: np.ndarray, width_px: float) -> np.ndarray:
    """Without what stands up and is narrower than that. Slopes stay as they are."""
    side = 2 * max(round(width_px / 2), 1) + 1
    return local_extremes(local_extremes(heights, side)[0], side)[1]
