"""Whole scenes: towns laid out on a street grid, wild land, and photographs draped on their heights."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.random import Generator

from ifma.training.renderer.buildings import Builder, parking_rows, random_facades
from ifma.training.renderer.noise import fractal_noise, log_uniform
from ifma.training.renderer.roofs import dress_roofs
from ifma.training.renderer.scene import LAND, NO_CROWN_M, PAVING, WATER, Finish, Plot, Scene
from ifma.training.renderer.terrain import make_terrain
from ifma.training.renderer.textures import FLAIR_CELL_M, Textures
from ifma.training.renderer.trees import plant_trees, with_lobes


@dataclass(frozen=True)
class Style:
    """`uses` weighs the blocks: houses, dense housing, complexes, car parks, open land. None is wild land."""

    uses: tuple[float, float, float, float, float] | None
    slope: float
    tallest_m: float
    tree_cover: float
    has_water: bool = False
    # Of the complexes, the share built as wings around courts.
    winged_share: float = 0


TOWN = Style((3, 1.5, 3, 1, 1), slope=0.05, tallest_m=40, tree_cover=0.15)
_SHRUB_RADII_M, _COARSEST_SHRUB_CELL_M = (1.2, 2.4), 0.6


def random_scene(rng: Generator, shape: tuple[int, int], cell_m: float, textures: Textures) -> Scene:
    """A scene from the training mixture."""
    kind = rng.choice(6, p=(0.36, 0.08, 0.19, 0.11, 0.12, 0.14))
    gentle = log_uniform(rng, 0.004, 0.06) if rng.random() < 0.8 else rng.uniform(0.06, 0.25)
    trees, water = log_uniform(rng, 0.02, 0.5), rng.random() < 0.12
    if kind == 5 and textures.draped:
        return _draped_scene(rng, shape, cell_m, textures, gentle)
    wild_cover = rng.random() * (rng.random() < 0.6)
    style = (
        Style((0.5, 0.5, 7, 1.5, 0.7), gentle, log_uniform(rng, 18, 110), trees, water, 0.55),
        Style((1, 0, 3, 2, 3), gentle, log_uniform(rng, 7, 20), trees, water, 0.2),
        Style((6, 0.5, 0.7, 0.3, 1.5), gentle, 15, log_uniform(rng, 0.15, 0.9), water, 0.3),
        Style((1, 6, 2, 0.3, 0.5), gentle, log_uniform(rng, 10, 35), trees, False, 0.8),
        Style(None, log_uniform(rng, 0.08, 0.9), 0, wild_cover, water),
        Style(None, gentle, 0, wild_cover, water),
    )[kind]
    scene = make_scene(rng, shape, cell_m, textures, style)
    dress_roofs(rng, scene)
    if cell_m < _COARSEST_SHRUB_CELL_M and rng.random() < 0.6:
        plant_trees(rng, scene, textures, log_uniform(rng, 0.01, 0.1), _SHRUB_RADII_M)
    return with_lobes(rng, scene) if rng.random() < 0.6 else scene


def make_scene(
    rng: Generator, shape: tuple[int, int], cell_m: float, textures: Textures, style: Style
) -> Scene:
    scene = _bare_scene(rng, shape, cell_m, style.slope)
    _cover_land(rng, scene, textures)
    if style.uses:
        _Town(rng, scene, textures, style).lay_out()
    if style.has_water:
        _flood(rng, scene)
    if style.tree_cover:
        plant_trees(rng, scene, textures, style.tree_cover)
    return scene


def _bare_scene(rng: Generator, shape: tuple[int, int], cell_m: float, slope: float) -> Scene:
    terrain = make_terrain(rng, shape, cell_m, slope)
    return Scene(
        cell_m,
        terrain,
        solid=terrain.copy(),
        albedo=np.zeros(shape, np.float32),
        material=np.full(shape, LAND, np.uint8),
        crown_top=np.full(shape, NO_CROWN_M, np.float32),
        crown_bottom=np.zeros(shape, np.float32),
        crown_albedo=np.zeros(shape, np.float32),
        deciduous=np.zeros(shape, np.float32),
        facades=random_facades(rng),
    )


def _land_finish(rng: Generator, textures: Textures, cell_m: float) -> Finish:
    return Finish(
        tone=log_uniform(rng, 0.12, 0.4),
        texture=textures.draw(rng, "land"),
        contrast=log_uniform(rng, 0.3, 1.4),
        texel_m=cell_m * log_uniform(rng, 0.9, 2.2),
        rib_m=log_uniform(rng, 1.2, 6),
        rib_contrast=rng.normal(0, 0.2) * (rng.random() < 0.1),
    )


def _cover_land(rng: Generator, scene: Scene, textures: Textures) -> None:
    width_m, height_m = scene.size_m
    reach_m = width_m + height_m
    whole = Plot(width_m / 2, height_m / 2, reach_m, reach_m, rng.uniform(0, np.pi))
    scene.paint(whole, _land_finish(rng, textures, scene.cell_m), LAND)
    for _ in range(rng.poisson(width_m * height_m / 12000)):
        patch = scene.random_plot(rng, 10, 60)
        scene.paint(patch, _land_finish(rng, textures, scene.cell_m), LAND, rng.random() < 0.5)


def _flood(rng: Generator, scene: Scene) -> None:
    shore = fractal_noise(rng, scene.solid.shape, 120 / scene.cell_m, 8, 0.4)
    wet = shore > np.quantile(shore[::8, ::8], rng.uniform(0.55, 0.9))
    level_m = np.quantile(scene.terrain[wet], 0.1) - rng.uniform(0.3, 2)
    wet &= scene.terrain < level_m + 5
    scene.solid[wet], scene.material[wet], scene.albedo[wet] = level_m, WATER, log_uniform(rng, 0.03, 0.15)


def _draped_scene(
    rng: Generator, shape: tuple[int, int], cell_m: float, textures: Textures, slope: float
) -> Scene:
    scene = _bare_scene(rng, shape, cell_m, slope)
    photo, heights = textures.draped[rng.integers(len(textures.draped))]
    zoom = rng.uniform(0.7, 1.1)
    placement = cv2.getRotationMatrix2D((256, 256), rng.uniform(0, 360), zoom)
    photo, heights = (
        cv2.warpAffine(raster.astype(np.float32), placement, shape[::-1], borderMode=cv2.BORDER_REFLECT)
        for raster in (photo, heights)
    )
    scene.albedo = 0.02 + 0.8 * (photo / 255) ** 1.8
    # A count is as tall as a pixel is wide, so heights follow the zoom.
    scene.solid += heights * max(cell_m * zoom, FLAIR_CELL_M)
    return scene


class _Town:
    def __init__(self, rng: Generator, scene: Scene, textures: Textures, style: Style) -> None:
        self._rng, self._scene, self._textures, self._style = rng, scene, textures, style
        self._builder = Builder(rng, scene, textures)
        self._pitched_share = rng.choice([0.1, 0.7, 0.95])

    def lay_out(self) -> None:
        rng, scene = self._rng, self._scene
        width_m, height_m = scene.size_m
        reach_m = np.hypot(width_m, height_m) / 2
        grid = Plot(width_m / 2, height_m / 2, reach_m, reach_m, rng.uniform(0, np.pi))
        alongs, acrosses = (
            np.cumsum(rng.uniform(low, high, int(2 * reach_m / low) + 3)) - reach_m - high
            for low, high in ((50, 130), (40, 90))
        )
        blocks = [
            grid.part((west + east) / 2, (north + south) / 2, (east - west) / 2 - 5, (south - north) / 2 - 5)
            for west, east in pairwise(alongs)
            for north, south in pairwise(acrosses)
        ]
        blocks = [block for block in blocks if self._in_view(block, block.half_length)]
        makers = (self._houses, self._dense_housing, self._complexes, self._car_park, self._open_land)
        weights = np.array(self._style.uses)
        for along in alongs[np.abs(alongs) < reach_m]:
            self._street(grid.part(along, 0, reach_m, rng.uniform(3, 7), np.pi / 2))
        for across in acrosses[np.abs(acrosses) < reach_m]:
            self._street(grid.part(0, across, reach_m, rng.uniform(3, 7)))
        for block in blocks:
            makers[rng.choice(len(makers), p=weights / weights.sum())](block)
        if rng.random() < 0.1:
            flyover = grid.part(0, rng.uniform(-40, 40), reach_m, rng.uniform(4, 12), rng.uniform(0, np.pi))
            self._builder.wall(flyover, rng.uniform(5, 14))
            self._street(flyover)

    def _in_view(self, plot: Plot, margin_m: float) -> bool:
        width_m, height_m = self._scene.size_m
        return -margin_m < plot.x < width_m + margin_m and -margin_m < plot.y < height_m + margin_m

    def _pave(self, plot: Plot, most_contrast: float) -> None:
        rng = self._rng
        texture, contrast = self._textures.draw(rng, "paved"), log_uniform(rng, 0.1, 1) * most_contrast
        finish = Finish(log_uniform(rng, 0.1, 0.5), texture, contrast, rim=rng.uniform(1, 2))
        self._scene.paint(plot, finish, PAVING)

    def _street(self, street: Plot) -> None:
        rng = self._rng
        self._pave(street, 0.6)
        if rng.random() < 0.6:
            dashes = Finish(0.2, rib_m=rng.uniform(4, 12), rib_contrast=2.5)
            self._scene.paint(street.part(0, 0, street.half_length, 0.15), dashes, PAVING)
        alongs = rng.uniform(-1, 1, int(street.half_length * rng.uniform(0, 0.2))) * street.half_length
        lane_m = street.half_width - 1.5
        self._scene.parking += [
            street.part(along, rng.uniform(-lane_m, lane_m), 2.2, 0.9) for along in alongs
        ]

    def _lots(self, block: Plot, length_m: float, width_m: float) -> list[Plot]:
        columns = max(round(2 * block.half_length / length_m), 1)
        rows = max(round(2 * block.half_width / width_m), 1)
        length, width = block.half_length / columns, block.half_width / rows
        lots = [
            block.part((2 * column + 1 - columns) * length, (2 * row + 1 - rows) * width, length, width)
            for column in range(columns)
            for row in range(rows)
        ]
        return [lot for lot in lots if self._in_view(lot, length + width)]

    def _houses(self, block: Plot) -> None:
        rng = self._rng
        for lot in self._lots(block, rng.uniform(15, 28), rng.uniform(20, 35)):
            if rng.random() < 0.6:
                self._pave(lot.part(rng.uniform(-1, 1) * lot.half_length, 0, 1.8, lot.half_width), 0.5)
            if rng.random() < 0.4:
                self._builder.wall(lot.part(lot.half_length, 0, 0.25, lot.half_width), rng.uniform(1, 2.2))
            if rng.random() < 0.9:
                sides = lot.half_length * rng.uniform(0.5, 0.85), rng.uniform(3.5, 6.5)
                along, across = rng.uniform(-2, 2, 2)
                house = lot.part(along, across, *sides, rng.normal(0, 0.08))
                self._builder.house(house, rng.uniform(2.7, 7), max(self._pitched_share, 0.7))

    def _dense_housing(self, block: Plot) -> None:
        rng = self._rng
        self._pave(block, 1)
        typical_m, gap_m = rng.uniform(4, min(self._style.tallest_m, 25)), rng.choice([0, 0.7, 3])
        for lot in self._lots(block, rng.uniform(9, 26), rng.uniform(11, 22)):
            if rng.random() < 0.85:
                sides = max(lot.half_length - gap_m, 3), max(lot.half_width * rng.uniform(0.7, 1) - gap_m, 3)
                house = lot.part(0, rng.uniform(-1, 1), *sides)
                self._builder.house(house, typical_m * rng.uniform(0.6, 1.25), self._pitched_share)

    def _complexes(self, block: Plot) -> None:
        rng = self._rng
        if rng.random() < 0.75:
            self._pave(block, 1.2)
        for lot in self._lots(block, rng.uniform(40, 130), rng.uniform(40, 90)):
            is_winged = self._style.winged_share and rng.random() < self._style.winged_share
            build = self._builder.wings if is_winged else self._builder.complex
            build(lot, log_uniform(rng, 0.25, 1) * self._style.tallest_m + 2)
            for along, across in rng.uniform(-1, 1, (rng.integers(4), 2)):
                lorry = lot.part(along * lot.half_length, across * lot.half_width, rng.uniform(2, 7), 1.3)
                self._builder.wall(lorry, rng.uniform(2, 4))

    def _car_park(self, block: Plot) -> None:
        self._pave(block, 0.5)
        bays = [bay for bay in parking_rows(block) if self._in_view(bay, 0)]
        line = Finish(self._rng.uniform(0.25, 0.7))
        for bay in bays:
            self._scene.paint(bay.part(0, 1.35, 2.6, 0.12), line, PAVING)
        self._scene.parking += bays

    def _open_land(self, block: Plot) -> None:
        self._scene.paint(block, _land_finish(self._rng, self._textures, self._scene.cell_m), LAND)
