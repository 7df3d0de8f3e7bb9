"""Bare ground."""

from __future__ import annotations

import cv2
import numpy as np
from numpy.random import Generator

from ifma.training.renderer.noise import fractal_noise, log_uniform


def make_terrain(rng: Generator, shape: tuple[int, int], cell_m: float, slope: float) -> np.ndarray:
    """Heights in metres around zero, with a typical gradient of `slope`. Steep land gets ridges or cliffs."""
    wavelength_m = log_uniform(rng, 60, 250) * max(2 * cell_m, 1)
    field = fractal_noise(rng, shape, wavelength_m / cell_m, 2, rng.uniform(0.33, 0.52))
    # Cubic enlargement leaves ripples that low sun would show.
    field = cv2.GaussianBlur(field, (0, 0), 1.5)
    if slope > 0.15 and rng.random() < 0.5:
        field = np.sqrt(field**2 + 0.002) * (-1 if rng.random() < 0.5 else 1)
    gradient = np.abs(np.diff(field[::8, ::8])).mean() / (8 * cell_m)
    heights = (field - np.median(field[::8, ::8])) * np.float32(0.64 * slope / gradient)
    if slope > 0.06 and rng.random() < 0.3:
        bench_m = log_uniform(rng, 2, 20)
        level = np.floor(heights / bench_m)
        rise = np.clip((heights / bench_m - level) * rng.uniform(2, 8), 0, 1)
        heights = 0.2 * heights + 0.8 * bench_m * (level + rise - 0.5)
    return heights.astype(np.float32)
