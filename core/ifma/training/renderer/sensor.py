"""From radiance to what a satellite delivers."""

from __future__ import annotations

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from ifma.training.renderer.noise import fractal_noise, log_uniform


@dataclass(frozen=True)
class Sensor:
    """`white` is where the image saturates, and `noise` its deviation, both against the mean level."""

    blur_px: float
    sharpening: float
    noise: float
    haze: float
    gamma: float
    white: float
    # The share of light that the air spreads over several pixels, from bright roofs into their shade.
    halo: float = 0
    # Grey levels up to `white`, if there are few enough to matter.
    levels: int = 0

    def varied(self, rng: Generator) -> Sensor:
        """The same instrument from another angle, through other air."""
        blur, noise, haze, white = np.exp(rng.normal(0, (0.15, 0.3, 0.4, 0.1))).tolist()
        optics = replace(self, blur_px=self.blur_px * blur, noise=self.noise * noise)
        return replace(optics, haze=self.haze * haze, white=self.white * white)

    def expose(self, rng: Generator, radiance: np.ndarray) -> np.ndarray:
        level = radiance / max(float(radiance.mean()), 1e-4)
        if self.halo:
            level += self.halo * (cv2.blur(cv2.blur(level, (7, 7)), (7, 7)) - level)
        image = (cv2.GaussianBlur(level, (0, 0), self.blur_px) + self.haze) / (1 + self.haze)
        grain = cv2.GaussianBlur(rng.standard_normal(image.shape, np.float32), (0, 0), self.blur_px * 0.8)
        image += self.noise / float(grain[::4].std()) * grain * np.sqrt(0.5 + 0.5 * np.maximum(image, 0))
        image += self.sharpening * (image - cv2.GaussianBlur(image, (0, 0), 1.3))
        image = np.clip(image, 0, self.white) ** self.gamma
        if self.levels:
            step = self.white**self.gamma / self.levels
            image = np.rint(image / step) * step
        return image


def random_sensor(rng: Generator) -> Sensor:
    """Either linear 12-bit data or an 8-bit rendering, with its tone curve and burnt-out roofs."""
    rendered = rng.random() < 0.55
    return Sensor(
        blur_px=log_uniform(rng, 0.4, 1.15),
        sharpening=rng.uniform(0, 1.2) * (rng.random() < 0.5),
        noise=log_uniform(rng, 0.004, 0.04),
        haze=log_uniform(rng, 0.03, 0.8),
        gamma=rng.uniform(0.45, 0.9) if rendered else 1,
        white=rng.uniform(1.7, 3.5) if rendered else 8,
        halo=rng.uniform(0, 0.25),
        levels=255 if rendered else 0,
    )


def with_waves(rng: Generator, radiance: np.ndarray, water: np.ndarray) -> np.ndarray:
    """Water shows each view another pattern."""
    if not water.any():
        return radiance
    waves = log_uniform(rng, 0.01, 0.3) * fractal_noise(rng, radiance.shape, 16, 2, 1.1)
    return np.where(water, radiance * np.exp(waves + rng.normal(0, 0.5)), radiance)


def with_cloud(rng: Generator, radiance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The clouded radiance, and where the ground is hidden."""
    thickness = fractal_noise(rng, radiance.shape, 128, 4, 0.5) - rng.uniform(0, 1)
    opacity = np.clip(thickness * log_uniform(rng, 1, 5), 0, 1)
    cloud = float(radiance.mean()) * rng.uniform(1.5, 4) * (1 + 0.15 * thickness)
    return radiance + opacity * (cloud - radiance), opacity > 0.93
