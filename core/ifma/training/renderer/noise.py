"""Random fields."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def fractal_noise(
    rng: Generator, shape: tuple[int, ...], longest: float, shortest: float, persistence: float
) -> np.ndarray:
    """Octaves from `longest` down to `shortest` cells, each `persistence` times as strong as the last."""

    def octave(wavelength: float) -> np.ndarray:
        size = [int(side / max(wavelength, 1)) + 3 for side in shape]
        return rng.standard_normal(size, np.float32)

    field, strength, power = octave(longest), 1.0, 1.0
    while longest / 2 >= shortest:
        longest, strength = longest / 2, strength * persistence
        detail = octave(longest)
        field = cv2.resize(field, detail.shape[::-1], interpolation=cv2.INTER_CUBIC) + strength * detail
        power += strength**2
    return cv2.resize(field / power**0.5, shape[::-1], interpolation=cv2.INTER_CUBIC)
