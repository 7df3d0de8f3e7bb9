"""Model files: safetensors weights, with the format version and configuration in the metadata."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from ifma.errors import InputError
from ifma.files import replace_whole
from ifma.models.config import NetworkConfig
from ifma.models.foundation import Foundation
from ifma.models.network import StereoNetwork

FORMAT_VERSION = 1
DEFAULT_MODEL = Path(__file__).with_name("default.safetensors")
_KEY = "ifma_stereo"
_TRAINING, _FOUNDATION = "training.", "foundation."
# A file that does not name these parts lacks them.
_ABSENT_PARTS = {"deep_levels": 0, "outlook_widths": (), "second_view": False, "error_floor_px": 0}


def model_path(model: str) -> Path:
    if model != "default" and not Path(model).is_file():
        raise InputError(f"The model {model} does not exist. Give 'default' or a .safetensors file.")
    return DEFAULT_MODEL if model == "default" else Path(model)


def save_model(
    path: Path, network: StereoNetwork, notes: dict, training_state: dict[str, Tensor] | None = None
) -> None:
    """Write a model, whole or not at all. With `training_state` it is also a checkpoint."""
    tensors = {
        name: value for name, value in network.state_dict().items() if not name.startswith(_FOUNDATION)
    }
    tensors |= {_TRAINING + name: value for name, value in (training_state or {}).items()}
    header = {"format_version": FORMAT_VERSION, "config": asdict(network.config), "notes": notes}
    if network.foundation:
        header["foundation"] = {
            "source": network.foundation.source,
            "fingerprint": network.foundation.fingerprint,
        }
    packed = {name: tensor.cpu().contiguous() for name, tensor in tensors.items()}
    replace_whole(path, save(packed, {_KEY: json.dumps(header)}))


def read_header(path: Path) -> dict:
    with _understood(path), safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {})[_KEY])
        if header["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was saved by a newer IFMA Stereo. Upgrade to use it.")
        return header


def load_model(path: Path, foundation: str | None = None) -> tuple[StereoNetwork, dict, dict[str, Tensor]]:
    """The network, its notes and any training state. Raises InputError for anything but our models.

    `foundation` is another place to find the very foundation model that the file needs, if it needs one.
    """
    header = read_header(path)
    with _understood(path):
        sizes = _ABSENT_PARTS | {
            name: tuple(size) if isinstance(size, list) else size for name, size in header["config"].items()
        }
        needed = header.get("foundation")
        frozen = _same_foundation(path, needed, foundation) if needed else None
        network, tensors = StereoNetwork(NetworkConfig(**sizes), frozen), load_file(path)  # type: ignore[arg-type]
        state = {
            name.removeprefix(_TRAINING): tensors.pop(name)
            for name in list(tensors)
            if name.startswith(_TRAINING)
        }
        network.load_state_dict(tensors | (frozen.state_dict(prefix=_FOUNDATION) if frozen else {}))
        return network, header["notes"], state


def _same_foundation(path: Path, needed: dict, place: str | None) -> Foundation:
    try:
        foundation = Foundation(place or needed["source"])
    except InputError as error:
        raise InputError(f"{path} needs the foundation model {needed['source']}. {error}") from error
    if foundation.fingerprint != needed["fingerprint"]:
        raise InputError(
            f"{path} was trained with other weights than {foundation.source} now holds. Give --foundation a "
            f"copy of the {needed['source']} that it was trained with."
        )
    return foundation


@contextmanager
def _understood(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is not a whole IFMA Stereo model ({str(error)[:120]}). "
            "Give 'default', 'sgm' or a .safetensors file that IFMA Stereo trained."
        ) from error
