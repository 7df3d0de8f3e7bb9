"""How alike two images of the same pixels are. Both are `H x W x 3`, with NaN where they have no value."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from ifma.matching.agreement import local_correlation, structural_similarity
from ifma.matching.radiometry import local_contrast, normalise

_SSIM_WINDOW = 7
_CORRELATION_WINDOW = 15


class Similarity(NamedTuple):
    """`correlation` is of fine detail, so that blank water or cloud, which SSIM finds alike, counts as 0."""

    colour_distance: float
    ssim: float
    correlation: float
    dino: float | None = None


def stretched(image: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """From 0 to 1 whatever the bit depth and exposure, and black where not `valid`."""
    low, high = np.percentile(image[valid][::5], (1, 99))
    return np.where(valid[..., None], ((image - low) / ((high - low) or 1)).clip(0, 1), 0).astype(np.float32)


def ssim_map(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    products = first, second, first * first, second * second, first * second
    a, b, aa, bb, ab = (cv2.blur(image, (_SSIM_WINDOW, _SSIM_WINDOW)) for image in products)
    return structural_similarity(a, b, aa, bb, ab).mean(2)


def similarity(first: np.ndarray, second: np.ndarray, valid: np.ndarray) -> Similarity:
    """Of stretched images, over `valid`."""
    # Windows that reach into the black would agree on its edge.
    inner = cv2.erode(valid.view(np.uint8), np.ones((_SSIM_WINDOW,) * 2, np.uint8)) > 0
    detail, other = (
        local_contrast(normalise(np.where(valid, own.mean(2), np.nan))) for own in (first, second)
    )
    return Similarity(
        float(np.linalg.norm(first - second, axis=2)[valid].mean()),
        float(np.clip(ssim_map(first, second)[inner].sum() / max(inner.sum(), 1), 0, 1)),
        float(local_correlation(detail, other, _CORRELATION_WINDOW)[valid].mean()),
    )
