"""Attention along rows, within each view and between the two, with relative positions."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from ifma.models.layers import diagonal_band

HEADS = 4
# Scores held at once. Rows are independent, so more rows are simply taken in turns.
_MOST_SCORES = 2**25


def encode_offsets(offsets: Tensor, width: int) -> Tensor:
    """Sines and cosines, `N x width`."""
    angles = offsets[:, None] * 10_000 ** -torch.linspace(0, 1 - 2 / width, width // 2, device=offsets.device)
    return torch.cat([angles.sin(), angles.cos()], -1)


class RelativeAttention(nn.Module):
    """Gives the residual update of `rows x columns x width` tokens."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.key, self.value, self.out = (nn.Linear(width, width) for _ in range(4))

    def forward(
        self, tokens: Tensor, others: Tensor, shift: float = 0, reach: tuple[int, int] | None = None
    ) -> Tensor:
        """Token i is `i - j + shift` from other j, and attends to it only if `i - j` is within `reach`."""
        own_count, other_count = tokens.shape[1], others.shape[1]
        differences = torch.arange(1 - other_count, own_count, device=tokens.device)
        encodings = encode_offsets(differences + float(shift), tokens.shape[-1])[None]
        query_offsets, key_offsets = (_split_heads(layer(encodings)).mT for layer in (self.query, self.key))
        least, greatest = reach or (-other_count, own_count)
        admitted = ((differences >= least) & (differences <= greatest)).flip(0).expand(own_count, -1)
        admitted = diagonal_band(admitted, other_count, rising=False)
        has_keys = admitted.any(-1, keepdim=True)
        ruled_out, updates = ~admitted & has_keys, []
        rows = max(_MOST_SCORES // (HEADS * own_count * other_count), 1)
        for own, other in zip(self.norm(tokens).split(rows), self.norm(others).split(rows), strict=True):
            query, key, value = (
                _split_heads(layer(side))
                for layer, side in ((self.query, own), (self.key, other), (self.value, other))
            )
            by_position = diagonal_band(query @ key_offsets.flip(-1), other_count, rising=False)
            by_position = by_position + diagonal_band(key @ query_offsets, own_count, rising=False).mT
            bias = (by_position * query.shape[-1] ** -0.5).masked_fill_(ruled_out, -torch.inf)
            attended = functional.scaled_dot_product_attention(query, key, value, bias.contiguous())
            updates.append(self.out(attended.transpose(1, 2).flatten(2)) * has_keys)
        return torch.cat(updates)


class RowAttention(nn.Module):
    def __init__(self, width: int, pairs: int) -> None:
        super().__init__()
        self.within, self.between = (
            nn.ModuleList(RelativeAttention(width) for _ in range(pairs)) for _ in range(2)
        )

    def forward(self, left: Tensor, strip: Tensor) -> tuple[Tensor, Tensor]:
        """Plane k of left column i is strip column `i + planes - k`, and no other column is attended to."""
        batch, planes = len(left), strip.shape[-1] - left.shape[-1]
        left, strip = (side.movedim(1, -1).flatten(0, 1) for side in (left, strip))
        for within, between in zip(self.within, self.between, strict=True):
            left, strip = left + within(left, left), strip + within(strip, strip)
            # Offsets count from the middle of the range, so both views see opposite ones.
            left, strip = (
                left + between(left, strip, planes / 2, (-planes, -1)),
                strip + between(strip, left, -planes / 2, (1, planes)),
            )
        left, strip = (side.unflatten(0, (batch, -1)).movedim(-1, 1) for side in (left, strip))
        return left, strip


def _split_heads(tokens: Tensor) -> Tensor:
    return tokens.unflatten(-1, (HEADS, -1)).transpose(1, 2)
