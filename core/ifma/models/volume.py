"""The geometry volume: correlation and any census evidence, aggregated by an image-gated 3D hourglass.

Volumes are `B x C x h x w x planes` at a quarter of the image's size, one plane for four candidates.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ifma.models.config import NetworkConfig
from ifma.models.layers import Residual, conv, diagonal_band, silent

SCALE = 4
# Census score, semi-global score and semi-global votes, each for a plane's four candidates.
EVIDENCE_WIDTH = 3 * SCALE


def correlate(left: Tensor, strip: Tensor, groups: int, cosine: bool) -> Tensor:
    """Each channel group's mean product, or its cosine. Plane k of column x reads column `x + planes - k`."""
    planes = strip.shape[-1] - left.shape[-1]
    left, strip = (side.movedim(1, -1).unflatten(-1, (groups, -1)) for side in (left, strip))
    if cosine:
        left, strip = (side * (side.square().sum(-1, keepdim=True) + 1e-3).rsqrt() for side in (left, strip))
    else:
        left = left / left.shape[-1]
    all_pairs = left.transpose(2, 3) @ strip.permute(0, 1, 3, 4, 2)
    return diagonal_band(all_pairs, planes, rising=True).flip(-1).movedim(2, 1)


class _Level(nn.Module):
    """One level of the hourglass, with every coarser level inside it."""

    def __init__(
        self, inputs: int, outputs: int, widths: tuple[int, ...], guides: tuple[int, ...], deep_levels: int
    ) -> None:
        super().__init__()
        width = widths[0]
        self.down = nn.Sequential(
            conv(inputs, width, stride=2, dimensions=3), conv(width, width, dimensions=3)
        )
        self.gate = nn.Conv2d(guides[0], width, 1) if guides else None
        self.deepen = Residual(width, dimensions=3) if len(widths) <= deep_levels else nn.Identity()
        self.inner = _Level(width, width, widths[1:], guides[1:], deep_levels) if widths[1:] else None
        self.merge = conv(width, width, dimensions=3) if widths[1:] else None
        self.up = nn.ConvTranspose3d(width, outputs, 2, 2)

    def forward(self, volume: Tensor, guides: list[Tensor]) -> Tensor:
        coarse = self.down(volume)
        if self.gate:
            coarse = coarse * (2 * self.gate(guides[0]).sigmoid()).unsqueeze(-1)
        coarse = self.deepen(coarse)
        if self.inner and self.merge:
            coarse = self.merge(coarse + self.inner(coarse, guides[1:]))
        rows, columns, planes = volume.shape[2:]
        return self.up(coarse)[:, :, :rows, :columns, :planes]


class Aggregation(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        inputs = config.correlation_groups + EVIDENCE_WIDTH * config.sgm_evidence
        width = config.geometry_width
        self.embed = nn.Linear(inputs, width)
        self.gate = nn.Conv2d(config.fine_width, inputs, 1)
        self.hourglass = _Level(
            inputs, width, config.hourglass_widths, config.feature_widths[1:], config.deep_levels
        )
        self.merge = conv(width, width, dimensions=3)
        if not config.sgm_evidence:
            self.score: nn.Module = nn.Conv3d(width, 1, 3, padding=1, bias=False)
            return
        self.score = silent(nn.Linear(width, SCALE))
        self.prior = nn.Linear(EVIDENCE_WIDTH, SCALE, bias=False)
        with torch.no_grad():
            self.prior.weight.copy_(torch.cat([weight * torch.eye(SCALE) for weight in (0, 1, 0.3)], 1))

    def forward(
        self, correlation: Tensor, evidence: Tensor | None, guides: list[Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Gives the volume, and logits `B x h x w x planes`.

        With `evidence`, which is `B x h x w x planes x 12`, there is a logit for every candidate.
        """
        volume = torch.cat([2 * correlation.movedim(1, -1), *([] if evidence is None else [evidence])], -1)
        volume = volume * (2 * self.gate(guides[0]).sigmoid()).movedim(1, -1).unsqueeze(-2)
        context = self.hourglass(volume.movedim(-1, 1), guides[1:])
        geometry = self.merge(self.embed(volume).movedim(-1, 1) + context)
        if evidence is None:
            return geometry, 3 * self.score(geometry)[:, 0].float()
        logits = 3 * (self.score(geometry.movedim(1, -1)) + self.prior(evidence))
        return geometry, logits.flatten(-2).float()


def peak_disparity(probability: Tensor) -> Tensor:
    """The mean near the likeliest candidate, `B x 1 x h x w`. A mean over all would blend roof and ground."""
    count = probability.shape[-1]
    near = probability.argmax(-1, keepdim=True) + torch.arange(-3, 4, device=probability.device)
    weights = probability.gather(-1, near.clamp(0, count - 1)) * ((near >= 0) & (near < count))
    return ((weights * near).sum(-1) / weights.sum(-1)).unsqueeze(1)


def mean_disparity(probability: Tensor) -> Tensor:
    """The expected plane, `B x 1 x h x w`."""
    return (probability * torch.arange(probability.shape[-1], device=probability.device)).sum(-1).unsqueeze(1)
