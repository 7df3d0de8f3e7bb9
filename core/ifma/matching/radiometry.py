"""Grey levels that mean the same for any sensor and bit depth. Images are float32 with NaN nodata."""

from __future__ import annotations

from typing import Any

import cv2
import numpy as np


def normalise(image: np.ndarray) -> np.ndarray:
    """Centre on the median and scale by the spread, compressing glints and cloud instead of clipping."""
    sample = image[::3, ::3]
    sample = sample[np.isfinite(sample)]
    if not sample.size:
        return np.full(image.shape, np.nan, np.float32)
    darkest, dark, middle, bright, brightest = np.percentile(sample, (1, 15, 50, 85, 99))
    spread = max(bright - dark, (brightest - darkest) / 8) or 1
    scaled = (image - np.float32(middle)) * np.float32(1.7 / spread)
    # arcsinh, written out because NumPy's own was slow in profiles.
    return np.copysign(1.3 * np.log(np.abs(scaled) + np.sqrt(scaled * scaled + 1)), scaled)


def normalised_with(image: np.ndarray, saturation: float) -> np.ndarray:
    """A colour image's saturation is multiplied first."""
    grey = image.mean(2, keepdims=True) if image.ndim == 3 else image
    return normalise(grey + np.float32(saturation) * (image - grey))


def from_0_to_1(normalised: Any) -> Any:
    """An array or a tensor, with about one value in a hundred clipped."""
    return (normalised / 4.4 + 0.5).clip(0, 1)


def local_contrast(normalised: np.ndarray) -> np.ndarray:
    """Detail against its surroundings' deviation, alike in sun and shade; 0 on nodata."""
    valid = np.isfinite(normalised).astype(np.float32)
    grey = np.where(valid, normalised, np.float32(0))
    coverage = np.maximum(cv2.blur(valid, (7, 7)), 1e-3)
    detail = (grey - cv2.blur(grey, (7, 7)) / coverage) * valid
    return detail / np.sqrt(cv2.blur(detail * detail, (7, 7)) / coverage + np.float32(0.002))


def shrink(image: np.ndarray, factor: int) -> np.ndarray:
    """Average blocks, dropping the rows and columns left over."""
    height, width = image.shape[0] // factor, image.shape[1] // factor
    return cv2.resize(
        image[: height * factor, : width * factor], (width, height), interpolation=cv2.INTER_AREA
    )
