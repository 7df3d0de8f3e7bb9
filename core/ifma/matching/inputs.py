"""From normalised images to what a network is shown, on its device."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from ifma.matching.evidence import sgm_evidence
from ifma.matching.radiometry import local_contrast
from ifma.models.config import NetworkConfig
from ifma.models.network import Inputs

# From batches of left images and strips, grey with NaN nodata, to the evidence and the hints.
Evidence = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def image_channels(image: np.ndarray, colour: bool) -> np.ndarray:
    """`C x H x W`: grey with its NaN, local contrast and perhaps colour. `image` is `H x W (x 3)`."""
    grey = image.mean(2) if image.ndim == 3 else image
    bands = np.moveaxis(image, 2, 0) if image.ndim == 3 else [image] * 3
    return np.stack([grey, local_contrast(grey), *(bands if colour else [])])


def evidence_on_processor(lefts: Tensor, strips: Tensor) -> tuple[Tensor, Tensor]:
    found = [
        sgm_evidence(left, strip)
        for left, strip in zip(lefts.cpu().numpy(), strips.cpu().numpy(), strict=True)
    ]
    evidence, hints = (torch.from_numpy(stacked(part)).to(lefts.device) for part in zip(*found, strict=True))
    return evidence, hints


def stacked(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """A batch of one needs no copy."""
    return np.stack(arrays) if len(arrays) > 1 else arrays[0][None]


class InputMaker:
    """`notice` says why SGM runs on the processor when the network does not."""

    def __init__(self, config: NetworkConfig, device: torch.device) -> None:
        self._colour, self._device, self.notice = config.colour, device, ""
        self._evidence: Evidence | None = evidence_on_processor if config.sgm_evidence else None
        if self._evidence and device.type == "cuda":
            try:
                self._evidence = _checked_evidence_on(device)
            except Exception as error:  # Triton is absent, or lacks a compiler, or this card.
                self.notice = (
                    f"SGM runs on the processor, which will keep {device} waiting ({str(error)[:150]}). "
                    "Install Triton and a C compiler to move it."
                )

    def channels(self, left: np.ndarray, strip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The part that needs no device, so that threads can do it while the device works."""
        return image_channels(left, self._colour), image_channels(strip, self._colour)

    def __call__(self, pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> Inputs:
        """A batch from what `channels` gave for pairs of one size."""
        left, strip = (torch.from_numpy(stacked(side)).to(self._device) for side in zip(*pairs, strict=True))
        evidence = self._evidence(left[:, 0], strip[:, 0]) if self._evidence else ()
        return Inputs(left.nan_to_num(), strip.nan_to_num(), *evidence)


def _checked_evidence_on(device: torch.device) -> Evidence:
    """Trained weights rely on SGM's exact output, so the kernels must first reproduce it on this card."""
    from ifma.matching.cuda_evidence import evidence_on_device

    strip = torch.randn(1, 16, 96, generator=torch.Generator().manual_seed(0)).to(device)
    pair = strip[..., 20:68].contiguous(), strip
    for own, expected in zip(evidence_on_device(*pair), evidence_on_processor(*pair), strict=True):
        if not torch.allclose(own, expected, atol=1e-2):
            raise ValueError("its kernels disagree with the processor's")
    return evidence_on_device
