"""The supervised loss."""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from ifma.models.network import Prediction
from ifma.models.volume import SCALE

_STEP_DECAY = 0.7


def _masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def _robust(error_px: Tensor) -> Tensor:
    """Smooth L1, growing only logarithmically past a few pixels, so that hopeless pixels do not lead."""
    return 10 * torch.log1p(
        functional.smooth_l1_loss(error_px, torch.zeros_like(error_px), reduction="none", beta=0.2) / 10
    )


def supervised_loss(prediction: Prediction, truth: Tensor, visible: Tensor) -> tuple[Tensor, Tensor]:
    """The loss and the mean error in pixels. `truth` is `B x 1 x H x W`, NaN without a label."""
    labelled, truth = truth.isfinite(), truth.nan_to_num()
    blocks, blocks_labelled = (functional.pixel_unshuffle(part, SCALE) for part in (truth, labelled.float()))

    log_probability = prediction.logits.log_softmax(-1).movedim(-1, 1)
    below = blocks.long().clamp(max=log_probability.shape[1] - 2)
    likelihood = torch.lerp(
        log_probability.gather(1, below), log_probability.gather(1, below + 1), blocks - below
    )
    loss = -0.5 * _masked_mean(likelihood, blocks_labelled)

    median, whole = blocks.median(1, keepdim=True).values, blocks_labelled.amin(1, keepdim=True)
    for age, step in enumerate(reversed(prediction.steps)):
        loss = loss + 0.4 * _STEP_DECAY**age * _masked_mean(_robust(step - median), whole)

    error = prediction.disparity - truth
    loss = loss + _masked_mean(0.3 * _robust(prediction.upsampled - truth) + _robust(error), labelled)
    # The Laplace likelihood is greatest where its scale is the expected absolute error.
    log_error, size = prediction.log_error.clamp(-4, 5), error.detach().abs()
    loss = loss + 0.15 * _masked_mean(log_error + size * (-log_error).exp(), labelled)
    surprise = functional.binary_cross_entropy_with_logits(
        prediction.visible_logit, visible, reduction="none"
    )
    return loss + 0.3 * _masked_mean(surprise, labelled), _masked_mean(size, labelled)
