"""The learned matcher."""

from __future__ import annotations

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor

from ifma.errors import IfmaError
from ifma.matching.batching import Batcher
from ifma.matching.inputs import InputMaker
from ifma.matching.matcher import FINAL, SMALLEST_PART_PX, Explanation, Match, Matcher, TileTooLargeError
from ifma.matching.second_view import is_unsure, with_second_view
from ifma.models.devices import free_bytes, mixed_precision, working_bytes
from ifma.models.network import ALIGNED, INITIAL, PLAIN, Inputs, Prediction, StereoNetwork
from ifma.models.volume import SCALE

_NEIGHBOURHOOD_PX = 8
# On real images, unsure estimates stand too high more often than too low.
_DOWNWARD, _UPWARD = 0.35, 0.1
_PROCESSOR_BYTES = 2 << 30
Channels = tuple[np.ndarray, np.ndarray]


class NetworkMatcher(Matcher):
    has_steps = True

    def __init__(self, network: StereoNetwork, name: str, device: torch.device, quick: bool = False) -> None:
        self._looks_twice = network.config.second_view and not quick
        self._network = network.eval().to(device)
        self._device = device
        self._inputs = InputMaker(network.config, device)
        self.name, self.device, self.colour = name, str(device), network.config.colour
        self.notices = tuple(filter(None, [self._inputs.notice]))
        self._budget = int(0.8 * free_bytes(device)) if device.type == "cuda" else _PROCESSOR_BYTES
        # On the processor, each tile has a core to itself instead.
        self._batcher = Batcher(self._match_batch) if device.type == "cuda" else None

    def __call__(self, left: np.ndarray, strip: np.ndarray) -> Match:
        match, valid = self._match_once(left, strip), np.isfinite(np.atleast_3d(left)[..., 0])
        if self._looks_twice and is_unsure(match, valid):
            match = with_second_view(match, left, strip, self._match_once)
        return self._finished(match, valid)

    def fits(self, pixels: int, count: int) -> bool:
        return (bool(self._batcher) or super().fits(pixels, count)) and self._bytes_for(
            pixels, count
        ) <= self._budget

    def explain(self, left: np.ndarray, strip: np.ndarray, row: int, column: int) -> Explanation:
        channels = self._inputs.channels(left, strip)
        inputs = self._inputs([channels])
        prediction = self._predict(inputs, upsample_steps=True)
        (match,) = matches_of(prediction, keep_steps=True)
        final = self._finished(match, np.isfinite(channels[0][0]))
        steps = {} if inputs.hints is None else {"SGM": inputs.hints[0, 0].cpu().numpy()}
        steps |= {_plain_words(name): step for name, step in (match.steps | {FINAL: final.disparity}).items()}
        probability = prediction.logits[0, row // SCALE, column // SCALE].softmax(-1).cpu().numpy()
        count = strip.shape[1] - left.shape[1]
        return Explanation(
            "Network probability",
            np.interp(np.arange(count), np.arange(0, count, count // len(probability)), probability),
            {name: float(step[row, column]) for name, step in steps.items()},
            float(final.uncertainty[row, column]),
        )

    def _match_once(self, left: np.ndarray, strip: np.ndarray) -> Match:
        channels = self._inputs.channels(left, strip)
        if not self._batcher:
            return self._match_batch([channels])[0]
        needed = self._bytes_for(left.shape[0] * left.shape[1], strip.shape[1] - left.shape[1])
        return self._batcher(channels, (left.shape, strip.shape), self._budget // needed)

    def _finished(self, match: Match, valid: np.ndarray) -> Match:
        config = self._network.config
        match = settled(match, valid) if config.settle else match
        return replace(match, uncertainty=match.uncertainty + np.float32(config.error_floor_px))

    def _bytes_for(self, pixels: int, count: int) -> int:
        return working_bytes(self._network.config, pixels, count)

    def _match_batch(self, batch: list[Channels]) -> list[Match]:
        try:
            return matches_of(self._predict(self._inputs(batch), self.keeps_steps), self.keeps_steps)
        except torch.OutOfMemoryError:
            pass  # Leaving the handler frees the tensors that its traceback holds.
        left, strip = batch[0]
        tried = len(batch) * self._bytes_for(left[0].size, strip.shape[-1] - left.shape[-1])
        # By what was tried alone, since every tile that was already waiting will fail too.
        self._budget = min(self._budget, tried // 2)
        if len(batch) == 1 and left[0].size <= SMALLEST_PART_PX**2:
            raise IfmaError(f"{self.device} has too little free memory. Free some, or give --device cpu.")
        self.notices = (*self.notices, f"{self.device} ran out of memory, so smaller tiles were used.")
        raise TileTooLargeError

    def _predict(self, inputs: Inputs, upsample_steps: bool) -> Prediction:
        torch.set_num_threads(1)
        with torch.inference_mode(), mixed_precision(self._device):
            return self._network(inputs, upsample_steps)


def _plain_words(step: str) -> str:
    return {INITIAL: "Volume", FINAL: "Refined"}.get(step) or step.replace(PLAIN, "iteration").capitalize()


def matches_of(prediction: Prediction, keep_steps: bool = False) -> list[Match]:
    """Steps are named by their branch, and numbered as in the paper."""
    rasters: dict[str, Tensor] = {}
    number = 0
    for branch, _, fine in prediction.steps if keep_steps else ():
        number += branch not in (INITIAL, ALIGNED)
        rasters[branch if branch in (INITIAL, ALIGNED) else f"{branch} {number}"] = fine  # type: ignore[assignment]
    outputs = prediction.disparity, prediction.log_error.clamp(-4, 5).exp(), prediction.visible_logit > 0
    arrays = [output[:, 0].cpu().numpy() for output in (*outputs, *rasters.values())]
    return [
        Match(disparity, uncertainty, measured, dict(zip(rasters, steps, strict=True)))
        for disparity, uncertainty, measured, *steps in zip(*arrays, strict=True)
    ]


def settled(match: Match, valid: np.ndarray) -> Match:
    """Draw each pixel towards its surer neighbours, by a part of its own expected error at most."""
    disparity, uncertainty = match.disparity, match.uncertainty
    weights = (valid + np.float32(1e-4)) / uncertainty
    weighted, total = (
        cv2.GaussianBlur(raster, (0, 0), _NEIGHBOURHOOD_PX) for raster in (weights * disparity, weights)
    )
    change = np.clip(weighted / total - disparity, -_DOWNWARD * uncertainty, _UPWARD * uncertainty)
    return Match(disparity + change, uncertainty, match.measured, match.steps)
