"""The residual network that gives the GRUs their first states and their gates' biases."""

from __future__ import annotations

from torch import Tensor, nn

from ifma.models.config import NetworkConfig
from ifma.models.features import picture_width
from ifma.models.layers import conv


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            conv(inputs, outputs, 3, stride, normalised=True), conv(outputs, outputs, normalised=True)
        )
        self.skip = (
            nn.Identity() if (inputs, 1) == (outputs, stride) else nn.Conv2d(inputs, outputs, 1, stride)
        )

    def forward(self, features: Tensor) -> Tensor:
        return (self.skip(features) + self.layers(features)).relu()


def _stage(inputs: int, outputs: int, stride: int) -> nn.Sequential:
    return nn.Sequential(_Residual(inputs, outputs, stride), _Residual(outputs, outputs))


class ContextNetwork(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        width = config.state_width
        first, second = width // 2, 3 * width // 4
        quarter = nn.Sequential(
            conv(picture_width(config), first, 7, 2, normalised=True),
            _stage(first, first, 1),
            _stage(first, second, 2),
            _stage(second, width, 1),
        )
        self.stages = nn.ModuleList([quarter, _stage(width, width, 2), _stage(width, width, 2)])
        self.states = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in self.stages)
        self.biases = nn.ModuleList(
            nn.Sequential(conv(width, width, normalised=True), nn.Conv2d(width, 3 * width, 3, padding=1))
            for _ in self.stages
        )

    def forward(self, picture: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """Each at 1/4, 1/8 and 1/16."""
        features, states, biases = picture, [], []
        for stage, state, bias in zip(self.stages, self.states, self.biases, strict=True):
            features = stage(features)
            states.append(state(features).tanh())
            biases.append(bias(features))
        return states, biases
