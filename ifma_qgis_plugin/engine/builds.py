"""PyTorch's builds, and which one a machine warrants."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cache

from qgis.core import QgsProcessingException

from ..translation import tr
from .process import answer_of

TORCH = "torch==2.13.0"  # The release that the shipped weights are tested with.
AUTO, CPU, CUDA, PYPI = "auto", "cpu", "cuda", "pypi"
CHOICES = (AUTO, CPU, CUDA, PYPI)
# Roughly, with the other dependencies: the download, and the folder once installed.
CPU_SIZES_GB, CUDA_SIZES_GB = (0.4, 1.6), (3.2, 6.5)
# By build: the oldest driver, and the oldest and newest compute capability.
_CUDA_NEEDS = {"cu130": (580, 7.5, float("inf")), "cu126": (528, 5.0, 9.0)}


@dataclass(frozen=True)
class Card:
    name: str
    driver: int
    capability: float


@dataclass(frozen=True)
class Build:
    """`name` is 'pypi', or PyTorch's own name for the build."""

    name: str

    @property
    def needs_card(self) -> bool:
        return self.name in _CUDA_NEEDS

    def pip_arguments(self, is_offline: bool) -> list[str]:
        # PyPI's build is for CUDA on Linux, and for the processor elsewhere.
        if self.name == PYPI or (self.name == CPU and sys.platform != "linux"):
            return [TORCH]
        # One page, not an index, so that every other package comes from the user's own index.
        page = [] if is_offline else ["--find-links", f"https://download.pytorch.org/whl/{self.name}/torch/"]
        return [f"{TORCH}+{self.name}", *page]

    def sizes_gb(self) -> tuple[float, float]:
        has_cuda = self.needs_card or (self.name == PYPI and sys.platform == "linux")
        return CUDA_SIZES_GB if has_cuda else CPU_SIZES_GB


@cache
def nvidia_card() -> Card | None:
    """The first, which is the one that the engine takes."""
    answer = answer_of(["nvidia-smi", "--query-gpu=name,driver_version,compute_cap", "--format=csv,noheader"])
    try:
        name, driver, capability = (answer or "").partition("\n")[0].rsplit(", ", 2)
        return Card(name, int(driver.partition(".")[0]), float(capability))
    except ValueError:
        return None


def choose_build(choice: str) -> Build:
    if choice in (CPU, PYPI):
        return Build(choice)
    card = nvidia_card()
    for name, (driver, oldest, newest) in _CUDA_NEEDS.items():
        if card and card.driver >= driver and oldest <= card.capability <= newest:
            return Build(name)
    if choice == CUDA:
        advice = tr("The CUDA build cannot run here. {} Update NVIDIA's driver, or choose the build 'cpu'.")
        raise QgsProcessingException(advice.format(describe_card()))
    return Build(CPU)


def describe_card() -> str:
    card = nvidia_card()
    if card is None:
        return tr("nvidia-smi reports no NVIDIA card.")
    return tr("{} has driver {} and compute capability {}.").format(card.name, card.driver, card.capability)
