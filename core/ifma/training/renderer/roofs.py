"""What lies on flat roofs. Much of it has strong edges and no height, which a matcher must learn to tell."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from ifma.training.renderer.noise import log_uniform
from ifma.training.renderer.scene import Finish, FlatRoof, Plot, Scene

_SMALLEST_HALF_SIDE_M = 3


def dress_roofs(rng: Generator, scene: Scene) -> None:
    """Give the flat roofs copings, patches, seams, ducts and plant rooms."""
    coped_share = rng.uniform(0.1, 0.9)
    for roof in scene.flat_roofs:
        if min(roof.plot.half_length, roof.plot.half_width) < max(_SMALLEST_HALF_SIDE_M, 6 * scene.cell_m):
            continue
        if rng.random() < 0.6:
            _mark(rng, scene, roof)
        if rng.random() < 0.4:
            _equip(rng, scene, roof)
        if rng.random() < coped_share:
            _cope(rng, scene, roof)


def _mark(rng: Generator, scene: Scene, roof: FlatRoof) -> None:
    plot = roof.plot
    marks = [_within(rng, plot, *rng.uniform(0.08, 0.6, 2)) for _ in range(rng.integers(4))]
    for along in np.linspace(-1, 1, rng.integers(2, 7))[1:-1] * plot.half_length:
        marks.append(plot.part(along, 0, rng.uniform(0.15, 0.4), plot.half_width))
    for layer, mark in enumerate(marks, 1):
        finish = Finish(min(roof.tone * log_uniform(rng, 0.45, 2.2), 1))
        # Built, not painted, so that it stays off any higher roof that overlaps this one.
        scene.build(mark, finish, roof.material, roof.height_m + 0.005 * layer)


def _equip(rng: Generator, scene: Scene, roof: FlatRoof) -> None:
    plot = roof.plot
    for _ in range(rng.integers(1, 6)):
        finish = Finish(log_uniform(rng, 0.12, 1), rim=log_uniform(rng, 0.7, 2.5))
        if rng.random() < 0.4:
            part, rise_m = _within(rng, plot, *rng.uniform(0.12, 0.45, 2)), rng.uniform(2, 6)
        else:
            shares = rng.permutation([rng.uniform(0.2, 0.7), rng.uniform(0.015, 0.05)])
            part, rise_m = _within(rng, plot, *shares), rng.uniform(0.3, 1.5)
        scene.build(part, finish, roof.material, roof.height_m + rise_m)


def _cope(rng: Generator, scene: Scene, roof: FlatRoof) -> None:
    plot, half_m = roof.plot, max(rng.uniform(0.2, 0.55), 0.6 * scene.cell_m)
    finish, top_m = Finish(rng.uniform(0.45, 1)), roof.height_m + rng.uniform(0.4, 1.4)
    for side in (-1, 1):
        for edge in (
            plot.part(side * (plot.half_length - half_m), 0, half_m, plot.half_width),
            plot.part(0, side * (plot.half_width - half_m), plot.half_length, half_m),
        ):
            scene.build(edge, finish, roof.material, top_m)


def _within(rng: Generator, plot: Plot, length_share: float, width_share: float) -> Plot:
    along, across = rng.uniform(-1, 1, 2) * (1 - length_share, 1 - width_share)
    return plot.part(
        along * plot.half_length,
        across * plot.half_width,
        length_share * plot.half_length,
        width_share * plot.half_width,
    )
