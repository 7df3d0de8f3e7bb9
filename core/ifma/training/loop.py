"""The supervised training loop. Run again on the same folder, it carries on from its checkpoint."""

from __future__ import annotations

import json
import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from ifma.errors import InputError
from ifma.models.devices import mixed_precision
from ifma.models.files import load_model, save_model
from ifma.models.network import StereoNetwork
from ifma.training.batches import Batch, RenderedBatches
from ifma.training.losses import supervised_loss
from ifma.training.optimiser import Optimiser
from ifma.training.renderer.textures import Textures

_WARM_UP_STEPS = 60
_VALIDATION_SEED = 2**31


@dataclass(frozen=True)
class Recipe:
    steps: int
    seed: int = 0
    rate: float = 3e-3
    batch_size: int = 3
    crop_height: int = 160
    crop_width: int = 208
    checkpoint_steps: int = 500
    validation_batches: int = 12

    def rate_at(self, step: int) -> float:
        """Warm up, hold, then fall linearly over the last 70% of the steps."""
        return self.rate * min((step + 1) / _WARM_UP_STEPS, 1, (self.steps - step) / (0.7 * self.steps))


def train(
    new_network: Callable[[], StereoNetwork],
    recipe: Recipe,
    textures: Textures,
    folder: Path,
    device: torch.device,
    report: Callable[[dict], None],
) -> Path:
    """Train to `recipe.steps`. Gives `folder/model.safetensors`, the best model on held-out scenes."""
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint, best = folder / "checkpoint.safetensors", folder / "model.safetensors"
    network, notes, state = _start(checkpoint, new_network, recipe)
    optimiser = Optimiser(network.to(device), state)
    crop = (recipe.crop_height, recipe.crop_width)
    held_out = RenderedBatches(textures, _VALIDATION_SEED, recipe.batch_size, crop)
    validation = [held_out[10 * index] for index in range(recipe.validation_batches)]
    steps = range(notes["step"], recipe.steps)
    batches = RenderedBatches(textures, recipe.seed, recipe.batch_size, crop)
    loader: Iterable[Batch] = DataLoader(batches, None, sampler=steps, num_workers=1, prefetch_factor=24)  # type: ignore[arg-type]
    losses, started = [], time.monotonic()
    for step, batch in zip(steps, loader, strict=True):
        loss = _evaluate(network, batch, device)[0]
        loss.backward()
        optimiser.step(recipe.rate_at(step), step)
        losses.append(loss.item())
        if (step + 1) % recipe.checkpoint_steps and step + 1 < recipe.steps:
            continue
        with torch.no_grad():
            error_px = float(np.mean([_evaluate(network, batch, device)[1].item() for batch in validation]))
        notes |= {"step": step + 1, "seconds": notes["seconds"] + time.monotonic() - started}
        if notes["best_epe"] is None or error_px < notes["best_epe"]:
            notes["best_epe"] = error_px
            save_model(best, network, notes)
        save_model(checkpoint, network, notes, optimiser.state)
        line = {"step": step + 1, "loss": np.mean(losses), "epe": error_px, "seconds": notes["seconds"]}
        with (folder / "metrics.jsonl").open("a") as log:
            print(json.dumps(line), file=log)
        report(line)
        losses, started = [], time.monotonic()
    return best


def _start(
    checkpoint: Path, new_network: Callable[[], StereoNetwork], recipe: Recipe
) -> tuple[StereoNetwork, dict, dict[str, Tensor]]:
    if not checkpoint.exists():
        torch.manual_seed(recipe.seed)
        return new_network(), {"recipe": asdict(recipe), "step": 0, "seconds": 0, "best_epe": None}, {}
    network, notes, state = load_model(checkpoint)
    if notes["recipe"] != asdict(recipe):
        raise InputError(
            f"{checkpoint} follows another recipe: {notes['recipe']}. Repeat it, or use a new folder."
        )
    return network, notes, state


def _evaluate(network: StereoNetwork, batch: Batch, device: torch.device) -> tuple[Tensor, Tensor]:
    *inputs, disparity, visible = (
        torch.as_tensor(array, device=device) for array in (*batch.inputs, batch.disparity, batch.visible)
    )
    with mixed_precision(device):
        prediction = network(*inputs)
    return supervised_loss(prediction, disparity, visible)
