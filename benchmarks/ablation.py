"""What each part of the compact network is worth, in short runs from scratch or when switched off."""

from __future__ import annotations

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import ifma
from accuracy import jacksonville, us3d
from ifma.matching.matcher import load_matcher
from ifma.models.building import new_network
from ifma.models.config import NetworkConfig
from ifma.models.files import DEFAULT_MODEL, load_model, save_model

TRAINED: dict[str, dict] = {
    "compact": {},
    "no-outlook": {"outlook_widths": (), "deep_levels": 0},
    "no-refinement": {"refinement": "none"},
    "attention": {"attention_pairs": 1},
    "unfrozen": {"train_backbone": True},
}
SWITCHED: dict[str, dict] = {
    "one-view": {"second_view": False},
    "one-view-unsettled": {"second_view": False, "settle": False},
    "one-view-one-iteration": {"second_view": False, "iterations": 1},
}


def trained(changes: dict, textures: Path, steps: int, folder: Path) -> Path:
    """Carries on with a run that is there."""
    torch.manual_seed(0)
    start = folder / "start.safetensors"
    if not start.exists():
        save_model(start, new_network(NetworkConfig(second_view=False, **changes), None), {})
    recipe = {"steps": steps, "rate": 3e-3, "crop_height": 128, "crop_width": 176, "threads": 1}
    result = ifma.train("renderer", output=folder / "run", model=start, textures=textures, **recipe)
    print(f"  Rendered crops kept aside: EPE {result['epe']:.3f} px")
    return Path(result["outputs"]["model"])


def switched(changes: dict, folder: Path) -> Path:
    network = load_model(DEFAULT_MODEL)[0]
    network.config = replace(network.config, **changes)
    save_model(folder / "model.safetensors", network, {})
    return folder / "model.safetensors"


def core_seconds(model: Path) -> float:
    """For a tile of 608 px with 96 candidates."""
    matcher, strip = (
        load_matcher(str(model), "cpu"),
        np.random.default_rng(0).standard_normal((608, 704), np.float32),
    )
    matcher.warm_up()
    started = time.process_time()
    matcher(strip[:, 40:648].copy(), strip)
    return time.process_time() - started


def main() -> None:
    parser, names = argparse.ArgumentParser(description=__doc__), [*TRAINED, *SWITCHED]
    parser.add_argument("--data", type=Path, required=True, help="the folder of jax068/ and us3d/")
    parser.add_argument("--textures", type=Path, required=True, help="as for 'ifma train'")
    parser.add_argument("--folder", type=Path, default=Path("runs/ablation"))
    parser.add_argument("--steps", type=int, default=250)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    for name in arguments.only:
        print(name, flush=True)
        folder = arguments.folder / name
        folder.mkdir(parents=True, exist_ok=True)
        if name in TRAINED:
            model = trained(TRAINED[name], arguments.textures, arguments.steps, folder)
        else:
            model = switched(SWITCHED[name], folder)
        print(f"  One tile: {core_seconds(model):.2f} s of a core")
        for suite in (jacksonville, us3d):
            suite(arguments.data, str(model), folder)


if __name__ == "__main__":
    main()
