"""The learned matcher."""

from __future__ import annotations

import threading
from contextlib import nullcontext
from pathlib import Path

import cv2
import numpy as np
import torch

from ifma.matching.evidence import network_inputs
from ifma.matching.matcher import Explanation, Match
from ifma.matching.semiglobal import semi_global
from ifma.models.devices import choose_device, mixed_precision
from ifma.models.files import DEFAULT_MODEL, load_model
from ifma.models.network import Prediction
from ifma.models.volume import SCALE, peak_disparity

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
        return _match_of(self._predict(network_inputs(left, strip, semi_global(left, strip))), left)

    def explain(self, left: np.ndarray, strip: np.ndarray, row: int, column: int) -> Explanation:
        matched = semi_global(left, strip)
        prediction = self._predict(network_inputs(left, strip, matched))
        match, coarse = _match_of(prediction, left), (row // SCALE, column // SCALE)
        probability = prediction.logits.softmax(-1)
        steps = {
            "SGM": matched.disparity[row, column],
            "Volume": peak_disparity(probability)[0, 0][coarse],
            **{f"Iteration {number}": step[0, 0][coarse] for number, step in enumerate(prediction.steps, 1)},
            "Upsampled": prediction.upsampled[0, 0, row, column],
            "Refined": match.disparity[row, column],
        }
        return Explanation(
            "Network probability",
            probability[0][coarse].cpu().numpy(),
            {name: float(value) for name, value in steps.items()},
            float(match.uncertainty[row, column]),
        )

    def _predict(self, inputs: tuple[np.ndarray, ...]) -> Prediction:
        # Tiles already run one to a core.
        torch.set_num_threads(1)
        with self._turn, torch.inference_mode(), mixed_precision(self._device):
            return self._network(*(torch.from_numpy(array[None]).to(self._device) for array in inputs))


def _match_of(prediction: Prediction, left: np.ndarray) -> Match:
    outputs = prediction.disparity, prediction.log_error.clamp(-4, 5).exp(), prediction.visible_logit > 0
    disparity, uncertainty, measured = (output[0, 0].cpu().numpy() for output in outputs)
    return Match(_settled(disparity, uncertainty, np.isfinite(left)), uncertainty, measured)


def _settled(disparity: np.ndarray, uncertainty: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """Draw each pixel towards its surer neighbours, by a part of its own expected error at most."""
    weights = (valid + np.float32(1e-4)) / uncertainty
    weighted, total = (
        cv2.GaussianBlur(raster, (0, 0), _NEIGHBOURHOOD_PX) for raster in (weights * disparity, weights)
    )
    return disparity + np.clip(weighted / total - disparity, -_DOWNWARD * uncertainty, _UPWARD * uncertainty)
