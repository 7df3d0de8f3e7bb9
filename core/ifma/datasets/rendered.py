"""Rendered pairs as a data set on disk, for what needs whole pairs."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ifma.datasets.pairs import Dataset, LabelledPair
from ifma.progress import Progress
from ifma.training.pairs import render_pair
from ifma.training.rendered_crops import HELD_OUT_SEED, photograph
from ifma.training.renderer.textures import Textures


def render_dataset(folder: Path, count: int, textures: Textures, progress: Progress) -> Dataset:
    """Scenes that no training run sees, not even to validate."""

    def render(index: int) -> LabelledPair:
        rng = np.random.default_rng([HELD_OUT_SEED + 1, index])
        sides = render_pair(rng, textures)
        arrays = (*photograph(rng, *sides)[0], sides[0].disparity)
        paths = [folder / f"{index}_{role}.npy" for role in ("left", "right", "truth")]
        for path, array in zip(paths, arrays, strict=True):
            np.save(path, array)
        return LabelledPair(
            f"scene {index + 1}", str(index), paths[0], paths[1], paths[2], polarity="positive"
        )

    return Dataset("the renderer", list(progress.map(render, range(count), (0, 0), "Rendering")))
