"""Parallel-projection views of a lit scene."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ifma.compiled import compiled
from ifma.training.renderer.lighting import Lighting, face_slope
from ifma.training.renderer.sampling import mirrored, mirrored_bilinear
from ifma.training.renderer.scene import FIRST_BUILT, WATER, Scene

_BLOCK = 8
_AIR, _SOLID, _CROWN = 0, 1, 2


@dataclass(frozen=True)
class Viewpoint:
    """Pixel (column, row) sees the point `ground @ (column, row, 1) - lean * height`, in metres."""

    ground: np.ndarray
    lean: tuple[float, float]
    shape: tuple[int, int]


@dataclass(frozen=True)
class View:
    radiance: np.ndarray
    height_m: np.ndarray
    water: np.ndarray


def render_view(scene: Scene, lighting: Lighting, viewpoint: Viewpoint) -> View:
    """Radiance averages rays through each pixel's centre and corners; height is that of the centre's."""
    rows, columns = viewpoint.shape
    block = np.ones((3 * _BLOCK, 3 * _BLOCK), np.uint8)
    ceiling = cv2.dilate(np.maximum(scene.solid, scene.crown_top), block, anchor=(_BLOCK, _BLOCK))
    ceiling = ceiling[::_BLOCK, ::_BLOCK] + np.float32(scene.cell_m)
    world = (scene.solid, scene.crown_top, scene.crown_bottom, ceiling, scene.material, scene.facades)
    rays = (viewpoint.ground / scene.cell_m, np.array(viewpoint.lean) / scene.cell_m, scene.cell_m)
    centres, height_m, water = _cast(*world, *lighting, *rays, rows, columns, 0.0)
    corners = _cast(*world, *lighting, *rays, rows + 1, columns + 1, -0.5)[0]
    around = corners[1:, 1:] + corners[1:, :-1] + corners[:-1, 1:] + corners[:-1, :-1]
    return View(centres / 2 + around / 8, height_m, water)


@compiled
def _cast(
    solid: np.ndarray,
    crown_top: np.ndarray,
    crown_bottom: np.ndarray,
    ceiling: np.ndarray,
    material: np.ndarray,
    facades: np.ndarray,
    solid_radiance: np.ndarray,
    crown_radiance: np.ndarray,
    crown_opacity: np.ndarray,
    shadow_top: np.ndarray,
    sun: np.ndarray,
    ambient: float,
    ground: np.ndarray,
    lean: np.ndarray,
    cell_m: float,
    rows: int,
    columns: int,
    offset: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    radiance, heights = np.empty((rows, columns), np.float32), np.empty((rows, columns), np.float32)
    water = np.empty((rows, columns), np.bool_)
    size_y, size_x = solid.shape
    lean_x, lean_y = lean
    metres_per_cell = 1 / max(np.hypot(lean_x, lean_y), 1e-3)
    step_m, sky_m = min(0.9 * metres_per_cell, 1.4), float(ceiling.max())

    def cell(x: float, y: float) -> tuple[int, int]:
        return int(mirrored(y, size_y) + 0.5), int(mirrored(x, size_x) + 0.5)

    def solid_at(x: float, y: float) -> float:
        x, y = mirrored(x, size_x), mirrored(y, size_y)
        row, col = min(max(int(y + 0.5), 1), size_y - 2), min(max(int(x + 0.5), 1), size_x - 2)
        z = solid[row, col]
        across = (x - col) * face_slope(solid[row, col - 1], z, solid[row, col + 1])
        return z + across + (y - row) * face_slope(solid[row - 1, col], z, solid[row + 1, col])

    def probe(x: float, y: float, z: float, through_trees: bool) -> int:
        row, col = cell(x, y)
        if not through_trees and crown_bottom[row, col] <= z <= crown_top[row, col]:
            return _CROWN
        return _SOLID if z <= solid[row, col] + 0.5 and z <= solid_at(x, y) else _AIR

    def march(x: float, y: float, z: float, through_trees: bool) -> tuple[float, int]:
        hit = _AIR
        while hit == _AIR:
            row, col = cell(x - lean_x * z, y - lean_y * z)
            clear_m = ceiling[row // _BLOCK, col // _BLOCK]
            if z > clear_m:
                z = max(clear_m, z - (_BLOCK - 1) * metres_per_cell)
            else:
                z -= step_m
                hit = probe(x - lean_x * z, y - lean_y * z, z, through_trees)
        gap_m = step_m
        while gap_m > 0.03:
            gap_m /= 2
            above = probe(x - lean_x * (z + gap_m), y - lean_y * (z + gap_m), z + gap_m, through_trees)
            if above != _AIR:
                z, hit = z + gap_m, above
        return z, hit

    def wall_radiance(x: float, y: float, z: float) -> float:
        row, col = cell(x, y)
        out_x = out_y = 0.0
        for dy in range(-3, 4):
            for dx in range(-3, 4):
                if solid[min(max(row + dy, 0), size_y - 1), min(max(col + dx, 0), size_x - 1)] < z:
                    out_x, out_y = out_x + dx, out_y + dy
        length = max(np.hypot(out_x, out_y), 1e-6)
        out_x, out_y = out_x / length, out_y / length
        tone, windows, bay_m, storey_m = facades[material[row, col]]
        if material[row, col] < FIRST_BUILT:
            return 0.8 * mirrored_bilinear(solid_radiance, x + z / cell_m, y)
        along_m = cell_m * (x if abs(out_y) > abs(out_x) + 0.2 else y)
        if (solid[row, col] - z) / storey_m % 1 > 0.5 and along_m / bay_m % 1 < 0.65:
            tone *= 1 - windows
        lit = z > shadow_top[cell(x + 2 * out_x, y + 2 * out_y)] - 0.3
        return tone * (0.75 * ambient + 0.04 + lit * max(out_x * sun[0] + out_y * sun[1], 0))

    for row in range(rows):
        for col in range(columns):
            x = ground[0, 0] * (col + offset) + ground[0, 1] * (row + offset) + ground[0, 2]
            y = ground[1, 0] * (col + offset) + ground[1, 1] * (row + offset) + ground[1, 2]
            z, hit = march(x, y, sky_m, False)
            heights[row, col] = z
            foliage = opacity = 0.0
            if hit == _CROWN:
                at = cell(x - lean_x * z, y - lean_y * z)
                depth_m, opacity = crown_top[at] - z, crown_opacity[at]
                foliage = crown_radiance[at] / (1 + 0.15 * depth_m)
                if opacity > 0.9:
                    radiance[row, col], water[row, col] = foliage, False
                    continue
                z = march(x, y, z, True)[0]
            x, y = x - lean_x * z, y - lean_y * z
            is_wall = solid_at(x, y) > z + 0.3
            behind = wall_radiance(x, y, z) if is_wall else mirrored_bilinear(solid_radiance, x, y)
            radiance[row, col] = opacity * foliage + (1 - opacity) * behind
            water[row, col] = hit == _SOLID and material[cell(x, y)] == WATER
    return radiance, heights, water
