"""Whether the two views bear a disparity map out."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np


def warp_strip(strip: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The strip as the left image should see it (see census.py); NaN where the candidate is."""
    height, width = candidates.shape
    rows, columns = np.mgrid[:height, strip.shape[1] - width : strip.shape[1]].astype(np.float32)
    # OpenCV reads NaN coordinates as arbitrary ones.
    columns = np.where(np.isnan(candidates), np.float32(-9), columns - candidates)
    smooth = cv2.remap(strip, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return np.where((columns < -0.5) | (columns > strip.shape[1] - 0.5), np.float32(np.nan), smooth)


def local_correlation(first: np.ndarray, second: np.ndarray, window: int) -> np.ndarray:
    """Correlation of two local-contrast images; flat areas and NaN in `second` count as none."""
    second = np.nan_to_num(second)
    cross, power, other_power = (
        cv2.blur(a * b, (window, window)) for a, b in ((first, second), (first, first), (second, second))
    )
    return cross / np.sqrt(np.maximum(power, 0.02) * np.maximum(other_power, 0.02))


def structural_similarity(a: Any, b: Any, aa: Any, bb: Any, ab: Any) -> Any:
    """SSIM from the local means of two images in [0, 1] and of their products, as arrays or tensors."""
    brightness = (2 * a * b + 0.01**2) / (a * a + b * b + 0.01**2)
    return brightness * (2 * (ab - a * b) + 0.03**2) / (aa - a * a + bb - b * b + 0.03**2)
