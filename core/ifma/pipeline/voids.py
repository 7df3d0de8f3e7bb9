"""Areas where the images give no height, whatever a matcher made of them: cloud, water, change, borders."""

from __future__ import annotations

import cv2
import numpy as np

from ifma.matching.agreement import local_correlation

_WINDOW_PX = 15
_LEAST_CORRELATION = 0.3
# An area without evidence is a void when it holds a disc of this radius.
_LARGE_RADIUS_PX = 48
# Where the views agree nearly everywhere, a much smaller disagreement is already suspect.
_SMALL_RADIUS_PX = 12
_AGREEMENT_SHARES = (0.75, 0.93)
_BORDER_PX = 12


def distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def find_voids(detail: np.ndarray, seen: np.ndarray, measured: np.ndarray, shared: np.ndarray) -> np.ndarray:
    """`detail` is the left image's local contrast and `seen` the right's, warped by the disparity.

    `shared` marks the pixels that lie in both images.
    """
    evidence = measured & (local_correlation(detail, seen, _WINDOW_PX) > _LEAST_CORRELATION)
    # Noise correlates here and there by chance, so only dense evidence counts.
    agreed = _share(evidence, _WINDOW_PX) > 0.5
    powers = (_share(np.nan_to_num(view) ** 2, _WINDOW_PX) for view in (detail, seen))
    textured = (np.maximum(*powers) > 0.5) & shared
    agreement = (agreed & textured).sum() / max(textured.sum(), 1)
    small_px = float(np.interp(agreement, _AGREEMENT_SHARES, (_LARGE_RADIUS_PX, _SMALL_RADIUS_PX)))
    unmatched = _holding_discs(~agreed, shared, _LARGE_RADIUS_PX) | _holding_discs(
        textured & ~agreed, shared, small_px
    )
    overhanging = (distance_to(~shared) < _BORDER_PX) & ~agreed & ~measured
    return ~shared | overhanging | (unmatched & ~(agreed & measured))


def _share(values: np.ndarray, window_px: int) -> np.ndarray:
    return cv2.blur(values.astype(np.float32), (window_px, window_px))


def _holding_discs(area: np.ndarray, shared: np.ndarray, radius_px: float) -> np.ndarray:
    """The parts of `area` that such discs cover, with a margin. A disc may reach a little past the images."""
    centres = distance_to(shared & ~area) > radius_px
    if not (centres & shared).any():
        return np.zeros_like(area)
    centres &= _share(shared, 2 * int(radius_px) + 1) > 0.6
    return distance_to(centres) < 1.4 * radius_px + _WINDOW_PX / 2
