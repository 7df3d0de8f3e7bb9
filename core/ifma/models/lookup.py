"""Reading the volume around a disparity, which is `B x 1 x h x w` in candidates."""

from __future__ import annotations

from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from ifma.models.config import NetworkConfig
from ifma.models.layers import sample_last_axis, stack_channels
from ifma.models.volume import SCALE

_RADIUS, _LEVELS = 4, 2


class Lookup(Protocol):
    def __call__(self, disparity: Tensor) -> Tensor: ...


def lookup_width(config: NetworkConfig) -> int:
    if config.sgm_evidence:
        return 2 * (2 * _RADIUS + 1) + 3 * config.geometry_width
    return _LEVELS * (2 * _RADIUS + 1) * (config.geometry_width + 1)


class ProbabilityLookup:
    """The candidates' probabilities at two scales, and the nearest planes of the geometry volume."""

    def __init__(self, geometry: Tensor, probability: Tensor) -> None:
        self._geometry = geometry.movedim(1, -1)
        self._fine = functional.pad(probability, (1, 1))
        self._coarse = functional.pad(probability.unflatten(-1, (-1, SCALE)).sum(-1), (1, 1))
        self._offsets = torch.arange(-_RADIUS, _RADIUS + 1, device=geometry.device)

    def __call__(self, disparity: Tensor) -> Tensor:
        candidate = disparity.movedim(1, -1)
        plane = (candidate - (SCALE - 1) / 2) / SCALE
        fine = sample_last_axis(self._fine, candidate + 1 + self._offsets)
        coarse = sample_last_axis(self._coarse, plane + 1 + self._offsets)
        geometry = _around(self._geometry, plane, self._offsets[_RADIUS - 1 : _RADIUS + 3])
        return stack_channels(*(part.movedim(-1, 1) for part in (4 * fine, 3 * coarse, geometry)))


class PyramidLookup:
    """The geometry volume and the all-pairs correlation, each at two levels and zero beyond its ends."""

    def __init__(self, geometry: Tensor, all_pairs: Tensor) -> None:
        width, self._planes = geometry.shape[-2:]
        self._levels: list[list[Tensor]] = []
        volumes = [geometry.movedim(1, -1), all_pairs.unsqueeze(-1)]
        for _ in range(_LEVELS):
            self._levels.append([functional.pad(volume, (0, 0, 1, 1)) for volume in volumes])
            volumes = [volume.unfold(-2, 2, 2).mean(-1) for volume in volumes]
        self._offsets = torch.arange(1 - _RADIUS, _RADIUS + 3, device=geometry.device)
        self._columns = torch.arange(width, device=geometry.device)[:, None]

    def __call__(self, disparity: Tensor) -> Tensor:
        plane = disparity.movedim(1, -1) / SCALE
        places = plane, self._columns + self._planes - plane
        parts = [
            _around(volume, place / 2**level, self._offsets)
            for level, volumes in enumerate(self._levels)
            for volume, place in zip(volumes, places, strict=True)
        ]
        return torch.cat(parts, -1).movedim(-1, 1)


def _around(volume: Tensor, place: Tensor, offsets: Tensor) -> Tensor:
    """Interpolate `B x h x w x N x C` at `place` plus all but the last of some consecutive offsets."""
    below = place.floor()
    index = (below.long() + offsets).clamp(0, volume.shape[-2] - 1)
    near = volume.gather(-2, index.unsqueeze(-1).expand(-1, -1, -1, -1, volume.shape[-1])).float()
    return torch.lerp(near[..., :-1, :], near[..., 1:, :], (place - below).unsqueeze(-1)).flatten(-2)
