"""A town to try the tools on, seen from several directions on days a little apart."""

from __future__ import annotations

import cv2
import numpy as np

from ifma.training.renderer.dates import Sky, later_sky, weathered, with_cars
from ifma.training.renderer.landscape import TOWN, Style, make_scene
from ifma.training.renderer.lighting import illuminate
from ifma.training.renderer.raycast import Viewpoint, render_view
from ifma.training.renderer.sensor import Sensor, with_waves
from ifma.training.renderer.textures import Textures

PIXEL_M = 0.5
_SKY = Sky(azimuth=1.2, elevation=0.95, ambient=0.3)
_SENSOR = Sensor(blur_px=0.55, sharpening=0.3, noise=0.008, haze=0.2, gamma=1, white=6)
_MEAN_COUNT = 600
_CHANGE = 0.05


class SampleTown:
    def __init__(self, size_px: int, seed: int, style: Style = TOWN) -> None:
        self._size_px, self._seed, self._textures = size_px, seed, Textures()
        # Finer cells smooth the walls, but a large scene's would not fit in memory.
        self._cells_per_pixel = 2 if size_px <= 2048 else 1
        self._margin_px = 48 + size_px // 24
        self.margin_m = self._margin_px * PIXEL_M
        side, rng = (size_px + 2 * self._margin_px) * self._cells_per_pixel, np.random.default_rng(seed)
        empty = make_scene(rng, (side, side), PIXEL_M / self._cells_per_pixel, self._textures, style)
        self.scene = with_cars(rng, empty, 0.5, 1.4)

    def viewpoint(self, index: int) -> Viewpoint:
        """The first view is nearly vertical; the second is 17° from it; the rest go around."""
        rng = np.random.default_rng([self._seed, index, 0])
        azimuth, tilt = -1.4 + 2.9 * index, (0.08, 0.22, 0.3)[min(index, 2)]
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(-4, 4), PIXEL_M * rng.uniform(1, 1.03))[:, :2]
        middle = np.full(2, (self._size_px - 1) / 2)
        ground = np.column_stack([turn, self.margin_m + middle * PIXEL_M - turn @ middle])
        return Viewpoint(ground, (tilt * np.cos(azimuth), tilt * np.sin(azimuth)), (self._size_px,) * 2)

    def photograph(self, index: int, viewpoint: Viewpoint) -> np.ndarray:
        """A 12-bit image."""
        rng = np.random.default_rng([self._seed, index, 1])
        day = weathered(rng, self.scene, self._textures, _CHANGE)
        view = render_view(day, illuminate(day, later_sky(rng, _SKY, _CHANGE)), viewpoint)
        image = _SENSOR.expose(rng, with_waves(rng, view.radiance, view.water))
        return (_MEAN_COUNT * image + 1).round().astype(np.uint16)

    def truth_m(self) -> np.ndarray:
        """The surface inside the margin, one cell a pixel."""
        step = self._cells_per_pixel
        inner = slice(self._margin_px * step, (self._margin_px + self._size_px) * step, step)
        return np.maximum(self.scene.solid[inner, inner], self.scene.crown_top[inner, inner])
