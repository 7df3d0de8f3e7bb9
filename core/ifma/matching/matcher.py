"""The interface of every matcher."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box

# Heights, widths and candidate counts given to a matcher divide by this.
SIZE_STEP = 16


@dataclass(frozen=True)
class Match:
    """Float32 rasters in pixels. Disparity is NaN where the matcher has no opinion.

    `measured` is false where the two views do not confirm the value, as on ground that one cannot see.
    """

    disparity: np.ndarray
    uncertainty: np.ndarray
    measured: np.ndarray

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Match:
        return cls(
            np.full(shape, np.nan, np.float32), np.full(shape, np.nan, np.float32), np.zeros(shape, bool)
        )

    def paste(self, box: Box, part: Match, part_box: Box, keep: Box) -> None:
        """Copy the pixels of `keep` from `part`, which covers `part_box`, into this match of `box`."""
        for name, raster in vars(self).items():
            raster[keep.within(box)] = getattr(part, name)[keep.within(part_box)]


@dataclass(frozen=True)
class Explanation:
    """How one pixel was matched: a score from 0 to 1 for each candidate, and the estimate after each step."""

    score_name: str
    scores: np.ndarray
    steps: dict[str, float]
    uncertainty: float


class Matcher(Protocol):
    name: str
    device: str

    def __call__(self, left: np.ndarray, strip: np.ndarray) -> Match:
        """Match normalised images. Disparity counts candidates (see census.py) and must grow with height."""

    def explain(self, left: np.ndarray, strip: np.ndarray, row: int, column: int) -> Explanation: ...


def load_matcher(model: str, device: str) -> Matcher:
    """`model` is 'default', 'sgm' or a file. Only a network loads torch."""
    if model == "sgm":
        from ifma.matching.sgm_matcher import SgmMatcher

        if device not in ("auto", "cpu"):
            raise InputError(f"--model sgm runs on the processor only, not on {device}. Give --device cpu.")
        return SgmMatcher()
    if model != "default" and not Path(model).is_file():
        raise InputError(f"The model {model} does not exist. Give 'default', 'sgm' or a .safetensors file.")
    from ifma.matching.network_matcher import NetworkMatcher

    return NetworkMatcher(model, device)
