"""Where a network runs, and in what precision."""

from __future__ import annotations

import re

import torch

from ifma.errors import InputError
from ifma.models.config import NetworkConfig


def choose_device(name: str) -> torch.device:
    """'auto' is CUDA when present. A device that was named but is absent is an InputError."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device(name)
    cuda = re.fullmatch(r"cuda(?::(\d+))?", name)
    if not cuda:
        raise InputError(f"--device {name} is unknown. Give auto, cpu, cuda or cuda:N.")
    index = int(cuda[1] or 0)
    if index >= torch.cuda.device_count():
        raise InputError(
            f"--device {name} was asked for, but PyTorch sees {torch.cuda.device_count()} CUDA devices. "
            "Install a CUDA build of PyTorch and its driver, or give --device cpu."
        )
    return torch.device("cuda", index)


def has_bfloat16(device: torch.device) -> bool:
    """Only native support counts: emulated bf16 is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return torch.cpu._is_avx512_bf16_supported()


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


def describe_devices() -> list[str]:
    cards = {f"cuda:{index}": torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())}
    return [
        f"{name} ({about}, {'bf16' if has_bfloat16(torch.device(name)) else 'float32'})"
        for name, about in ({"cpu": torch.backends.cpu.get_cpu_capability()} | cards).items()
    ]


def free_bytes(device: torch.device) -> int:
    """Of a CUDA device, counting what PyTorch holds but does not use."""
    spare = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return torch.cuda.mem_get_info(device)[0] + spare


def working_bytes(config: NetworkConfig, pixels: int, count: int) -> int:
    """About the most that matching a tile takes: its peak in float32 on a processor, and a margin."""
    return pixels * ((1100 if config.sgm_evidence else 2800) + 7 * count)
