"""Relative monocular depth, scaled to a disparity map."""

from __future__ import annotations

import torch
from torch import Tensor

_IGNORED_SHARE, _RIDGE = 0.2, 1e-6


@torch.no_grad()
def align_depth(depth: Tensor, disparity: Tensor, valid: Tensor) -> Tensor:
    """`a * depth + b` by least squares for each image, without its lowest fifth. All are `B x 1 x h x w`.

    A constant depth says nothing, and gives the disparity back.
    """
    z, d = depth.flatten(1).double(), disparity.flatten(1).double()
    floor = z.where(valid.flatten(1), torch.nan).nanquantile(_IGNORED_SHARE, 1, keepdim=True)
    used = valid.flatten(1) & (z >= floor)

    def mean(values: Tensor) -> Tensor:
        return (values * used).sum(1, keepdim=True) / used.sum(1, keepdim=True).clamp(min=1)

    # At unit size, so that the ridge means the same for every foundation model.
    z = (z - mean(z)) / mean(z.abs()).clamp(min=1e-30)
    variance = mean(z * z)
    fitted = z * mean(z * d) / (variance + _RIDGE / used.sum(1, keepdim=True).clamp(min=1)) + mean(d)
    return fitted.where(variance > 1e-10, d).view_as(disparity).to(disparity.dtype)
