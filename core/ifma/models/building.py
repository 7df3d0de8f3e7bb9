"""New networks, ready to train: ImageNet's backbone, any foundation model, and random weights elsewhere."""

from __future__ import annotations

from dataclasses import replace

from safetensors.torch import load_file

from ifma.errors import InputError
from ifma.extras import require_extra
from ifma.models.backbone import IMAGENET_WEIGHTS
from ifma.models.config import NetworkConfig
from ifma.models.foundation import DEFAULT_FOUNDATION, Foundation
from ifma.models.network import StereoNetwork


def new_network(config: NetworkConfig, foundation: str | None) -> StereoNetwork:
    frozen = Foundation(foundation or DEFAULT_FOUNDATION) if config.foundation_width else None
    network = StereoNetwork(replace(config, foundation_width=frozen.width if frozen else 0), frozen)
    require_extra("train", "Training from scratch")
    try:
        from huggingface_hub import hf_hub_download

        weights = load_file(hf_hub_download(IMAGENET_WEIGHTS, "model.safetensors"))  # nosec B615
    except Exception as error:  # The hub's client and its transport share no base class of errors.
        raise InputError(
            f"Training from scratch needs {IMAGENET_WEIGHTS} from the Hugging Face hub ({str(error)[:200]}). "
            "Connect once, or start from --model default."
        ) from error
    network.features.backbone.load_imagenet(weights)
    return network
