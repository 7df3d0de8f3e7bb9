"""Sunlight, cast shadows and skylight on a scene's upward faces."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from ifma.compiled import compiled
from ifma.training.renderer.dates import Sky
from ifma.training.renderer.scene import Scene


class Lighting(NamedTuple):
    """Rasters on the scene's grid. A point lower than `shadow_top` is in shade."""

    solid_radiance: np.ndarray
    crown_radiance: np.ndarray
    crown_opacity: np.ndarray
    shadow_top: np.ndarray
    sun: np.ndarray
    ambient: float


def illuminate(scene: Scene, sky: Sky) -> Lighting:
    surface = np.maximum(scene.solid, scene.crown_top)
    bare = scene.deciduous < sky.bare_share
    opacity = np.where(bare, np.float32(0.6), np.float32(0.97))
    shadow_top = shadow_heights(surface, scene.cell_m, sky)
    winter_top = shadow_top
    if sky.bare_share:
        winter_top = shadow_heights(np.where(bare, scene.solid, surface), scene.cell_m, sky)
    surroundings = cv2.blur(surface, (int(7 / scene.cell_m),) * 2)
    light = (shadow_top, winter_top, surroundings, sky.sun, sky.ambient, scene.cell_m)
    solid, crown = (
        _shade(scene.solid, scene.albedo, *light, 0.0),
        _shade(surface, scene.crown_albedo, *light, 0.4),
    )
    return Lighting(solid, crown, opacity, shadow_top, sky.sun, sky.ambient)


def shadow_heights(surface: np.ndarray, cell_m: float, sky: Sky) -> np.ndarray:
    towards_x, towards_y, up = sky.sun
    along_x = abs(towards_x) > abs(towards_y)
    main, side = (towards_x, towards_y) if along_x else (towards_y, towards_x)
    step = -1 if main > 0 else 1
    rows = np.ascontiguousarray((surface.T if along_x else surface)[::step])
    swept = _sweep(rows, side / abs(main), cell_m * up / abs(main))[::step]
    return np.ascontiguousarray(swept.T if along_x else swept)


@compiled
def _sweep(surface: np.ndarray, sideways: float, drop_m: float) -> np.ndarray:
    """Carry shadows down the rows. Whole-cell steps keep their edges sharp."""
    top = surface.copy()
    for row in range(1, surface.shape[0]):
        shift = round(sideways * row) - round(sideways * (row - 1))
        for col in range(max(-shift, 0), surface.shape[1] - max(shift, 0)):
            top[row, col] = max(top[row, col], top[row - 1, col + shift] - drop_m)
    return top


@compiled
def face_slope(before: float, here: float, after: float) -> float:
    """The gentler one-sided difference, so that a wall does not tilt the roof beside it."""
    return here - before if abs(here - before) < abs(after - here) else after - here


@compiled
def _shade(
    heights: np.ndarray,
    albedo: np.ndarray,
    shadow_top: np.ndarray,
    winter_top: np.ndarray,
    surroundings: np.ndarray,
    sun: np.ndarray,
    ambient: float,
    cell_m: float,
    translucency: float,
) -> np.ndarray:
    radiance = albedo * np.float32(ambient)
    for row in range(1, heights.shape[0] - 1):
        for col in range(1, heights.shape[1] - 1):
            if albedo[row, col] == 0:
                continue
            z = heights[row, col]
            dx = face_slope(heights[row, col - 1], z, heights[row, col + 1]) / cell_m
            dy = face_slope(heights[row - 1, col], z, heights[row + 1, col]) / cell_m
            facing = max(sun[2] - dx * sun[0] - dy * sun[1], 0) / np.sqrt(1 + dx * dx + dy * dy)
            facing += translucency * (sun[2] - facing)
            softness_m = 0.3 + 1.5 * translucency
            shade = min(max(shadow_top[row, col] - z, 0) / softness_m, 1)
            shade += min(max(winter_top[row, col] - z, 0) / softness_m, 1)
            openness = 1 - 0.5 * min(max(surroundings[row, col] - z, 0) / 6, 1)
            radiance[row, col] = albedo[row, col] * (facing * (1 - shade / 2) + ambient * openness)
    return radiance
