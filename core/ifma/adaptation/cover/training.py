"""Trains the shipped land-cover network: `python -m ifma.adaptation.cover.training PHOTOGRAPHS`."""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor

from ifma.adaptation.cover.examples import crop_of, photographed_examples, rendered_example
from ifma.adaptation.cover.network import SHIPPED, CoverNetwork, save_network
from ifma.models.backbone import IMAGENET_WEIGHTS
from ifma.training.renderer.textures import Textures

_BATCH = {"rendered": 4, "flair": 3, "dubai": 2, "ucmerced": 3}
_STEPS_A_SCENE = 5
_BACKBONE_RATE, _DECODER_RATE = 3e-4, 4e-3


def partial_label_loss(logits: Tensor, allowed: Tensor) -> Tensor:
    """Minus the log of the probability given to the classes whose bits are set in `allowed`."""
    bits = 1 << torch.arange(logits.shape[1]).view(1, -1, 1, 1)
    return (logits.logsumexp(1) - logits.masked_fill(allowed[:, None] & bits == 0, -1e4).logsumexp(1)).mean()


def train(photographs: Path, steps: int, seed: int) -> CoverNetwork:
    rng, textures = np.random.default_rng(seed), Textures(photographs)
    torch.manual_seed(seed)
    examples = photographed_examples(photographs)
    examples["rendered"] = [rendered_example(rng, textures) for _ in range(steps // _STEPS_A_SCENE + 1)]
    network = CoverNetwork()
    weights = hf_hub_download(IMAGENET_WEIGHTS, "model.safetensors")  # nosec B615
    network.backbone.load_imagenet(load_file(weights))
    # The finest layers would take half of the time, and have the least to learn.
    for module in (network.backbone.stem, *network.backbone.stages[:2]):
        module.requires_grad_(False)
    decoder = [weight for name, weight in network.named_parameters() if not name.startswith("backbone")]
    groups: list[dict] = [{"params": network.backbone.parameters()}, {"params": decoder}]
    optimiser = torch.optim.AdamW(groups, fused=True)
    rates = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, [_BACKBONE_RATE, _DECODER_RATE], steps, pct_start=0.1
    )
    for step in range(steps):
        crops = [
            crop_of(rng, examples[kind][index])
            for kind, count in _BATCH.items()
            for index in rng.integers(len(examples[kind]), size=count)
        ]
        images, allowed, least_shares = (
            torch.from_numpy(np.stack(part)) for part in zip(*crops, strict=True)
        )
        logits = network(images.permute(0, 3, 1, 2))
        shortfall = (least_shares - logits.softmax(1).mean((2, 3))).relu().sum(1).mean()
        loss = partial_label_loss(logits, allowed) + 2 * shortfall
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1)
        optimiser.step()
        rates.step()
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.3f}, {time.process_time():.0f} core-seconds", flush=True)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photographs", type=Path, help="the folder that holds flair, dubai and ucmerced")
    parser.add_argument("--output", type=Path, default=SHIPPED)
    parser.add_argument("--steps", type=int, default=2400)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    network = train(arguments.photographs, arguments.steps, arguments.seed)
    notes = {"steps": arguments.steps, "seed": arguments.seed, "core_seconds": round(time.process_time())}
    save_network(arguments.output, network, notes)


if __name__ == "__main__":
    main()
