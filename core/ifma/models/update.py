"""The recurrent steps that improve a quarter-resolution disparity."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ifma.models.config import NetworkConfig
from ifma.models.context import ContextNetwork
from ifma.models.layers import conv, enlarge, neighbours, silent, squash, stack_channels
from ifma.models.lookup import lookup_width
from ifma.models.volume import SCALE

_DILATIONS = (1, 3, 7)
_NEIGHBOURS = 9 * len(_DILATIONS)
# One tensor for each GRU, from 1/4 down.
Levels = list[Tensor]


class Cue(NamedTuple):
    """A branch's disparity, in pixels from the range's middle, and what the images say of it."""

    disparity: Tensor
    evidence: Tensor


def _evidence_width(config: NetworkConfig, is_joint: bool) -> int:
    return lookup_width(config) + config.fine_width * is_joint


class ConvGru(nn.Module):
    def __init__(self, width: int, inputs: int, gate_kernel: int) -> None:
        super().__init__()
        self.gates = nn.Conv2d(width + inputs, 2 * width, gate_kernel, padding=gate_kernel // 2)
        self.candidate = nn.Conv2d(width + inputs, width, 3, padding=1)

    def forward(self, state: Tensor, inputs: list[Tensor], biases: Tensor | None = None) -> Tensor:
        """`biases` are for the update gate, the reset gate and the candidate."""
        width = state.shape[1]
        gates = self.gates(stack_channels(state, *inputs))
        update, reset = (gates if biases is None else gates + biases[:, :-width]).sigmoid().chunk(2, 1)
        candidate = self.candidate(stack_channels(reset * state, *inputs))
        return torch.lerp(
            state, (candidate if biases is None else candidate + biases[:, -width:]).tanh(), update
        )


class LocalUpdate(nn.Module):
    """One small GRU.

    It sees only differences between disparities, so a shift of the range changes nothing.
    """

    def __init__(self, config: NetworkConfig, is_joint: bool) -> None:
        super().__init__()
        width, evidence = config.state_width, _evidence_width(config, is_joint)
        if not is_joint:
            self.context = nn.Conv2d(config.fine_width, 2 * width, 1)
        self.motion = nn.Conv2d(evidence + _NEIGHBOURS + (evidence + 1) * is_joint, width, 1)
        self.gru = ConvGru(width, width, config.gate_kernel)
        self.head = nn.Sequential(conv(width, 32), silent(nn.Conv2d(32, _NEIGHBOURS + 1, 1)))
        self.stay = nn.Parameter(torch.zeros(_NEIGHBOURS, 1, 1).index_fill_(0, torch.tensor([4]), 4.5))

    def start(self, picture: Tensor, features: Tensor) -> tuple[Levels, Levels]:
        """The first states, and the context that every step is given."""
        state, context = self.context(features).chunk(2, 1)
        return [state.tanh()], [context]

    def forward(self, states: Levels, context: Levels, cues: list[Cue]) -> tuple[Levels, Tensor]:
        """The new states, and the change to the first cue's disparity."""
        (disparity, evidence), *others = cues
        offsets = stack_channels(*(neighbours(disparity, dilation) for dilation in _DILATIONS)) - disparity
        advice = [part for other in others for part in (other.evidence, squash(other.disparity - disparity))]
        motion = (self.motion(stack_channels(evidence, squash(offsets), *advice)) + context[0]).relu()
        state = self.gru(states[0], [motion])
        increment, choice = self.head(state).float().split([1, _NEIGHBOURS], 1)
        # Taking a neighbour's value mends an outlier in one step, however far off it is.
        return [state], ((3 * choice + self.stay).softmax(1) * offsets).sum(1, keepdim=True) + increment


class MotionEncoder(nn.Module):
    def __init__(self, evidence: int, width: int, outputs: int) -> None:
        super().__init__()
        self.evidence = nn.Sequential(conv(evidence, width, 1), conv(width, width))
        self.disparity = nn.Sequential(conv(1, width, 7), conv(width, width))
        self.merge = conv(2 * width, outputs - 1)

    def forward(self, cue: Cue) -> Tensor:
        planes = cue.disparity / SCALE
        merged = self.merge(stack_channels(self.evidence(cue.evidence), self.disparity(planes)))
        return stack_channels(merged, planes.to(merged.dtype))


class PyramidUpdate(nn.Module):
    """Three GRUs from coarse to fine, each reading its neighbours' states. Called as `LocalUpdate` is."""

    def __init__(self, config: NetworkConfig, is_joint: bool) -> None:
        super().__init__()
        width, branches = config.state_width, 1 + is_joint
        if not is_joint:
            self.context = ContextNetwork(config)
        evidence = _evidence_width(config, is_joint)
        self.motion = nn.ModuleList(
            MotionEncoder(evidence, width // 2, width // branches) for _ in range(branches)
        )
        self.grus = nn.ModuleList(ConvGru(width, inputs * width, config.gate_kernel) for inputs in (2, 2, 1))
        self.head = nn.Sequential(conv(width, 2 * width), silent(nn.Conv2d(2 * width, 1, 3, padding=1)))

    def start(self, picture: Tensor, features: Tensor) -> tuple[Levels, Levels]:
        return self.context(picture)

    def forward(self, states: Levels, context: Levels, cues: list[Cue]) -> tuple[Levels, Tensor]:
        fine, middle, coarse = states
        coarse = self.grus[2](coarse, [_halved(middle)], context[2])
        middle = self.grus[1](middle, [_halved(fine), enlarge(coarse, middle)], context[1])
        motion = [encode(cue) for encode, cue in zip(self.motion, cues, strict=True)]
        fine = self.grus[0](fine, [*motion, enlarge(middle, fine)], context[0])
        return [fine, middle, coarse], SCALE * self.head(fine).float()


def _halved(state: Tensor) -> Tensor:
    return functional.avg_pool2d(state, 3, 2, 1)


def new_update(config: NetworkConfig, is_joint: bool) -> LocalUpdate | PyramidUpdate:
    return (PyramidUpdate if config.pyramid_update else LocalUpdate)(config, is_joint)
