"""The sizes of a network. A model file carries its own."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class NetworkConfig:
    """The defaults are the compact network. Widths are channel counts."""

    stem_width: int = 16
    # Fused features at 1/4, 1/8 and 1/16.
    feature_widths: tuple[int, int, int] = (32, 48, 64)
    descriptor_width: int = 32
    correlation_groups: int = 4
    # The hourglass at 1/8, 1/16 and 1/32.
    hourglass_widths: tuple[int, int, int] = (24, 32, 48)
    geometry_width: int = 8
    state_width: int = 48
    gate_kernel: int = 1
    iterations: int = 3
    refiner_width: int = 24
    train_backbone: bool = False
