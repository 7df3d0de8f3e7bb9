"""Muon for the hidden layers' matrices and Adam for the rest.

torch's own Muon takes only 2D weights and works in bf16, which many processors emulate slowly.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

_MOMENTUM, _VARIANCE_MOMENTUM, _WEIGHT_DECAY = 0.92, 0.99, 0.02


def orthogonalise(matrix: Tensor) -> Tensor:
    """Bring every singular value near 1 by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = 3.4445 * matrix + (2.0315 * gram @ gram - 4.775 * gram) @ matrix
    return matrix


class Optimiser:
    """`state` is a flat dictionary of tensors, so a checkpoint needs no pickle."""

    def __init__(self, network: nn.Module, state: dict[str, Tensor]) -> None:
        self._parameters = {name: value for name, value in network.named_parameters() if value.requires_grad}
        self.state = {
            key: state.get(key, torch.zeros_like(value)).to(value.device)
            for name, value in self._parameters.items()
            for key in (f"mean.{name}", f"square.{name}")
        }

    @torch.no_grad()
    def step(self, rate: float, steps_done: int) -> None:
        nn.utils.clip_grad_norm_(self._parameters.values(), 2.0, error_if_nonfinite=True)
        for name, weight in self._parameters.items():
            gradient, weight.grad = weight.grad, None
            if gradient is None:
                continue
            mean = self.state[f"mean.{name}"].lerp_(gradient, 1 - _MOMENTUM)
            if weight.ndim >= 4 and len(weight) >= 8:
                matrix = orthogonalise(gradient.lerp(mean, _MOMENTUM).flatten(1))
                # This factor gives the update the size that AdamW's would have.
                update = (
                    0.2 * max(matrix.shape) ** 0.5 * matrix.reshape(weight.shape) + _WEIGHT_DECAY * weight
                )
            else:
                square = self.state[f"square.{name}"].lerp_(gradient.square(), 1 - _VARIANCE_MOMENTUM)
                deviation = (square / (1 - _VARIANCE_MOMENTUM ** (steps_done + 1))).sqrt()
                update = mean / (1 - _MOMENTUM ** (steps_done + 1)) / (deviation + 1e-8)
            weight.sub_(update, alpha=rate)
