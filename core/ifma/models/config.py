"""The parts and sizes of a network. A model file carries its own."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class NetworkConfig:
    """The defaults are the compact network. Widths are channel counts."""

    colour: bool = False
    train_backbone: bool = False
    stem_width: int = 16
    # Fused features at 1/4, 1/8, 1/16 and perhaps 1/32.
    feature_widths: tuple[int, ...] = (32, 48, 64)
    # Fusion by the paper's normalised 3 x 3 and transposed convolutions, instead of lighter ones.
    full_fusion: bool = False
    descriptor_width: int = 32
    correlation_groups: int = 4
    # Census and SGM join the volume, and give it a score for every pixel of disparity.
    sgm_evidence: bool = True
    # The hourglass at 1/8, 1/16 and 1/32.
    hourglass_widths: tuple[int, ...] = (24, 32, 48)
    # How many of its coarsest levels have a residual block, which costs little there.
    deep_levels: int = 2
    geometry_width: int = 8
    # The outlook's U-Net at 1/8, 1/16 and 1/32, if there is one.
    outlook_widths: tuple[int, ...] = (48, 64, 80)
    # The paper's context network and three GRUs, instead of one GRU that borrows from its neighbours.
    pyramid_update: bool = False
    state_width: int = 48
    gate_kernel: int = 1
    iterations: int = 3
    training_iterations: int | None = None
    refiner_width: int = 24
    # Draw unsure pixels towards their neighbours afterwards.
    settle: bool = True
    # Match an unsure tile again, from the other view.
    second_view: bool = True
    # Added to the expected error: real optics and rectification have faults that rendered ones lack.
    error_floor_px: float = 0.2

    # The paper's four additions. A foundation model's decoder width is known once it is loaded.
    foundation_width: int = 0
    joint_iterations: int = 0
    attention_pairs: int = 0
    # "frequency" is the paper's, "choice" the compact one, and "none" neither.
    refinement: str = "choice"

    def __post_init__(self) -> None:
        if self.joint_iterations and not self.foundation_width:
            raise ValueError("joint iterations need a foundation model")
        if self.outlook_widths and (self.pyramid_update or not self.sgm_evidence):
            raise ValueError("the outlook needs SGM's evidence and the single GRU")
        if self.refinement not in ("frequency", "none", *(["choice"] if self.sgm_evidence else [])):
            raise ValueError(f"this network cannot have the refinement {self.refinement}")

    @property
    def fine_width(self) -> int:
        """Of the features at 1/4, which in full fusion have the stem's beside them."""
        return self.feature_widths[0] * (2 if self.full_fusion else 1)


PAPER = NetworkConfig(
    colour=True,
    train_backbone=True,
    stem_width=32,
    feature_widths=(48, 64, 192, 160),
    full_fusion=True,
    descriptor_width=96,
    correlation_groups=8,
    sgm_evidence=False,
    hourglass_widths=(16, 32, 48),
    deep_levels=0,
    outlook_widths=(),
    pyramid_update=True,
    state_width=128,
    gate_kernel=3,
    iterations=25,
    training_iterations=15,
    refiner_width=32,
    settle=False,
    second_view=False,
    error_floor_px=0,
    foundation_width=64,
    joint_iterations=7,
    attention_pairs=2,
    refinement="frequency",
)
_ABLATION_4 = replace(PAPER, refinement="none")
_ABLATION_3 = replace(_ABLATION_4, attention_pairs=0)
_ABLATION_2 = replace(_ABLATION_3, joint_iterations=0, iterations=32, training_iterations=22)
ARCHITECTURES = {
    "compact": NetworkConfig(),
    "paper": PAPER,
    "paper-1": replace(_ABLATION_2, foundation_width=0),
    "paper-2": _ABLATION_2,
    "paper-3": _ABLATION_3,
    "paper-4": _ABLATION_4,
    "paper-5": PAPER,
}
