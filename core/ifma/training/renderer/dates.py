"""What differs between two days at one place: the sun, the season, the traffic."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from ifma.training.renderer.noise import fractal_noise, log_uniform
from ifma.training.renderer.scene import FIRST_BUILT, LAND, MATERIALS, NO_CROWN_M, PAVING, Finish, Scene
from ifma.training.renderer.textures import Textures


@dataclass(frozen=True)
class Sky:
    """Angles in radians. `ambient` is skylight against full sun; `bare_share` of the trees have no leaves."""

    azimuth: float
    elevation: float
    ambient: float
    bare_share: float = 0

    @property
    def sun(self) -> np.ndarray:
        flat = np.cos(self.elevation)
        return np.array([flat * np.cos(self.azimuth), flat * np.sin(self.azimuth), np.sin(self.elevation)])


def random_sky(rng: Generator) -> Sky:
    bare_share = 0.7 * rng.random() * (rng.random() < 0.25)
    return Sky(rng.uniform(0, 2 * np.pi), rng.uniform(0.42, 1.35), log_uniform(rng, 0.08, 0.45), bare_share)


def later_sky(rng: Generator, sky: Sky, change: float) -> Sky:
    """`change` runs from 0 (the same minute) to 1 (another season)."""
    other = random_sky(rng)
    return Sky(
        sky.azimuth + change * rng.normal(0, 0.55),
        sky.elevation + change * (other.elevation - sky.elevation),
        sky.ambient * (other.ambient / sky.ambient) ** change,
        other.bare_share if change > 0.5 else sky.bare_share,
    )


def solstice_skies(rng: Generator) -> list[Sky]:
    """Summer's and winter's, in either order: what one shows in full sun, the other may show in shade."""
    sky = random_sky(rng)
    summer = replace(sky, elevation=rng.uniform(1, 1.35), bare_share=0)
    winter = replace(later_sky(rng, sky, 1), elevation=rng.uniform(0.38, 0.68))
    return [summer, winter][:: rng.choice([1, -1])]


def with_glints(rng: Generator, scene: Scene) -> Scene:
    """Some roofs, or one slope of each, mirror the sun into this view alone."""
    gains = np.where(rng.random(MATERIALS) < 0.12, rng.uniform(1.5, 7, MATERIALS), 1).astype(np.float32)
    gains[:FIRST_BUILT] = 1
    slope = np.gradient(scene.solid, axis=int(rng.integers(2))) * int(rng.choice([1, -1]))
    return replace(scene, albedo=scene.albedo * np.where(slope >= 0, gains[scene.material], np.float32(1)))


def regrown(rng: Generator, scene: Scene, change: float) -> Scene:
    """Boughs that wind and growth have moved, and that so shade each other in another way."""
    sway = fractal_noise(rng, scene.solid.shape, 3 / scene.cell_m, 2, 0.8) * rng.uniform(
        0, 0.15 + 0.6 * change
    )
    return replace(
        scene, crown_top=np.where(scene.crown_top > NO_CROWN_M, scene.crown_top + sway, scene.crown_top)
    )


def with_cars(rng: Generator, scene: Scene, occupancy: float, height_m: float) -> Scene:
    parked = replace(
        scene, solid=scene.solid.copy(), albedo=scene.albedo.copy(), material=scene.material.copy()
    )
    for bay in scene.parking:
        if rng.random() < occupancy:
            roof_m = scene.solid[scene.cell_at(bay.x, bay.y)] + height_m
            paint = Finish(log_uniform(rng, 0.04, 1.1), rib_m=2.1, rib_contrast=-0.55)
            parked.build(bay, paint, FIRST_BUILT, roof_m)
    return parked


def weathered(rng: Generator, scene: Scene, textures: Textures, change: float) -> Scene:
    """The same shapes with other surfaces: growth, damp, repainting, harvests and sometimes snow."""
    shape, cell_m = scene.solid.shape, scene.cell_m
    aged = replace(scene, albedo=scene.albedo.copy(), material=scene.material.copy())
    for _ in range(rng.poisson(2.5 * change)):
        patch = scene.random_plot(rng, 4, 35)
        finish = Finish(log_uniform(rng, 0.1, 0.5), textures.draw(rng, "land"), rng.uniform(0.2, 1))
        aged.paint(patch, finish, LAND, rng.random() < 0.5)
    albedo = np.where(scene.material < FIRST_BUILT, aged.albedo, scene.albedo)
    gains = np.exp(rng.normal(0, 0.06 + 0.22 * change, MATERIALS)).astype(np.float32)
    blotchiness = np.full(MATERIALS, 0.045, np.float32)
    blotchiness[[LAND, PAVING]] = rng.uniform(0.04, 0.22), 0.07
    blotches = fractal_noise(rng, shape, 16 / cell_m, 2, rng.uniform(0.65, 1))
    albedo *= gains[scene.material] * np.exp(change * blotchiness[scene.material] * blotches)
    if rng.random() < 0.4 * change:
        # Puddles and the shade of unseen things: a patch that fails to match need not stand up.
        stains = fractal_noise(rng, shape, log_uniform(rng, 4, 16) / cell_m, 2, 0.65) - rng.uniform(0.7, 1.5)
        albedo *= 1 - rng.uniform(0.3, 0.75) * np.clip(3 * stains, 0, 1)
    if change > 0.5 and rng.random() < 0.07:
        snow = np.clip(blotches + rng.uniform(0, 2), 0, 1) * (scene.material != PAVING)
        albedo += snow * 0.9 * (0.8 - albedo)
    # Leaves never match exactly, even within one pass: each view sees others.
    leaves = fractal_noise(rng, shape, 2 / cell_m, 1.8, 1.1) * (rng.uniform(0.04, 0.15) + 0.15 * change)
    crown_albedo = scene.crown_albedo * np.exp(leaves + rng.normal(0, 0.3) * change * (1 + scene.deciduous))
    return replace(scene, albedo=albedo, crown_albedo=crown_albedo)
