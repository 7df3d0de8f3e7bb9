"""The frozen Depth Anything V2, whose weights stay in a file of their own."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ifma.errors import InputError
from ifma.models.hub import frozen_model, loading

DEFAULT_FOUNDATION = "depth-anything/Depth-Anything-V2-Small-hf"
# Images are resized so that one token covers this many pixels.
_TOKEN_PX = 16


class FoundationFeatures(NamedTuple):
    """Decoder maps from 1/4 down to 1/32, and relative inverse depth at 1/4 if it was asked for."""

    maps: list[Tensor]
    depth: Tensor | None


class Foundation(nn.Module):
    """`source` is a hub name or a folder. `fingerprint` tells these weights from any others."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self.source = str(Path(source).resolve()) if Path(source).is_dir() else source
        self.model: Any = _load(self.source)
        self.width = self.model.config.fusion_hidden_size
        digest = hashlib.sha256()
        # In no order, since releases of transformers rename and regroup layers.
        for part in sorted(hashlib.sha256(weight.numpy().tobytes()).digest() for weight in self.parameters()):
            digest.update(part)
        self.fingerprint = digest.hexdigest()[:32]

    def train(self, mode: bool = True) -> Foundation:
        return super().train(False)

    @torch.no_grad()
    def forward(self, colour: Tensor, with_depth: bool) -> FoundationFeatures:
        """`colour` is `B x 3 x H x W`, with about zero mean and unit deviation."""
        rows, columns = (side // _TOKEN_PX for side in colour.shape[-2:])
        patch = self.model.config.patch_size
        pixels = functional.interpolate(
            colour, (rows * patch, columns * patch), mode="bilinear", antialias=True
        )
        decoded = self.model.neck(self.model.backbone(pixels).feature_maps, rows, columns)
        sizes = [(-(-4 * rows // 2**level), -(-4 * columns // 2**level)) for level in range(4)]
        maps = [
            _unit_sized(functional.adaptive_avg_pool2d(own, size))
            for own, size in zip(decoded[::-1], sizes, strict=True)
        ]
        if not with_depth:
            return FoundationFeatures(maps, None)
        # Depth in bf16 would come in steps of about a pixel of disparity.
        with torch.autocast(colour.device.type, enabled=False):
            depth = self.model.head([decoded[-1].float()], rows, columns)[:, None]
        return FoundationFeatures(maps, functional.adaptive_avg_pool2d(depth, sizes[0]))


def _unit_sized(features: Tensor) -> Tensor:
    """The decoder's scale differs between the model's sizes, and would drown the backbone's features."""
    power = features.float().square().mean((1, 2, 3), keepdim=True)
    return (features * (power + 1e-20).rsqrt()).to(features.dtype)


def _load(source: str) -> Any:
    remedy = f"Give --foundation a hub name or a folder like {DEFAULT_FOUNDATION}, with safetensors weights."
    with loading(source, remedy) as transformers:
        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.model_type != "depth_anything" or config.depth_estimation_type != "relative":
            raise InputError(f"{source} is not a Depth Anything model of relative depth. {remedy}")
        return frozen_model(transformers.DepthAnythingForDepthEstimation, source)
