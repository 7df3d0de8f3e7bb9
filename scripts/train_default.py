"""Train the shipped matcher on rendered scenes. The same command resumes after a stop."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

import cv2
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from ifma.errors import InputError
from ifma.models.backbone import IMAGENET_WEIGHTS
from ifma.models.config import NetworkConfig
from ifma.models.devices import choose_device
from ifma.models.files import load_model
from ifma.models.network import StereoNetwork
from ifma.training.loop import Recipe, train
from ifma.training.renderer.textures import Textures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--textures", type=Path, required=True, help="folder of ucmerced/, flair/ and dubai/")
    parser.add_argument(
        "--output", "-o", type=Path, required=True, help="folder for the model and checkpoint"
    )
    parser.add_argument("--steps", type=int, default=12000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=float, default=Recipe.rate)
    parser.add_argument("--model", type=Path, help="start from this model instead of ImageNet's backbone")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--threads", type=int, default=1, help="for the network; rendering takes one more")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(0)

    def new_network() -> StereoNetwork:
        if arguments.model:
            return load_model(arguments.model)[0]
        network = StereoNetwork(NetworkConfig())
        network.features.backbone.load_imagenet(
            load_file(hf_hub_download(IMAGENET_WEIGHTS, "model.safetensors"))
        )
        return network

    def report(line: dict) -> None:
        print(
            "step {step}: loss {loss:.3f}, held-out EPE {epe:.3f} px, {seconds:.0f} s".format(**line),
            flush=True,
        )

    recipe = Recipe(arguments.steps, arguments.seed, arguments.rate)
    try:
        device, textures = choose_device(arguments.device), Textures(arguments.textures)
        print(train(new_network, recipe, textures, arguments.output, device, report))
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main()
