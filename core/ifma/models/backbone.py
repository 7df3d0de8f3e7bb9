"""MobileNetV2 down to 1/16 or 1/32, for grey or colour, with its batch norms folded into the convolutions."""

from __future__ import annotations

import torch
from torch import Tensor, nn

IMAGENET_WEIGHTS = "timm/mobilenetv2_100.ra_in1k"
# Expansion, width, blocks and stride of each stage.
_STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2))
_TAPS = (1, 2, 4, 5)
WIDTHS = tuple(_STAGES[tap][1] for tap in _TAPS)


class _InvertedResidual(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        wide = inputs * expansion
        expand = [nn.Conv2d(inputs, wide, 1), nn.ReLU6(inplace=True)] if expansion > 1 else []
        depthwise = nn.Conv2d(wide, wide, 3, stride, 1, groups=wide)
        super().__init__(*expand, depthwise, nn.ReLU6(inplace=True), nn.Conv2d(wide, outputs, 1))
        self._is_residual = stride == 1 and inputs == outputs

    def forward(self, input: Tensor) -> Tensor:
        output = super().forward(input)
        return output.add_(input) if self._is_residual else output


class MobileNet(nn.Module):
    def __init__(self, channels: int, levels: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(channels, 32, 3, 2, 1), nn.ReLU6(inplace=True))
        self.stages = nn.ModuleList()
        inputs = 32
        for expansion, width, count, stride in _STAGES[: _TAPS[levels - 1] + 1]:
            rest = [_InvertedResidual(width, width, expansion, 1) for _ in range(count - 1)]
            self.stages.append(nn.Sequential(_InvertedResidual(inputs, width, expansion, stride), *rest))
            inputs = width

    def forward(self, image: Tensor) -> list[Tensor]:
        """Features from 1/4 down."""
        features, taps = self.stem(image), []
        for index, stage in enumerate(self.stages):
            features = stage(features)
            if index in _TAPS:
                taps.append(features)
        return taps

    @torch.no_grad()
    def load_imagenet(self, weights: dict[str, Tensor]) -> None:
        """Take the tensors of IMAGENET_WEIGHTS."""
        names = [("conv_stem", "bn1")]
        for stage, (expansion, _, count, _) in enumerate(_STAGES[: len(self.stages)]):
            layers = ("conv_pw", "conv_dw", "conv_pwl") if expansion > 1 else ("conv_dw", "conv_pw")
            for block in (f"blocks.{stage}.{index}" for index in range(count)):
                names += [(f"{block}.{layer}", f"{block}.bn{n}") for n, layer in enumerate(layers, 1)]
        convolutions = [module for module in self.modules() if isinstance(module, nn.Conv2d)]
        for convolution, (layer, norm) in zip(convolutions, names, strict=True):
            gain = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
            kernel = weights[f"{layer}.weight"] * gain.view(-1, 1, 1, 1)
            bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
            kernel = kernel.sum(1, keepdim=True) if convolution.in_channels == 1 else kernel
            convolution.load_state_dict({"weight": kernel, "bias": bias})
