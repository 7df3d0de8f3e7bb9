"""SeasonStereo's terms that need no label. Disparities are `B x 1 x H x W`, and count candidates."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from ifma.matching.agreement import structural_similarity
from ifma.matching.radiometry import from_0_to_1
from ifma.models.layers import warp_strip
from ifma.models.network import Prediction
from ifma.training.batches import Batch, RealBatch
from ifma.training.losses import masked_mean, weighted_estimates
from ifma.training.recipes import Recipe

_SSIM_SHARE, _SSIM_WINDOW = 0.85, 11
_SAME_SURFACE_PX = 0.5
# A signed disparity's mean, which the authors divide by, can vanish.
_SMOOTHNESS_SCALE_PX = 64


def self_supervised_loss(prediction: Prediction, batch: Batch, recipe: Recipe, last_only: bool) -> Tensor:
    """Only for the crops that have a real pair."""
    loss, real = torch.zeros((), device=batch.disparity.device), batch.real
    if real is None:
        return loss
    valid, image = batch.disparity.isfinite() & real.is_real, from_0_to_1(batch.inputs.left[:, :1])
    for weight, estimate in [(1, prediction.disparity)] if last_only else weighted_estimates(prediction):
        photometric, smoothness = (
            photometric_loss(estimate, real, valid),
            smoothness_loss(estimate, image, valid),
        )
        loss = loss + weight * (
            recipe.photometric_weight * photometric + recipe.smoothness_weight * smoothness
        )
    return real.share * loss


def unoccluded(disparity: Tensor, strip_width: int) -> Tensor:
    """A z-buffer: of the pixels that land on one column of the strip, the highest are seen."""
    columns = torch.arange(strip_width - disparity.shape[-1], strip_width, device=disparity.device)
    landing = (columns - disparity).round().nan_to_num(-1).long()
    inside = (landing >= 0) & (landing < strip_width)
    landing = landing.where(inside, strip_width)
    highest = disparity.new_full((*disparity.shape[:-1], strip_width + 1), -torch.inf)
    highest.scatter_reduce_(-1, landing, disparity, "amax")
    return inside & (disparity >= highest.gather(-1, landing) - _SAME_SURFACE_PX)


def photometric_loss(disparity: Tensor, real: RealBatch, valid: Tensor) -> Tensor:
    """On the real pair's buildings, whichever variants the network saw."""
    left, warped = real.left.nan_to_num(), warp_strip(real.strip.nan_to_num(), disparity)
    gaps = warp_strip(real.strip[:, :1].isnan().float(), disparity.detach()) > 0
    used = valid & real.buildings & ~gaps & unoccluded(disparity.detach(), real.strip.shape[-1])
    means = _local_mean(torch.cat([left, warped, left * left, warped * warped, left * warped], 1))
    unlike = (1 - structural_similarity(*means.chunk(5, 1))) / 2
    return masked_mean(torch.lerp((left - warped).abs(), unlike, _SSIM_SHARE).mean(1, keepdim=True), used)


def smoothness_loss(disparity: Tensor, image: Tensor, valid: Tensor) -> Tensor:
    """Steps in disparity cost less where the image has an edge."""
    terms = []
    for axis in (-1, -2):
        length = valid.shape[axis] - 1
        edges = image.diff(dim=axis).abs().mean(1, keepdim=True)
        steps = disparity.diff(dim=axis).abs() / _SMOOTHNESS_SCALE_PX
        terms.append(
            masked_mean(steps * (-edges).exp(), valid.narrow(axis, 0, length) & valid.narrow(axis, 1, length))
        )
    return terms[0] + terms[1]


def _local_mean(images: Tensor) -> Tensor:
    for window in ((1, _SSIM_WINDOW), (_SSIM_WINDOW, 1)):
        padding = window[0] // 2, window[1] // 2
        images = functional.avg_pool2d(images, window, 1, padding, count_include_pad=False)
    return images
