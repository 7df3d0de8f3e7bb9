"""The supervised losses. `truth` is `B x 1 x H x W` in candidates, NaN without a label.

`weights` say how much each crop counts.
"""

from __future__ import annotations

import torch
from torch import Tensor
from torch.nn import functional

from ifma.models.network import ALIGNED, MONO, Prediction
from ifma.models.volume import SCALE

_STEP_DECAY = 0.7


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mask may be weights."""
    return (values * mask).sum() / mask.sum().clamp(min=1)


def weighted_estimates(prediction: Prediction) -> list[tuple[float, Tensor]]:
    """Every estimate at full size, with the papers' weights: the later ones weigh more."""
    first, *estimates = (step.fine for step in prediction.steps if step.branch != ALIGNED)
    estimates[-1] = prediction.disparity
    decay = 0.9 ** (15 / max(len(estimates) - 1, 1))
    weights = [1, *(decay**age for age in reversed(range(len(estimates))))]
    return list(zip(weights, (first, *estimates), strict=True))  # type: ignore[arg-type]


def sequence_loss(prediction: Prediction, truth: Tensor, weights: Tensor | float = 1) -> Tensor:
    """The paper's: smooth L1 of every estimate."""
    labelled, truth = truth.isfinite() * weights, truth.nan_to_num()
    terms = [
        weight * masked_mean(functional.smooth_l1_loss(estimate, truth, reduction="none"), labelled)
        for weight, estimate in weighted_estimates(prediction)
    ]
    return torch.stack(terms).sum()


def compact_loss(prediction: Prediction, truth: Tensor, weights: Tensor | float = 1) -> Tensor:
    """Cross-entropy of the candidates, and a robust error of each step at its own size.

    Needs SGM evidence.
    """
    blocks = functional.pixel_unshuffle(truth, SCALE)
    median, in_block, blocks = (
        blocks.nanmedian(1, keepdim=True).values,
        blocks.isfinite() * weights,
        blocks.nan_to_num(),
    )
    log_probability = prediction.logits.log_softmax(-1).movedim(-1, 1)
    below = blocks.long().clamp(max=log_probability.shape[1] - 2)
    likelihood = torch.lerp(
        log_probability.gather(1, below), log_probability.gather(1, below + 1), blocks - below
    )
    loss = _robust(prediction.disparity, truth, weights) - 0.5 * masked_mean(likelihood, in_block)
    age = 0
    for branch, coarse, fine in reversed(prediction.steps):
        if branch != ALIGNED:
            loss = loss + 0.4 * _STEP_DECAY**age * _robust(coarse, median, weights)
            loss = loss if fine is None else loss + 0.3 * _robust(fine, truth, weights)
            age += branch != MONO
    return loss


def confidence_loss(prediction: Prediction, truth: Tensor, visible: Tensor) -> Tensor:
    # The Laplace likelihood is greatest where its scale is the expected absolute error.
    log_error, error = (
        prediction.log_error.clamp(-4, 5),
        (prediction.disparity.detach() - truth.nan_to_num()).abs(),
    )
    surprise = functional.binary_cross_entropy_with_logits(
        prediction.visible_logit, visible, reduction="none"
    )
    return masked_mean(0.15 * (log_error + error * (-log_error).exp()) + 0.3 * surprise, truth.isfinite())


def _robust(estimate: Tensor, truth: Tensor, weights: Tensor | float) -> Tensor:
    """Smooth L1, growing only logarithmically past a few pixels, so that hopeless pixels do not lead."""
    penalty = functional.smooth_l1_loss(estimate, truth.nan_to_num(), reduction="none", beta=0.2)
    return masked_mean(10 * torch.log1p(penalty / 10), truth.isfinite() * weights)
