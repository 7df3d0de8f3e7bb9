"""Scoring a network on the crops that were kept aside, and picturing its errors."""

from __future__ import annotations

import cv2
import numpy as np
import torch
from torch.utils._pytree import tree_map_only

from ifma.evaluation.plots import colours_of
from ifma.evaluation.scales import DISPARITY
from ifma.matching.inputs import InputMaker
from ifma.matching.matcher import SIZE_STEP
from ifma.matching.network_matcher import matches_of, settled
from ifma.models.devices import mixed_precision
from ifma.models.network import StereoNetwork
from ifma.training.batches import Crop
from ifma.training.team import Team

_SPARE_PX, _MOST_CANDIDATES = 12, 512
_PICTURED, _PICTURE_SHAPE = 3, (192, 384)


class Validation:
    """Each process scores its share of the crops."""

    def __init__(self, crops: list[Crop], make_inputs: InputMaker, team: Team) -> None:
        self._make_inputs, self._team = make_inputs, team
        self._windows = [_window(crop, make_inputs) for crop in crops[team.rank :: team.size]]
        self._frozen: dict[int, object] = {}

    def score(self, network: StereoNetwork) -> tuple[dict, bytes]:
        """EPE and D1 over all labels, and a PNG of some crops beside their errors."""
        network.eval()
        sums, pictures = np.zeros(3), []
        for index, (channels, truth) in enumerate(self._windows):
            error = np.abs(self._disparity(network, index, channels) - truth)
            scored = error[np.isfinite(truth)].astype(np.float64)
            sums += scored.sum(), (~(scored <= DISPARITY.threshold)).sum(), scored.size
            if index < _PICTURED:
                pictures.append(_picture(channels[0][0], error))
        network.train()
        total, wrong, pixels = self._team.total(sums.tolist())
        png = _png_of(pictures) if pictures else b""
        return {"epe": total / pixels, "d1": 100 * wrong / pixels}, png

    @torch.no_grad()
    def _disparity(
        self, network: StereoNetwork, index: int, channels: tuple[np.ndarray, np.ndarray]
    ) -> np.ndarray:
        inputs, device = self._make_inputs([channels]), self._team.device
        with mixed_precision(device):
            if index not in self._frozen:
                self._frozen[index] = tree_map_only(
                    torch.Tensor, torch.Tensor.cpu, network.with_frozen(inputs).frozen
                )
            frozen = tree_map_only(torch.Tensor, lambda part: part.to(device), self._frozen[index])
            (match,) = matches_of(network(inputs._replace(frozen=frozen)))
        return (settled(match, np.isfinite(channels[0][0])) if network.config.settle else match).disparity


def _window(crop: Crop, make_inputs: InputMaker) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray]:
    """The channels, and the truth in candidates."""
    low, high = (
        crop.range_px or np.nanpercentile(crop.disparity, (0.02, 99.98)) + np.array([-1, 1]) * _SPARE_PX
    )
    count = int(np.clip(SIZE_STEP * np.ceil((high - low) / SIZE_STEP), 2 * SIZE_STEP, _MOST_CANDIDATES))
    channels = make_inputs.channels(crop.left, crop.strip(int(low), count))
    return channels, np.where(np.isnan(channels[0][0]), np.nan, crop.disparity - int(low))


def _picture(grey: np.ndarray, error: np.ndarray) -> np.ndarray:
    """The middle of the image and of its errors: `2 x H x W x 4`."""
    top, left = np.maximum(np.subtract(grey.shape, _PICTURE_SHAPE) // 2, 0)
    middle = np.s_[top : top + _PICTURE_SHAPE[0], left : left + _PICTURE_SHAPE[1]]
    ramps = [(-1.6, "#000000"), (2.0, "#ffffff")], DISPARITY.absolute_ramp("paper")
    return np.stack(
        [colours_of(values[middle], ramp) for values, ramp in zip((grey, error), ramps, strict=True)]
    )


def _png_of(pictures: list[np.ndarray]) -> bytes:
    width = max(picture.shape[2] for picture in pictures) + 4
    rows = [
        np.hstack(list(np.pad(picture, ((0, 0), (0, 4), (0, width - picture.shape[2]), (0, 0)))))
        for picture in pictures
    ]
    return cv2.imencode(".png", cv2.cvtColor(np.vstack(rows), cv2.COLOR_RGBA2BGRA))[1].tobytes()
