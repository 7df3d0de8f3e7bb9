"""The recurrent step that improves a quarter-resolution disparity, and its convex upsampling."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ifma.models.config import NetworkConfig
from ifma.models.layers import conv, neighbours, silent, squash, stack_channels
from ifma.models.volume import SCALE, Lookup

_DILATIONS = (1, 3, 7)
_NEIGHBOURS = 9 * len(_DILATIONS)


class ConvGru(nn.Module):
    def __init__(self, width: int, gate_kernel: int) -> None:
        super().__init__()
        self.gates = nn.Conv2d(2 * width, 2 * width, gate_kernel, padding=gate_kernel // 2)
        self.candidate = nn.Conv2d(2 * width, width, 3, padding=1)

    def forward(self, state: Tensor, motion: Tensor) -> Tensor:
        update, reset = self.gates(stack_channels(state, motion)).sigmoid().chunk(2, 1)
        return torch.lerp(state, self.candidate(stack_channels(reset * state, motion)).tanh(), update)


class Update(nn.Module):
    """Sees only differences between disparities, so a shift of the range changes nothing."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width = config.state_width
        self.context = nn.Conv2d(config.feature_widths[0], 2 * width, 1)
        self.motion = nn.Conv2d(Lookup.width(config) + _NEIGHBOURS, width, 1)
        self.gru = ConvGru(width, config.gate_kernel)
        self.head = nn.Sequential(conv(width, 32), silent(nn.Conv2d(32, _NEIGHBOURS + 1, 1)))
        self.stay = nn.Parameter(torch.zeros(_NEIGHBOURS, 1, 1).index_fill_(0, torch.tensor([4]), 4.5))

    def start(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The first state, and the context that every step is given."""
        state, context = self.context(features).chunk(2, 1)
        return state.tanh(), context

    def forward(
        self, state: Tensor, context: Tensor, lookup: Lookup, disparity: Tensor
    ) -> tuple[Tensor, Tensor]:
        offsets = stack_channels(*(neighbours(disparity, dilation) for dilation in _DILATIONS)) - disparity
        motion = (self.motion(stack_channels(lookup(disparity), squash(offsets))) + context).relu()
        state = self.gru(state, motion)
        increment, choice = self.head(state).float().split([1, _NEIGHBOURS], 1)
        # Taking a neighbour's value mends an outlier in one step, however far off it is.
        borrowed = ((3 * choice + self.stay).softmax(1) * offsets).sum(1, keepdim=True)
        return state, disparity + borrowed + increment


class ConvexUpsampling(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        inputs = config.state_width + 4 * config.stem_width + 9
        self.weights = nn.Sequential(conv(inputs, 48, 1), silent(nn.Conv2d(48, 9 * SCALE**2, 1)))
        places = (torch.arange(SCALE) + 0.5) / SCALE - 0.5
        tent = (1 - (torch.arange(-1, 2)[:, None] - places).abs()).clamp(min=0.01)
        self.bilinear = nn.Parameter(torch.einsum("ay,bx->abyx", tent, tent).log().reshape(9, SCALE**2))

    def forward(self, disparity: Tensor, state: Tensor, stem: Tensor) -> Tensor:
        around = neighbours(disparity)
        guide = stack_channels(state, functional.pixel_unshuffle(stem, 2), squash(around - disparity))
        logits = 3 * self.weights(guide).float().movedim(1, -1).unflatten(-1, (9, -1)) + self.bilinear
        fine = (logits.softmax(-2) * around.movedim(1, -1).unsqueeze(-1)).sum(-2)
        return functional.pixel_shuffle(fine.movedim(-1, 1), SCALE)
