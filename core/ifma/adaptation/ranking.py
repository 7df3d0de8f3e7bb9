"""Which pairs are good enough to teach from."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from ifma.adaptation.similarity import Similarity

_KEPT_SHARE = 0.64
# Of the correlation of detail: below the floor a pair is never kept, and above the other it always is.
FLOOR, _BEYOND_DOUBT = 0.3, 0.7


def combined_scores(scores: Sequence[Similarity]) -> np.ndarray:
    distances = np.array([score.colour_distance for score in scores])
    farthest = np.percentile(distances, 95) or 1
    return (1 - np.minimum(distances, farthest) / farthest + [score.ssim for score in scores]) / 2


def rejections(scores: Sequence[Similarity]) -> list[str | None]:
    """Why each pair is left out; None for those that are kept."""
    rankings = {"colour and SSIM": combined_scores(scores)}
    if scores[0].dino is not None:
        rankings["DINO"] = np.array([score.dino for score in scores])
    sound = np.array([score.correlation >= FLOOR for score in scores])
    # Pairs under the floor rank last, so that a sound one is always among the best of both rankings.
    count = math.ceil(_KEPT_SHARE * len(scores))
    places = {name: np.argsort(np.lexsort((-values, ~sound))) for name, values in rankings.items()}

    def rejection(index: int) -> str | None:
        if not sound[index]:
            return "too little of its detail matches"
        low = [name for name, own in places.items() if own[index] >= count]
        return f"low in {' and in '.join(low)}" if low and scores[index].correlation < _BEYOND_DOUBT else None

    return [rejection(index) for index in range(len(scores))]
