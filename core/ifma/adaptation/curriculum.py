"""How a student is taught: the recipe, the loss, and which appearances of a pair it sees."""

from __future__ import annotations

from dataclasses import replace
from itertools import product

import numpy as np

from ifma.adaptation.lessons import REAL
from ifma.training.recipes import FINE_TUNING, PAPER, Recipe

# The weights of the photometric and the smoothness term. (a) differs from (b) by its teacher.
LOSSES = {"a": (0, 0), "b": (0, 0), "c": (0.1, 0), "d": (0.1, 0.1)}
_LABEL_WEIGHT = 0.05
PUBLISHED = replace(PAPER, rate=5e-5, crop_height=512, crop_width=512, label_weight=_LABEL_WEIGHT)
_COMPACT = replace(FINE_TUNING, rate=8e-4, batch_size=4, validation_pixels=400_000)
_VARIANTS_A_PAIR = 4
Looks = tuple[str, str]


def recipe_for(preset: str, loss: str, is_compact: bool) -> Recipe:
    recipe = _COMPACT if preset == "auto" and is_compact else PUBLISHED
    photometric, smoothness = (weight * recipe.label_weight / _LABEL_WEIGHT for weight in LOSSES[loss])
    return replace(recipe, photometric_weight=photometric, smoothness_weight=smoothness)


def combinations(subset: str, looks: list[list[str]], seed: list[int]) -> list[Looks]:
    """Equally likely pairs of looks, from those that each view has. `seed` should be the pair's own."""
    every = list(product(looks[0], looks[1]))
    synchronic = [(left, right) for left, right in every if left == right != REAL]
    diachronic = [(left, right) for left, right in every if left != right]
    rng, half = np.random.default_rng(seed), _VARIANTS_A_PAIR // 2
    mixed = [part[index] for part in (synchronic, diachronic) for index in rng.permutation(len(part))[:half]]
    real = [(REAL, REAL)]
    return {
        "S1": real,
        "S2": real + synchronic,
        "S3": real + mixed,
        "all": every,
        "auto": every + real * max(len(every) - 2, 0),
    }[subset]
