"""Small pieces that the network's parts share."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv(
    inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1, dimensions: int = 2
) -> nn.Sequential:
    """Convolution and ReLU. Nothing normalises over the image, so tiles agree where they meet."""
    kind = nn.Conv2d if dimensions == 2 else nn.Conv3d
    layer = kind(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation)
    nn.init.kaiming_normal_(layer.weight, a=0.5)
    return nn.Sequential(layer, nn.ReLU(inplace=True))


def silent(layer: nn.Module) -> nn.Module:
    """Zero an output layer, so that training starts from the estimate that it corrects."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def stack_channels(*tensors: Tensor) -> Tensor:
    """Concatenate into the channels-last layout, which the CPU's convolutions are fastest in."""
    return torch.cat([tensor.movedim(1, -1) for tensor in tensors], -1).movedim(-1, 1)


def enlarge(tensor: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(tensor, like.shape[-2:], mode="bilinear")


def squash(difference_px: Tensor) -> Tensor:
    """Linear for fractions of a pixel and logarithmic for jumps, so that both are seen."""
    return 0.7 * difference_px.sign() * torch.log1p(2 * difference_px.abs())


def neighbours(tensor: Tensor, dilation: int = 1) -> Tensor:
    """`B x 1 x H x W` to each pixel's 3 x 3 neighbourhood, `B x 9 x H x W`."""
    height, width = tensor.shape[-2:]
    padded = functional.pad(tensor, (dilation,) * 4, mode="replicate")
    steps = (0, dilation, 2 * dilation)
    return stack_channels(*(padded[..., y : y + height, x : x + width] for y in steps for x in steps))


def sample_last_axis(values: Tensor, positions: Tensor) -> Tensor:
    """Interpolate linearly along the last axis; positions beyond it read its ends."""
    positions = positions.clamp(0, values.shape[-1] - 1.001)
    below = positions.long()
    return torch.lerp(
        values.gather(-1, below).float(), values.gather(-1, below + 1).float(), positions - below
    )
