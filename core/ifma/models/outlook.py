"""A wide look at the first estimate and the left image, for faults too large for the GRU to see whole."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ifma.models.config import NetworkConfig
from ifma.models.layers import Residual, conv, enlarge, silent, squash, stack_channels
from ifma.models.volume import peak_disparity

_PEAK_PX, _SURE = 3, 0.6
# In cells: how far to look for the lowest sure surface, twice, and for the highest.
_REACHES = ((-1, 4), (-1, 14), (1, 8))
_PROPOSALS = 1 + len(_REACHES)


class Outlook(nn.Module):
    """A U-Net from 1/8 down. It may swap a cell's disparity for a proposal, and it briefs the GRU."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        widths, width = config.outlook_widths, config.state_width
        guides = (*config.feature_widths[1:], *[0] * len(widths))
        self.embed = conv(config.fine_width + _PROPOSALS + 3, width, 1)
        self.down = nn.ModuleList(
            conv(finer, own, stride=2) for finer, own in zip((width, *widths), widths, strict=False)
        )
        self.blocks = nn.ModuleList(
            nn.Sequential(conv(own + guide, own, 1), Residual(own))
            for own, guide in zip(widths, guides, strict=False)
        )
        self.up = nn.ModuleList(
            conv(own, finer, 1 if level == 0 else 3)
            for level, (finer, own) in enumerate(zip((width, *widths), widths, strict=False))
        )
        self.head = nn.Sequential(conv(width, width, 1), silent(nn.Conv2d(width, 2 * width + _PROPOSALS, 1)))

    def forward(self, disparity: Tensor, probability: Tensor, pyramid: list[Tensor]) -> tuple[Tensor, ...]:
        """The new disparity, and what to add to the GRU's first state and to its context."""
        offsets, cues = _proposals(disparity, probability)
        levels = [self.embed(stack_channels(pyramid[0], squash(offsets), cues))]
        for level, (down, block) in enumerate(zip(self.down, self.blocks, strict=True), 1):
            levels.append(block(stack_channels(down(levels[-1]), *pyramid[level : level + 1])))
        merged = levels.pop()
        for up in reversed(self.up):
            merged = levels[-1] + enlarge(up(merged), levels.pop())
        outputs = self.head(merged)
        logits = 3 * outputs[:, :_PROPOSALS].float() - 5
        shares = functional.pad(logits, (0, 0, 0, 0, 1, 0)).softmax(1)[:, 1:]
        return disparity + (shares * offsets).sum(1, keepdim=True), *outputs[:, _PROPOSALS:].chunk(2, 1)


def _proposals(disparity: Tensor, probability: Tensor) -> tuple[Tensor, Tensor]:
    """Offsets to the second peak and to sure surfaces nearby; and both peaks' masses, with the roughness."""
    candidates = torch.arange(probability.shape[-1], device=probability.device)
    others = probability * ((candidates - disparity.movedim(1, -1)).abs() > _PEAK_PX)
    mass = 1 - others.sum(-1).unsqueeze(1)
    proposals = [peak_disparity(others + 1e-12)]
    for sign, reach in _REACHES:
        extreme = torch.where(mass > _SURE, sign * disparity, -torch.inf)
        extreme = functional.max_pool2d(extreme, (1, 2 * reach + 1), 1, (0, reach))
        extreme = functional.max_pool2d(extreme, (2 * reach + 1, 1), 1, (reach, 0))
        proposals.append(sign * torch.maximum(extreme, sign * disparity))
    roughness = squash(disparity - functional.avg_pool2d(disparity, 5, 1, 2, count_include_pad=False))
    cues = stack_channels(3 * mass - 2, 3 * others.amax(-1).unsqueeze(1).sqrt(), roughness)
    return stack_channels(*proposals) - disparity, cues
