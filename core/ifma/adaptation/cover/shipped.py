"""Land cover by the shipped network."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np
import torch

from ifma.adaptation.cover.network import MULTIPLE_PX, PIXEL_RANGE_M, load_network, network_input
from ifma.adaptation.patches import OTHER, WATER, Patch, grey_of
from ifma.models.devices import choose_device

# Heights are discarded on water, so only bodies that are large and sure count. Doubtful ones are shade.
_SURE_WATER, _LEAST_SURE_WATER_M2, _LEAST_SURE_SHARE = 0.95, 1500, 0.4
_MOST_UNEVEN = 0.2
_CONTEXT_M = 40


class NetworkCover:
    def __init__(self, path: Path, device: str) -> None:
        self.files, self._device = [path], choose_device(device)
        self._network = load_network(path).to(self._device)

    def classes(self, patch: Patch) -> np.ndarray:
        around = patch.box.grown(min(round(_CONTEXT_M / patch.pixel_m), 128)) & patch.view.box
        pixels = patch.read(around)
        image = network_input(pixels, patch.levels())
        scale = patch.pixel_m / float(np.clip(patch.pixel_m, *PIXEL_RANGE_M))
        size = [
            max(round(side * min(scale, 2) / MULTIPLE_PX), 1) * MULTIPLE_PX for side in around.shape[::-1]
        ]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 0.9 else cv2.INTER_CUBIC)
        with torch.inference_mode():
            logits = self._network(torch.from_numpy(image).permute(2, 0, 1)[None].to(self._device))
            chances = logits[0].softmax(0).permute(1, 2, 0).contiguous().cpu().numpy()
        chances = cv2.resize(chances, around.shape[::-1])
        classes = chances.argmax(2).astype(np.uint8)
        tone = grey_of(pixels) / patch.levels().span
        classes[classes == WATER] = OTHER
        classes[sure_water(chances[..., WATER] * np.isfinite(tone), tone, patch.pixel_m)] = WATER
        return classes[patch.box.within(around)]


def sure_water(chance: np.ndarray, tone: np.ndarray, pixel_m: float) -> np.ndarray:
    """The connected bodies of likely water that are even in tone and of which enough is nearly certain.

    `tone` is in units of the image's span.
    """
    count, bodies = cv2.connectedComponents((chance > 0.6).view(np.uint8))
    areas, sure = (
        np.bincount(own, minlength=count) for own in (bodies.ravel(), bodies[chance > _SURE_WATER])
    )
    kept = (sure * pixel_m**2 >= _LEAST_SURE_WATER_M2) & (sure >= _LEAST_SURE_SHARE * areas)
    for body in np.flatnonzero(kept):
        kept[body] = np.ptp(np.percentile(tone[bodies == body], (10, 90))) <= _MOST_UNEVEN
    return kept.take(bodies.astype(int))
