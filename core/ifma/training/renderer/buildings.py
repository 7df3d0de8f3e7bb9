"""Houses, halls and towers."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ifma.training.renderer.noise import log_uniform
from ifma.training.renderer.scene import FIRST_BUILT, MATERIALS, Finish, FlatRoof, Plot, Roof, Scene
from ifma.training.renderer.textures import Textures


def random_facades(rng: Generator) -> np.ndarray:
    """See `Scene.facades`."""
    tone = np.exp(rng.uniform(np.log(0.08), np.log(0.7), MATERIALS))
    windows = rng.uniform(-0.3, 0.85, MATERIALS) * (rng.random(MATERIALS) < 0.8)
    bay_m = np.where(rng.random(MATERIALS) < 0.25, 1e3, rng.uniform(1.5, 7, MATERIALS))
    return np.column_stack([tone, windows, bay_m, rng.uniform(2.8, 4.5, MATERIALS)]).astype(np.float32)


class Builder:
    def __init__(self, rng: Generator, scene: Scene, textures: Textures) -> None:
        self._rng, self._scene = rng, scene
        self._roofings = [textures.draw(rng, kind) for kind in ("roof", "roof", "roof", "paved", "land")]

    def house(self, plot: Plot, height_m: float, pitched_share: float) -> None:
        rng = self._rng
        finish, material, eaves_m = self._finish(), self._material(), self._ground_m(plot) + height_m
        if rng.random() > pitched_share:
            self._flat_top(plot, finish, material, eaves_m)
            return
        roof, pitch = Roof.GABLE if rng.random() < 0.55 else Roof.HIP, rng.uniform(0.2, 0.9)
        finish = replace(finish, contrast=0.5 * finish.contrast, rim=1)
        self._scene.build(plot, finish, material, eaves_m, roof, pitch * plot.half_width)
        for _ in range(rng.integers(3)):
            width = plot.half_width * rng.uniform(0.4, 0.9)
            along, across = rng.uniform(-0.6, 0.6) * plot.half_length, rng.uniform(-1, 1) * plot.half_width
            wing = plot.part(along, across, 1.3 * width, width, np.pi / 2)
            self._scene.build(wing, finish, material, eaves_m - rng.uniform(0, 1), roof, pitch * width)
        self._clutter(plot, eaves_m + pitch * plot.half_width / 2, int(rng.integers(3)), 0.6)

    def complex(self, plot: Plot, height_m: float) -> None:
        """Several joined volumes: a hall, an office block or a tower on its podium."""
        rng = self._rng
        finish, material, ground_m = self._finish(), self._material(), self._ground_m(plot)
        for index in range(rng.integers(1, 7)):
            is_podium = index == 0 and rng.random() < 0.6
            length, width = rng.uniform(0.7, 1, 2) if is_podium else rng.uniform(0.18, 0.7, 2)
            part = plot.part(
                rng.uniform(-1, 1) * (1 - length) * plot.half_length,
                rng.uniform(-1, 1) * (1 - width) * plot.half_width,
                length * plot.half_length,
                width * plot.half_width,
                rng.uniform(-1, 1) * (rng.random() < 0.12),
            )
            share = 1 if rng.random() < 0.4 else rng.uniform(0.3, 1)
            eaves_m = ground_m + (
                min(height_m * share, rng.uniform(5, 25)) if is_podium else height_m * share
            )
            if rng.random() < 0.5:
                finish, material = self._finish(), self._material()
            if rng.random() < 0.75:
                self._flat_top(part, finish, material, eaves_m)
            else:
                roof = Roof(int(rng.integers(Roof.GABLE, Roof.DRAPED)))
                rise_m = 2 if roof == Roof.SAWTOOTH else rng.uniform(0.05, 0.6) * part.half_width
                self._scene.build(part, finish, material, eaves_m, roof, rise_m, rng.random() < 0.2)

    def wings(self, plot: Plot, height_m: float) -> None:
        """Slabs that meet, as in a hospital or a city block, around courts that lie in their shade."""
        rng = self._rng
        finish, material, ground_m = self._finish(), self._material(), self._ground_m(plot)
        if rng.random() < 0.55:
            podium_m = ground_m + min(rng.uniform(4, 20), 0.6 * height_m)
            self._flat_top(plot, self._finish(), self._material(), podium_m)
        half_m = min(rng.uniform(4, 11), 0.4 * plot.half_width, 0.4 * plot.half_length)
        is_pitched = height_m < 25 and rng.random() < 0.3
        for frame in (plot, plot.part(0, 0, plot.half_width, plot.half_length, np.pi / 2)):
            for place in rng.choice([-1, 0, 1], rng.choice([1, 2, 3], p=(0.3, 0.55, 0.15)), replace=False):
                length = frame.half_length * min(rng.uniform(0.5, 1.6), 1)
                along, across = rng.choice([-1, 1]) * (frame.half_length - length), frame.half_width - half_m
                turn = rng.uniform(-0.8, 0.8) * (rng.random() < 0.12)
                wing = frame.part(along, place * across, length, half_m, turn)
                eaves_m = ground_m + height_m * min(rng.uniform(0.4, 1.7), 1)
                if rng.random() < 0.25:
                    finish, material = self._finish(), self._material()
                if is_pitched:
                    self._scene.build(wing, finish, material, eaves_m, Roof.HIP, 0.55 * half_m)
                else:
                    self._flat_top(wing, finish, material, eaves_m)

    def tower(self, plot: Plot, height_m: float) -> None:
        self._flat_top(plot, self._finish(), self._material(), self._ground_m(plot) + height_m)

    def wall(self, plot: Plot, height_m: float) -> None:
        """A fence, a lorry or, when it is wide, a raised road."""
        self._scene.build(plot, self._finish(), self._material(), self._ground_m(plot) + height_m)

    def _flat_top(self, plot: Plot, finish: Finish, material: int, eaves_m: float) -> None:
        rng = self._rng
        roof = Roof.PARAPET if rng.random() < 0.6 else Roof.FLAT
        rounded = rng.random() < 0.06
        self._scene.build(plot, finish, material, eaves_m, roof, rng.uniform(0.2, 1.3), rounded)
        if rounded:
            return
        self._scene.flat_roofs.append(FlatRoof(plot, eaves_m, finish.tone, material))
        area_m2 = 4 * plot.half_length * plot.half_width
        self._clutter(plot, eaves_m, rng.poisson(min(area_m2 * log_uniform(rng, 3e-4, 0.03), 40)), 2.5)
        if area_m2 > 900 and rng.random() < 0.15:
            self._scene.parking += parking_rows(plot.part(0, 0, plot.half_length - 3, plot.half_width - 3))

    def _clutter(self, plot: Plot, roof_m: float, count: int, largest_m: float) -> None:
        rng = self._rng
        for along, across in rng.uniform(-0.8, 0.8, (count, 2)):
            sides = log_uniform(rng, 0.3, largest_m), log_uniform(rng, 0.3, largest_m)
            unit = plot.part(along * plot.half_length, across * plot.half_width, *sides)
            top_m = roof_m + rng.uniform(0.1, 1) * (0.8 + min(sides))
            self._scene.build(unit, Finish(log_uniform(rng, 0.07, 0.9)), self._material(), top_m)

    def _finish(self) -> Finish:
        rng = self._rng
        return Finish(
            tone=log_uniform(rng, 0.08, 1.0),
            texture=self._roofings[rng.integers(len(self._roofings))],
            contrast=log_uniform(rng, 0.015, 0.8),
            texel_m=log_uniform(rng, 0.15, 0.6),
            rib_m=log_uniform(rng, 0.8, 8),
            rib_contrast=rng.normal(0, 0.15) * (rng.random() < 0.3),
            rim=log_uniform(rng, 0.6, 2),
        )

    def _material(self) -> int:
        return int(self._rng.integers(FIRST_BUILT, MATERIALS))

    def _ground_m(self, plot: Plot) -> float:
        return float(self._scene.terrain[self._scene.cell_at(plot.x, plot.y)])


def parking_rows(lot: Plot) -> list[Plot]:
    """A car-sized plot for each bay of a car park."""
    return [
        lot.part(along, across + side, 2.2, 0.9, np.pi / 2)
        for across in np.arange(5 - lot.half_width, lot.half_width - 5, 17)
        for side in (-2.6, 2.6)
        for along in np.arange(2 - lot.half_length, lot.half_length - 2, 2.7)
    ]
