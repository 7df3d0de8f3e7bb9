"""The compact refinement, at half resolution, with its uncertainty and visibility heads."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ifma.models.config import NetworkConfig
from ifma.models.layers import conv, enlarge, neighbours, silent, squash, stack_channels, warp_strip
from ifma.models.volume import SCALE

_CUES, _CHOICES = 8, 4


class Refinement(nn.Module):
    """Picks for each pixel among the estimate, the low and high surfaces near it, and the SGM's."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width = config.refiner_width
        self.high = nn.Sequential(conv(4 * _CUES + config.stem_width, width, 1), conv(width, width))
        self.shrink = conv(width, width, stride=2)
        self.low = nn.Sequential(conv(width + config.state_width, 32, 1), conv(32, width, dilation=2))
        self.gate = nn.Conv2d(width, width, 1)
        self.head = nn.Sequential(conv(width, width), silent(nn.Conv2d(width, 4 * (_CHOICES + 2), 1)))

    def forward(
        self,
        disparity: Tensor,
        coarse: Tensor,
        hints: Tensor,
        images: tuple[Tensor, Tensor],
        guides: list[Tensor],
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Gives disparity, log expected error and the logit of being seen in both views: `B x 1 x H x W`.

        `images` are the left image's and the strip's local contrast; `guides` are the stem and the state.
        """
        stem, state = guides
        with torch.no_grad():
            cues, alternatives = _cues(disparity, coarse, hints, *images)
        high = self.high(stack_channels(functional.pixel_unshuffle(cues, 2), stem))
        low = enlarge(self.low(stack_channels(self.shrink(high), state)), high)
        mixed = torch.lerp(low, high, self.gate(low).sigmoid())
        outputs = functional.pixel_shuffle(self.head(mixed).float().contiguous(), 2)
        increment, log_error, visible, choice = outputs.split([1, 1, 1, _CHOICES - 1], 1)
        shares = torch.cat([torch.zeros_like(increment), 3 * choice - 3], 1).softmax(1)
        refined = (shares * torch.cat([disparity, alternatives], 1)).sum(1, keepdim=True) + increment
        return refined, 2 * log_error, 2 * visible


def _cues(
    disparity: Tensor, coarse: Tensor, hints: Tensor, left: Tensor, strip: Tensor
) -> tuple[Tensor, Tensor]:
    extremes = torch.cat(neighbours(coarse).aminmax(dim=1, keepdim=True), 1)
    alternatives = torch.cat([functional.interpolate(extremes, scale_factor=SCALE), hints[:, :1]], 1)
    tried = torch.cat([disparity, alternatives[:, :2]], 1)
    flaws = warp_strip(strip, tried) - left
    slope = functional.pad(left[..., 2:] - left[..., :-2], (1, 1))
    cues = [flaws[:, :1] * slope, flaws.abs(), squash(alternatives - disparity), hints[:, 1:]]
    return torch.cat(cues, 1), alternatives
