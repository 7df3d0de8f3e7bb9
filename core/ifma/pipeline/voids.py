"""Areas where the images give no height, whatever a matcher made of them: cloud, water, change, borders."""

from __future__ import annotations

import cv2
import numpy as np

from ifma.geometry.occlusion import hidden_from_right
from ifma.geometry.relief import local_extremes
from ifma.matching.agreement import local_correlation, warp_strip
from ifma.matching.radiometry import local_contrast, normalise, shrink

_WINDOW_PX = 15
_LEAST_CORRELATION, _LEAST_BROAD_CORRELATION = 0.3, 0.4
# An area without evidence is a void when it holds a disc of this radius.
_LARGE_RADIUS_PX = 48
# Where the views agree nearly everywhere, a much smaller disagreement is already suspect.
_SMALL_RADIUS_PX = 12
_AGREEMENT_SHARES = (0.75, 0.93)
_NEAR_PX = 97
_SMALLEST_PATCH_PX = 400


def distance_to(mask: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3)


def find_voids(
    left: np.ndarray, strip: np.ndarray, candidates: np.ndarray, measured: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The voids, and the pixels that lie in both images. `candidates` is the disparity within the strip."""
    known = np.isfinite(candidates)
    usual = np.median(candidates[known][::7]) if known.any() else 0
    detail, strip_detail = (local_contrast(normalise(image)) for image in (left, strip))
    strip_detail[np.isnan(strip)] = np.nan
    seen = warp_strip(strip_detail, np.where(known, candidates, np.float32(usual)))
    shared = np.isfinite(left) & np.isfinite(seen)

    fine = local_correlation(detail, seen, _WINDOW_PX) > _LEAST_CORRELATION
    broad = _broad_correlation(left, warp_strip(strip, candidates)) > _LEAST_BROAD_CORRELATION
    evidence = measured & shared & (fine | broad)
    # Noise correlates here and there by chance, so only dense evidence in a sizeable patch counts.
    agreed = _sizeable(_share(evidence, _WINDOW_PX) > 0.5 * _share(known, _WINDOW_PX).clip(min=0.5))
    explained = agreed | hidden_from_right(candidates, agreed & measured)
    powers = (_share(np.nan_to_num(view) ** 2, _WINDOW_PX) for view in (detail, seen))
    textured = (np.maximum(*powers) > 0.5) & shared
    agreement = (explained & textured).sum() / max(textured.sum(), 1)
    small_px = float(np.interp(agreement, _AGREEMENT_SHARES, (_LARGE_RADIUS_PX, _SMALL_RADIUS_PX)))
    suspect = _holding_discs(~explained, shared, _LARGE_RADIUS_PX)
    suspect |= _holding_discs(textured & ~explained, shared, small_px)
    suspect |= _may_overhang(strip, np.where(agreed & measured, candidates, np.float32(np.nan)))
    return ~shared | (suspect & ~explained), shared


def _broad_correlation(left: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Lawns and shade keep their mottling when their fine grain is only noise."""
    first, second = (local_contrast(normalise(shrink(image, 3))) for image in (left, seen))
    return cv2.resize(local_correlation(first, second, 9), left.shape[::-1])


def _may_overhang(strip: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """Pixels that would fall outside the right image at the height of some surface near them."""
    risk = np.zeros(trusted.shape, bool)
    if np.isnan(strip).any():
        for extreme in local_extremes(trusted, _NEAR_PX):
            risk |= np.isnan(warp_strip(strip, extreme)) & np.isfinite(extreme)
    return risk


def _sizeable(mask: np.ndarray) -> np.ndarray:
    _, patches, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return mask & (statistics[:, cv2.CC_STAT_AREA] >= _SMALLEST_PATCH_PX)[patches.astype(int)]


def _share(values: np.ndarray, window_px: int) -> np.ndarray:
    return cv2.blur(values.astype(np.float32), (window_px, window_px))


def _holding_discs(area: np.ndarray, shared: np.ndarray, radius_px: float) -> np.ndarray:
    """The parts of `area` that such discs cover, with a margin. A disc may reach a little past the images."""
    centres = distance_to(shared & ~area) > radius_px
    if not (centres & shared).any():
        return np.zeros_like(area)
    side = 2 * int(radius_px) + 1
    centres &= cv2.blur(shared.astype(np.float32), (side, side), borderType=cv2.BORDER_CONSTANT) > 0.7
    return distance_to(centres) < 1.4 * radius_px + _WINDOW_PX / 2
