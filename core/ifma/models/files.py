"""Model files: safetensors weights, with the format version and configuration in the metadata."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ifma.errors import InputError
from ifma.models.config import NetworkConfig
from ifma.models.network import StereoNetwork

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).with_name("default.safetensors")
_KEY = "ifma_stereo"
_TRAINING = "training."


def save_model(
    path: Path, network: StereoNetwork, notes: dict, training_state: dict[str, Tensor] | None = None
) -> None:
    """Write a model, whole or not at all. With `training_state` it is also a checkpoint."""
    tensors = network.state_dict() | {
        _TRAINING + name: value for name, value in (training_state or {}).items()
    }
    header = {"format_version": FORMAT_VERSION, "config": asdict(network.config), "notes": notes}
    unfinished = path.with_suffix(".partial")
    packed = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    unfinished.write_bytes(save(packed, {_KEY: json.dumps(header)}))
    unfinished.replace(path)


def load_model(path: Path) -> tuple[StereoNetwork, dict, dict[str, Tensor]]:
    """The network, its notes and any training state. Raises InputError for anything but our models."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer IFMA Stereo. Upgrade to use it.")
        sizes = {
            name: tuple(size) if isinstance(size, list) else size for name, size in header["config"].items()
        }
        network = StereoNetwork(NetworkConfig(**sizes))  # type: ignore[arg-type]
        state = {
            name.removeprefix(_TRAINING): tensors.pop(name) for name in list(tensors) if _TRAINING in name
        }
        network.load_state_dict(tensors)
        return network, header["notes"], state
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a whole IFMA Stereo model ({str(error)[:120]}). "
            "Give 'default', 'sgm' or a .safetensors file that IFMA Stereo trained."
        ) from error
