"""The paper's refinement at full resolution, which gates high frequencies against low."""

from __future__ import annotations

from itertools import pairwise

import torch
from torch import Tensor, nn

from ifma.models.config import NetworkConfig
from ifma.models.features import picture_width
from ifma.models.layers import Enlargement, conv, silent, stack_channels, warp_strip

# Of the U-Net's levels, in halves of its first width.
_WIDTHS = (2, 3, 4, 6, 8)


class FrequencyRefinement(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width, branches = config.refiner_width, range(1 + bool(config.joint_iterations))
        half = width // 2
        self.flaws = nn.ModuleList(conv(2 * picture_width(config), half, normalised=True) for _ in branches)
        self.disparities = nn.ModuleList(conv(1, half, normalised=True) for _ in branches)
        self.reduce = conv(width * len(branches), width, normalised=True)
        pairs = list(pairwise(half * share for share in _WIDTHS))
        self.down = nn.ModuleList(conv(fine, coarse, stride=2, normalised=True) for fine, coarse in pairs)
        self.enlargements = nn.ModuleList(Enlargement(coarse, True, fine) for fine, coarse in pairs)
        self.up = nn.ModuleList(conv(2 * fine, fine, normalised=True) for fine, _ in pairs)
        self.low = nn.Sequential(conv(width, 2 * width, 1), nn.Conv2d(2 * width, width, 1))
        self.gate = nn.Sequential(
            conv(width, width), conv(width, width), nn.Conv2d(width, width, 3, padding=1)
        )
        self.head = silent(nn.Conv2d(width, 1, 3, padding=1))

    def forward(self, disparities: list[Tensor], left: Tensor, strip: Tensor) -> Tensor:
        """Refines the first of the branches' disparities, given the pictures."""
        middle, encoded = (strip.shape[-1] - left.shape[-1]) / 2, []
        for disparity, encode_flaw, encode in zip(disparities, self.flaws, self.disparities, strict=True):
            flaw = warp_strip(strip, disparity.detach()) - left
            encoded += [encode_flaw(stack_channels(flaw, left)), encode(disparity.detach() - middle)]
        levels = [self.reduce(stack_channels(*encoded))]
        for down in self.down:
            levels.append(down(levels[-1]))
        high = levels.pop()
        for enlargement, up in zip(self.enlargements[::-1], self.up[::-1], strict=True):
            skip = levels.pop()
            high = up(stack_channels(enlargement(high, skip), skip))
        low, gate = self.low(high.mean((2, 3), keepdim=True)).sigmoid(), self.gate(high).sigmoid()
        return disparities[0] + self.head(torch.addcmul(low, gate, high - low)).float()
