"""Rectified stereo pairs rendered with their true disparity."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ifma.training.renderer.buildings import Builder
from ifma.training.renderer.dates import (
    later_sky,
    random_sky,
    regrown,
    solstice_skies,
    weathered,
    with_cars,
    with_glints,
)
from ifma.training.renderer.landscape import random_scene
from ifma.training.renderer.lighting import illuminate
from ifma.training.renderer.noise import log_uniform
from ifma.training.renderer.raycast import Viewpoint, render_view
from ifma.training.renderer.scene import Scene
from ifma.training.renderer.sensor import with_waves
from ifma.training.renderer.textures import Textures

SHAPE = (256, 448)
_MARGIN_PX = 24
_CELLS_PER_PIXEL = 1.4
_PIXEL_SIZES_M = ((0.28, 0.4), (0.4, 0.9), (0.9, 2.5))


@dataclass(frozen=True)
class Side:
    """One view. Disparity is left column minus right column on this view's grid, and grows with height."""

    radiance: np.ndarray
    disparity: np.ndarray
    water: np.ndarray

    def cut(self, rows: slice, row_step: int, column_step: int) -> Side:
        """Some rows, mirrored along the axes whose step is -1."""
        arrays = (self.radiance, self.disparity, self.water)
        return Side(*(array[rows][::row_step, ::column_step] for array in arrays))


def render_pair(rng: Generator, textures: Textures, shape: tuple[int, int] = SHAPE) -> tuple[Side, Side]:
    pixel_m = log_uniform(rng, *_PIXEL_SIZES_M[rng.choice(3, p=(0.55, 0.37, 0.08))])
    rows, columns = (int((side + 2 * _MARGIN_PX) * _CELLS_PER_PIXEL) for side in shape)
    scene = random_scene(rng, (rows, columns), pixel_m / _CELLS_PER_PIXEL, textures)
    base_to_height, (middle_x, lean_y) = log_uniform(rng, 0.12, 0.68), rng.normal(0, 0.16, 2)
    if rng.random() < 0.15 and pixel_m < 1:
        _add_towers(rng, scene, textures, pixel_m, base_to_height)
    change = rng.choice([0, rng.uniform(0.03, 0.3), rng.uniform(0.6, 1)], p=(0.3, 0.25, 0.45))
    sky = random_sky(rng)
    skies = solstice_skies(rng) if change > 0.8 else [sky, later_sky(rng, sky, change)]
    occupancy = rng.uniform(0.1, 0.8)
    if change:
        # Cars that the other date lacks cannot be measured, so they lie almost flat.
        days = [with_cars(rng, scene, occupancy * rng.uniform(0.3, 1.2), 0.4) for _ in skies]
    else:
        days = [with_cars(rng, scene, occupancy, 1.4)] * 2
    days[1] = regrown(rng, weathered(rng, days[1], textures, change), change)
    days = [with_glints(rng, day) if rng.random() < 0.15 else day for day in days]
    ground = pixel_m * np.array([[1, 0, _MARGIN_PX], [0, 1, _MARGIN_PX]], float)
    sides = []
    for day, sky, half in zip(days, skies, (0.5, -0.5), strict=True):
        day = replace(day, facades=day.facades * np.array([rng.uniform(0.7, 1.4), 1, 1, 1], np.float32))
        viewpoint = Viewpoint(ground, (middle_x + half * base_to_height, lean_y), shape)
        view = render_view(day, illuminate(day, sky), viewpoint)
        disparity = view.height_m * np.float32(base_to_height / pixel_m)
        sides.append(Side(with_waves(rng, view.radiance, view.water), disparity, view.water))
    return sides[0], sides[1]


def _add_towers(
    rng: Generator, scene: Scene, textures: Textures, pixel_m: float, base_to_height: float
) -> None:
    """Roofs whose disparity exceeds their width, which a matcher would otherwise learn to take for noise."""
    builder = Builder(rng, scene, textures)
    for _ in range(rng.integers(2, 8)):
        height_m = min(log_uniform(rng, 14, 105) * pixel_m / base_to_height, 220)
        builder.tower(scene.random_plot(rng, 7 * pixel_m, 30 * pixel_m), height_m)
