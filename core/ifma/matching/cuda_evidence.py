"""evidence.py's `sgm_evidence` for a batch on a GPU. A test holds the two equal."""

from __future__ import annotations

from itertools import product

import torch
from torch import Tensor
from torch.nn import functional

from ifma.matching import census, cuda_kernels, evidence, semiglobal
from ifma.matching.evidence import BLOCK

_COLUMNS = 8


def evidence_on_device(lefts: Tensor, strips: Tensor) -> tuple[Tensor, Tensor]:
    """Grey `B x H x W` and `B x H x (W + count)`, with NaN nodata."""
    with torch.cuda.device(lefts.get_device()):
        costs = _costs(lefts, strips)
        totals = _totals(costs, lefts)
    least, winner = totals.min(-1, keepdim=True)
    disparity, consistent = _refined(totals, least, winner), _consistent(totals, winner[..., 0])
    excess = totals.sub_(least).clamp_(max=evidence.RULED_OUT)
    scores = [
        2.7 - 6 / (census.BITS * BLOCK**2) * _block_sums(costs),
        2 - 2 * (_block_sums(excess) / (evidence.RULED_OUT * BLOCK**2)).sqrt(),
        0.5 * _votes(disparity, consistent, costs.shape[-1]).sqrt(),
    ]
    pooled = torch.cat([score.unflatten(-1, (-1, BLOCK)) for score in scores], -1)
    return pooled, torch.stack([disparity, consistent.float()], 1)


def _encode(images: Tensor) -> Tensor:
    rows, columns = 2 * census.HALF_HEIGHT + 1, 2 * census.HALF_WIDTH + 1
    padded = functional.pad(images, (census.HALF_WIDTH,) * 2 + (census.HALF_HEIGHT,) * 2, mode="replicate")
    darker = padded.unfold(1, rows, 1).unfold(2, columns, 1) < images[..., None, None]
    # The centre's own bit is always 0, so 63 bits hold the code and the sign is free for nodata.
    codes = (darker.flatten(-2).long() << torch.arange(rows * columns, device=images.device)).sum(-1)
    return codes.masked_fill_(images.isnan(), -1).contiguous()


def _block_size(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _costs(lefts: Tensor, strips: Tensor) -> Tensor:
    batch, height, width = lefts.shape
    count = strips.shape[-1] - width
    costs = lefts.new_empty((batch, height, width, count), dtype=torch.uint8)
    cuda_kernels.census_costs[batch * height, -(-width // _COLUMNS)](
        _encode(lefts), _encode(strips), costs, width, count, census.NODATA_COST, _COLUMNS, _block_size(count)
    )
    return costs


def _totals(costs: Tensor, lefts: Tensor) -> Tensor:
    batch, height, width, count = costs.shape
    totals, block = torch.zeros_like(costs, dtype=torch.int16), _block_size(count)
    for down, across in set(product((-1, 0, 1), repeat=2)) - {(0, 0)}:
        edge = (lefts - lefts.roll((down, across), (1, 2))).abs().double() * semiglobal.EDGE_RELIEF
        jumps = (semiglobal.JUMP_PENALTY / (1 + edge)).nan_to_num().clamp(min=semiglobal.STEP_PENALTY)
        if down:
            lines, length, walk = width, height, ((down < 0) * (height - 1) * width, 1, down * width, across)
        else:
            lines, length, walk = height, width, ((across < 0) * (width - 1), width, across, 0)
        cuda_kernels.scan[lines, batch](
            *(
                costs,
                jumps.int().contiguous(),
                totals,
                lines,
                length,
                count,
                *walk,
                semiglobal.STEP_PENALTY,
                block,
            ),
            num_warps=max(block // 256, 1),
        )
    return totals


def _refined(totals: Tensor, least: Tensor, winner: Tensor) -> Tensor:
    last = totals.shape[-1] - 1
    below, above = (totals.gather(-1, (winner + step).clamp(0, last)) - least for step in (-1, 1))
    between = 0.5 * (below - above).double() / torch.maximum(below, above).clamp(min=1)
    return (winner + between * ((winner > 0) & (winner < last))).float()[..., 0]


def _consistent(totals: Tensor, winner: Tensor) -> Tensor:
    """Whether the strip's pixel, choosing among the left ones, picks about the same candidate."""
    batch, height, width, count = totals.shape
    padded = functional.pad(totals, (0, 0, count, count), value=2**15 - 1)
    by_strip_column = padded.as_strided(
        (batch, height, width + count, count), (*padded.stride()[:3], count + 1)
    )
    strip_columns = torch.arange(count, count + width, device=totals.device) - winner
    return (by_strip_column.argmin(-1).gather(-1, strip_columns) - winner).abs() <= 1


def _block_sums(volume: Tensor) -> Tensor:
    return volume.unflatten(2, (-1, BLOCK)).unflatten(1, (-1, BLOCK)).sum((2, 4), dtype=torch.int16).float()


def _votes(disparity: Tensor, consistent: Tensor, count: int) -> Tensor:
    weights = torch.where(consistent, 1, evidence.UNCONFIRMED_VOTE)
    disparity, weights = (
        functional.pixel_unshuffle(part[:, None], BLOCK).movedim(1, -1) for part in (disparity, weights)
    )
    below, votes = disparity.long(), disparity.new_zeros((*disparity.shape[:-1], count + 1))
    votes.scatter_add_(-1, below, weights * (below + 1 - disparity))
    return votes.scatter_add_(-1, below + 1, weights * (disparity - below))[..., :count]
