"""AdamW, with Muon for the hidden layers' matrices unless the recipe is the paper's.

torch's own Muon takes only 2D weights and works in bf16, which many processors emulate slowly.
"""

from __future__ import annotations

import torch
from torch import Tensor, nn

from ifma.training.recipes import Recipe

_MOMENTUM = 0.92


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

    def __init__(self, network: nn.Module, recipe: Recipe, state: dict[str, Tensor]) -> None:
        self._recipe = recipe
        self._weights = {name: value for name, value in network.named_parameters() if value.requires_grad}
        self._momenta = {
            name: torch.zeros_like(weight).copy_(state.get(f"{name}.momentum", torch.zeros(())))
            for name, weight in self._weights.items()
            if not recipe.is_papers and weight.ndim >= 4 and len(weight) >= 8
        }
        self._others = {name: weight for name, weight in self._weights.items() if name not in self._momenta}
        settings: dict = {"weight_decay": recipe.weight_decay}
        if not recipe.is_papers:
            settings = {"weight_decay": 0, "betas": (_MOMENTUM, 0.99)}
        self._adam = torch.optim.AdamW(self._others.values(), **settings)
        for name, weight in self._others.items():
            if f"{name}.step" in state:
                means = {
                    key: torch.zeros_like(weight).copy_(state[f"{name}.{key}"])
                    for key in ("exp_avg", "exp_avg_sq")
                }
                self._adam.state[weight] = {"step": state[f"{name}.step"].clone(), **means}

    @property
    def state(self) -> dict[str, Tensor]:
        return {f"{name}.momentum": value for name, value in self._momenta.items()} | {
            f"{name}.{key}": value
            for name, weight in self._others.items()
            for key, value in self._adam.state[weight].items()
        }

    @torch.no_grad()
    def step(self, rate: float) -> bool:
        """Use and clear the gradients. False, with no weight changed, when they are not finite."""
        is_finite = bool(
            nn.utils.clip_grad_norm_(self._weights.values(), self._recipe.largest_gradient).isfinite()
        )
        if is_finite:
            self._adam.param_groups[0]["lr"] = rate
            self._adam.step()
            for name, momentum in self._momenta.items():
                self._muon_step(self._weights[name], momentum, rate)
        for weight in self._weights.values():
            weight.grad = None
        return is_finite

    def _muon_step(self, weight: Tensor, momentum: Tensor, rate: float) -> None:
        if weight.grad is not None:
            matrix = orthogonalise(
                weight.grad.lerp(momentum.lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
            )
            # This factor gives the update the size that AdamW's would have.
            update = 0.2 * max(matrix.shape) ** 0.5 * matrix.reshape(weight.shape)
            weight.sub_(update + self._recipe.weight_decay * weight, alpha=rate)
