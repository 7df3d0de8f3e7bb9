"""From a quarter of the image's size to all of it."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ifma.models.config import NetworkConfig
from ifma.models.layers import conv, neighbours, silent, squash, stack_channels
from ifma.models.volume import SCALE


def _guide(disparity: Tensor, state: Tensor, stem: Tensor) -> Tensor:
    return stack_channels(
        state, functional.pixel_unshuffle(stem, 2), squash(neighbours(disparity) - disparity)
    )


def _guide_width(config: NetworkConfig) -> int:
    return config.state_width + 4 * config.stem_width + 9


class ConvexUpsampling(nn.Module):
    """A learned softmax over each cell's 3 x 3 neighbours, which starts as bilinear interpolation."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width = config.state_width
        self.weights = nn.Sequential(
            conv(_guide_width(config), width, 1), silent(nn.Conv2d(width, 9 * SCALE**2, 1))
        )
        places = (torch.arange(SCALE) + 0.5) / SCALE - 0.5
        tent = (1 - (torch.arange(-1, 2)[:, None] - places).abs()).clamp(min=0.01)
        self.bilinear = nn.Parameter(torch.einsum("ay,bx->abyx", tent, tent).log().reshape(9, SCALE**2))

    def forward(self, disparity: Tensor, state: Tensor, stem: Tensor) -> Tensor:
        logits = self.weights(_guide(disparity, state, stem)).float().movedim(1, -1).unflatten(-1, (9, -1))
        shares = (3 * logits + self.bilinear).softmax(-2)
        fine = (shares * neighbours(disparity).movedim(1, -1).unsqueeze(-1)).sum(-2)
        return functional.pixel_shuffle(fine.movedim(-1, 1), SCALE)


class Confidence(nn.Module):
    """Log expected error and the logit of being seen in both views, for a network with no such heads.

    The paper has none, so no gradient flows from here into its layers.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        layers = conv(_guide_width(config), 64, 1), conv(64, 64), silent(nn.Conv2d(64, 2 * SCALE**2, 1))
        self.head = nn.Sequential(*layers)

    def forward(self, disparity: Tensor, state: Tensor, stem: Tensor) -> tuple[Tensor, ...]:
        outputs = self.head(_guide(disparity, state, stem).detach()).float().contiguous()
        return (2 * functional.pixel_shuffle(outputs, SCALE)).chunk(2, 1)
