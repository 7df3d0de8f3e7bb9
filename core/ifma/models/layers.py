"""Small pieces that the network's parts share."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional


def conv(
    inputs: int,
    outputs: int,
    kernel: int = 3,
    stride: int = 1,
    dilation: int = 1,
    dimensions: int = 2,
    normalised: bool = False,
) -> nn.Sequential:
    """Convolution and ReLU. The compact network normalises nothing, so its tiles agree where they meet."""
    kind = nn.Conv2d if dimensions == 2 else nn.Conv3d
    layer = kind(inputs, outputs, kernel, stride, dilation * (kernel // 2), dilation, bias=not normalised)
    nn.init.kaiming_normal_(layer.weight, a=0.5)
    return nn.Sequential(layer, *([InstanceNorm()] if normalised else []), nn.ReLU(inplace=True))


class Residual(nn.Sequential):
    """Two convolutions that start by adding nothing."""

    def __init__(self, width: int, dimensions: int = 2) -> None:
        last = silent(conv(width, width, dimensions=dimensions)[0])
        super().__init__(conv(width, width, dimensions=dimensions), last)

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class InstanceNorm(nn.Module):
    """torch's own gives up the channels-last layout, and refuses a map of one cell."""

    def forward(self, features: Tensor) -> Tensor:
        centred = features - features.mean((2, 3), keepdim=True)
        variance = (centred * centred).mean((2, 3), keepdim=True)
        return centred * (variance + 1e-5).rsqrt().to(centred.dtype)


class Enlargement(nn.Module):
    """To the size of a map twice as fine: by a transposed convolution if `learned`, else bilinearly."""

    def __init__(self, width: int, learned: bool, outputs: int | None = None) -> None:
        super().__init__()
        self.transposed = nn.ConvTranspose2d(width, outputs or width, 4, 2, 1) if learned else None

    def forward(self, coarse: Tensor, like: Tensor) -> Tensor:
        if self.transposed is None:
            return enlarge(coarse, like)
        return self.transposed(coarse)[..., : like.shape[-2], : like.shape[-1]]


def silent(layer: nn.Module) -> nn.Module:
    """Zero an output layer, so that training starts from the estimate that it corrects."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def stack_channels(*tensors: Tensor) -> Tensor:
    """Concatenate into the channels-last layout, which the CPU's convolutions are fastest in."""
    return torch.cat([tensor.movedim(1, -1) for tensor in tensors], -1).movedim(-1, 1)


def enlarge(tensor: Tensor, like: Tensor) -> Tensor:
    return functional.interpolate(tensor, like.shape[-2:], mode="bilinear").to(tensor.dtype)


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
    below = positions.long().clamp_(0, values.shape[-1] - 2)  # NaN, in a diverging run, becomes any index.
    return torch.lerp(
        values.gather(-1, below).float(), values.gather(-1, below + 1).float(), positions - below
    )


def warp_strip(strip: Tensor, candidates: Tensor) -> Tensor:
    """The strip as the left image should see it. Either may have one channel where the other has many."""
    columns = torch.arange(strip.shape[-1] - candidates.shape[-1], strip.shape[-1], device=strip.device)
    channels = max(strip.shape[1], candidates.shape[1])
    return sample_last_axis(*(part.expand(-1, channels, -1, -1) for part in (strip, columns - candidates)))


def diagonal_band(matrices: Tensor, length: int, rising: bool) -> Tensor:
    """A view of `length` entries from each row, starting one further right (if `rising`) or left each row.

    The band ends in the lower right corner if `rising`, and else in the upper right one.
    """
    rows, columns = matrices.shape[-2:]
    first, stride = (columns - length - rows + 1, columns + 1) if rising else (columns - length, columns - 1)
    return matrices.flatten(-2)[..., first:].unfold(-1, length, max(stride, 1))[..., :rows, :]
