"""The learned matcher."""

from __future__ import annotations

import threading
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch

from ifma.matching.evidence import network_inputs
from ifma.matching.matcher import Match
from ifma.matching.semiglobal import semi_global
from ifma.models.devices import choose_device, mixed_precision
from ifma.models.files import DEFAULT_MODEL, load_model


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
            return Match(*(output[0, 0].cpu().numpy() for output in outputs))
