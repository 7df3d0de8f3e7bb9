"""Woods and single trees."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ifma.compiled import compiled
from ifma.training.renderer.noise import fractal_noise, log_uniform
from ifma.training.renderer.sampling import mirrored_bilinear
from ifma.training.renderer.scene import LAND, NO_CROWN_M, PAVING, Scene
from ifma.training.renderer.textures import Textures


def plant_trees(
    rng: Generator, scene: Scene, textures: Textures, cover: float, radii_m: tuple[float, float] = (2.2, 7)
) -> None:
    """Plant clumps over about `cover` (0 to 1) of the open land, and a few trees on paving."""
    width_m, height_m = scene.size_m
    typical_m = log_uniform(rng, *radii_m)
    count = int(width_m * height_m / (1.6 * typical_m**2))
    rows, columns = (rng.integers(side, size=count) for side in scene.solid.shape)
    clumps = fractal_noise(rng, tuple(side // 8 + 1 for side in scene.solid.shape), 8 / scene.cell_m, 2, 0.7)
    fertility = clumps[rows // 8, columns // 8] + rng.normal(0, log_uniform(rng, 0.15, 1.5), count)
    ground = scene.material[rows, columns]
    allowed = (ground == LAND) | ((ground == PAVING) & (rng.random(count) < 0.2))
    chosen = allowed & (fertility >= np.quantile(fertility, 1 - cover))
    rows, columns, count = rows[chosen], columns[chosen], int(chosen.sum())
    radius_m = typical_m * np.exp(rng.normal(0, 0.3, count))
    trees = np.column_stack(
        [
            columns,
            rows,
            radius_m / scene.cell_m,
            np.sqrt(radius_m * typical_m) * log_uniform(rng, 1.1, 3.2) * rng.uniform(0.85, 1.15, count),
            log_uniform(rng, 0.09, 0.3) * np.exp(rng.normal(0, 0.12, count)),
            rng.random(count),
        ]
    )
    boughs = fractal_noise(rng, scene.solid.shape, rng.uniform(1.5, 4) / scene.cell_m, 2, 0.75)
    crowns = (scene.crown_top, scene.crown_bottom, scene.crown_albedo, scene.deciduous)
    leaves = textures.draw(rng, "foliage") ** rng.uniform(0.5, 1.4)
    _grow(
        *crowns, scene.terrain, trees, boughs, leaves, typical_m * rng.uniform(0.06, 0.2), rng.random() < 0.12
    )


def with_lobes(rng: Generator, scene: Scene) -> Scene:
    """Crowns that billow, with dark creases between their lobes and gaps that show the ground."""
    wooded = scene.crown_top > NO_CROWN_M
    if not wooded.any():
        return scene
    lobe_m = rng.uniform(2, 5)
    billows = np.minimum(np.abs(fractal_noise(rng, wooded.shape, lobe_m / scene.cell_m, 2, 0.5)), 1.2)
    top = scene.crown_top + np.float32(rng.uniform(0.2, 0.6) * lobe_m) * (billows - 0.8)
    gaps = fractal_noise(rng, wooded.shape, rng.uniform(2, 6) / scene.cell_m, 2, 0.6) > rng.uniform(1, 2.6)
    return replace(
        scene,
        crown_top=np.where(wooded & ~gaps, top, np.float32(NO_CROWN_M)),
        crown_bottom=np.minimum(scene.crown_bottom, top - 1.5),
        crown_albedo=scene.crown_albedo * (0.55 + 0.6 * billows),
    )


@compiled
def _grow(
    top: np.ndarray,
    bottom: np.ndarray,
    albedo: np.ndarray,
    deciduous: np.ndarray,
    terrain: np.ndarray,
    trees: np.ndarray,
    boughs: np.ndarray,
    leaves: np.ndarray,
    roughness_m: float,
    conical: bool,
) -> None:
    for tree in trees:
        x, y, radius, height_m, tone, shedding = tree
        ground_m, reach = terrain[int(y), int(x)], 1.35 * radius
        for row in range(max(int(y - reach), 0), min(int(y + reach) + 1, top.shape[0])):
            for col in range(max(int(x - reach), 0), min(int(x + reach) + 1, top.shape[1])):
                distance = np.sqrt((col - x) ** 2 + (row - y) ** 2) / radius - 0.2 * boughs[row, col]
                if distance >= 1:
                    continue
                bulge = 1.3 * (1 - distance) - 0.3 if conical else np.sqrt(max(1 - distance**2, 0))
                crown_m = ground_m + height_m * (0.45 + 0.55 * bulge) + roughness_m * boughs[row, col]
                if crown_m > top[row, col]:
                    top[row, col] = crown_m
                    bottom[row, col] = min(ground_m + height_m * (0.3 - 0.15 * bulge), crown_m - 1.5)
                    # The hollows between boughs are dark from every side.
                    openness = min(max(1 + 0.35 * boughs[row, col], 0.25), 1.3)
                    albedo[row, col] = tone * openness * mirrored_bilinear(leaves, 0.8 * col, 0.8 * row)
                    deciduous[row, col] = shedding
