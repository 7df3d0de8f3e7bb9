"""The learned matcher."""

from __future__ import annotations

import threading
from contextlib import nullcontext
from pathlib import Path

import cv2
import numpy as np
import torch

from ifma.matching.evidence import network_inputs
from ifma.matching.matcher import Match
from ifma.matching.semiglobal import semi_global
from ifma.models.devices import choose_device, mixed_precision
from ifma.models.files import DEFAULT_MODEL, load_model

_NEIGHBOURHOOD_PX = 8
# On real images, unsure estimates stand too high more often than too low.
_DOWNWARD, _UPWARD = 0.35, 0.1


class NetworkMatcher:
    def __init__(self, model: str, device: str) -> None:
        self._device = choose_device(device)
        self.name, self.device = model, str(self._device)
        self._network = (
            load_model(DEFAULT_MODEL if model == "default" else Path(model))[0].eval().to(self._device)
        )
        # One tile at a time on a GPU keeps its memory bounded.
        self._turn = threading.Lock() if self._device.type == "cuda" else nullcontext()

    def __call__(self, left: np.ndarray, strip: np.ndarray) -> Match:
        inputs = network_inputs(left, strip, semi_global(left, strip))
        # Tiles already run one to a core.
        torch.set_num_threads(1)
        with self._turn, torch.inference_mode(), mixed_precision(self._device):
            prediction = self._network(*(torch.from_numpy(array[None]).to(self._device) for array in inputs))
            outputs = (
                prediction.disparity,
                prediction.log_error.clamp(-4, 5).exp(),
                prediction.visible_logit > 0,
            )
            disparity, uncertainty, measured = (output[0, 0].cpu().numpy() for output in outputs)
        return Match(_settled(disparity, uncertainty, np.isfinite(left)), uncertainty, measured)


def _settled(disparity: np.ndarray, uncertainty: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Draw each pixel towards its surer neighbours, by a part of its own expected error at most."""
    weights = (valid + np.float32(1e-4)) / uncertainty
    weighted, total = (
        cv2.GaussianBlur(raster, (0, 0), _NEIGHBOURHOOD_PX) for raster in (weights * disparity, weights)
    )
    return disparity + np.clip(weighted / total - disparity, -_DOWNWARD * uncertainty, _UPWARD * uncertainty)
