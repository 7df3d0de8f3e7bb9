"""Labelled crops, from any source, as batches for a network."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from ifma.matching.inputs import InputMaker
from ifma.matching.matcher import SIZE_STEP
from ifma.matching.radiometry import from_0_to_1
from ifma.models.network import Inputs


class RealCrop(NamedTuple):
    """The photographs that a crop's variants were made from, and its pixels that show buildings."""

    left: np.ndarray
    strip: Callable[[int, int], np.ndarray]
    buildings: np.ndarray


class Crop(NamedTuple):
    """Normalised images, whose signed `disparity` grows with height and is NaN without a label.

    `strip` reads the right image for a least disparity and a count. `visible` is true where both views see
    land. `range_px` is the range to search, if it is fixed.
    """

    left: np.ndarray
    strip: Callable[[int, int], np.ndarray]
    disparity: np.ndarray
    visible: np.ndarray
    range_px: tuple[int, int] | None = None
    real: RealCrop | None = None
    weight: float = 1

    def jittered(self, rng: Generator) -> Crop:
        """Each image with a gain and an offset of its own."""
        gains, offsets = (
            rng.uniform(0.8, 1.2, 2).astype(np.float32),
            rng.normal(0, 0.15, 2).astype(np.float32),
        )
        return self._replace(
            left=self.left * gains[0] + offsets[0],
            strip=lambda least, count: self.strip(least, count) * gains[1] + offsets[1],
        )


class RealBatch(NamedTuple):
    """`B x C x H x W` from 0 to 1, the strip being wider; NaN on nodata. `buildings` has one channel.

    `is_real` marks the crops that have a real pair, and `share` is their part of the batch's weight.
    """

    left: Tensor
    strip: Tensor
    buildings: Tensor
    is_real: Tensor | bool = True
    share: float = 1


class Batch(NamedTuple):
    """`disparity` counts candidates, and is NaN without a label. It and `visible` are `B x 1 x H x W`."""

    inputs: Inputs
    disparity: Tensor
    visible: Tensor
    real: RealBatch | None = None
    weights: Tensor | float = 1


class CropSource(Protocol):
    most_candidates: int

    def crops(self, rng: Generator, step: int) -> list[Crop]:
        """One batch's. They depend only on the arguments, and threads may ask at once."""

    def held_out(self) -> list[Crop]:
        """Always the same, and never trained on."""


def batch_of(rng: Generator, crops: list[Crop], most_candidates: int, make_inputs: InputMaker) -> Batch:
    """Unless the range is fixed, the labels lie anywhere in it: a matcher must not learn where they are."""
    spans = [_span(crop) for crop in crops]
    if crops[0].range_px:
        needed = max(high - low for low, high in spans)
    else:
        needed = min(max(high - low for low, high in spans) + rng.uniform(6, 36), most_candidates)
    count = max(SIZE_STEP * int(np.ceil(needed / SIZE_STEP)), 2 * SIZE_STEP)
    pairs, labels, reals = [], [], []
    for crop, (low, high) in zip(crops, spans, strict=True):
        least = int(np.floor(low - rng.uniform(0.08, 0.92) * (count - (high - low)) * (not crop.range_px)))
        disparity, is_known = (
            crop.disparity - least,
            np.isfinite(crop.left).reshape(*crop.disparity.shape, -1).all(2),
        )
        labelled = (disparity >= 0) & (disparity <= count - 1) & is_known
        strip = crop.strip(least, count)
        pairs.append(make_inputs.channels(crop.left, strip))
        real = crop.real
        reals.append(
            (real.left, real.strip(least, count), real.buildings)
            if real
            else (crop.left, strip, labelled & False)
        )
        labels.append([np.where(labelled, disparity, np.nan), crop.visible & labelled])
    inputs = make_inputs(pairs)
    device = inputs.left.device
    disparity, visible = torch.from_numpy(np.array(labels, np.float32)).to(device).chunk(2, 1)
    weights = torch.tensor([crop.weight for crop in crops], device=device).view(-1, 1, 1, 1)
    return Batch(inputs, disparity, visible, _real_batch(crops, reals, device), weights)


def _real_batch(crops: list[Crop], images: list[tuple], device: torch.device) -> RealBatch | None:
    if not (share := sum(crop.weight for crop in crops if crop.real) / sum(crop.weight for crop in crops)):
        return None
    left, strip, buildings = (
        torch.from_numpy(np.stack(np.broadcast_arrays(*map(np.atleast_3d, part)))).movedim(-1, 1).to(device)
        for part in zip(*images, strict=True)
    )
    is_real = torch.tensor([bool(crop.real) for crop in crops], device=device).view(-1, 1, 1, 1)
    return RealBatch(from_0_to_1(left), from_0_to_1(strip), buildings, is_real, share)


def _span(crop: Crop) -> tuple[float, float]:
    known = crop.disparity[np.isfinite(crop.disparity)][::7]
    low, high = crop.range_px or (np.percentile(known, (0.2, 99.8)) if known.size else (0, 0))
    return low, high
