"""The interface of every matcher."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box

# Heights, widths and candidate counts given to a matcher divide by this.
SIZE_STEP = 16
# A tile is not split below this side.
SMALLEST_PART_PX = 128
BASELINES = ("ncc", "sgm")
# The name of the output among a network's steps.
FINAL = "final"
# Pixels times candidates in one call on the processor, which needs about four bytes for each.
_MOST_VOXELS = 50_000_000


@dataclass(frozen=True)
class Match:
    """Float32 rasters in pixels. Disparity is NaN where the matcher has no opinion.

    `measured` is false where the two views do not confirm the value, as on ground that one cannot see.
    `steps` holds earlier estimates by name, when they were asked for.
    """

    disparity: np.ndarray
    uncertainty: np.ndarray
    measured: np.ndarray
    steps: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def empty(cls, shape: tuple[int, ...]) -> Match:
        return cls(
            np.full(shape, np.nan, np.float32), np.full(shape, np.nan, np.float32), np.zeros(shape, bool)
        )

    def paste(self, box: Box, part: Match, part_box: Box, keep: Box) -> None:
        """Copy the pixels of `keep` from `part`, which covers `part_box`, into this match of `box`."""
        for name in part.steps:
            if name not in self.steps:
                self.steps[name] = np.full_like(self.disparity, np.nan)
        pairs = [
            (self.disparity, part.disparity),
            (self.uncertainty, part.uncertainty),
            (self.measured, part.measured),
        ]
        for raster, source in pairs + [(self.steps[name], step) for name, step in part.steps.items()]:
            raster[keep.within(box)] = source[keep.within(part_box)]

    def with_disparities(self, change: Callable[[np.ndarray], np.ndarray]) -> Match:
        steps = {name: change(step) for name, step in self.steps.items()}
        return Match(change(self.disparity), self.uncertainty, self.measured, steps)

    def mirrored(self) -> Match:
        negated = self.with_disparities(lambda disparity: -disparity[:, ::-1])
        return Match(negated.disparity, self.uncertainty[:, ::-1], self.measured[:, ::-1], negated.steps)


@dataclass(frozen=True)
class Explanation:
    """How one pixel was matched: a score from 0 to 1 for each candidate, and the estimate after each step."""

    score_name: str
    scores: np.ndarray
    steps: dict[str, float]
    uncertainty: float


class TileTooLargeError(Exception):
    """The device ran out of memory. `Matcher.fits` now asks for less."""


class Matcher(ABC):
    """With `colour`, images have red, green and blue on a third axis. `notices` are for the user."""

    name: str
    device = "cpu"
    colour = False
    # Whether it iterates, and whether its matches are to hold every step.
    has_steps = keeps_steps = False
    notices: tuple[str, ...] = ()

    @abstractmethod
    def __call__(self, left: np.ndarray, strip: np.ndarray) -> Match:
        """Match normalised images. Disparity counts candidates (see census.py) and must grow with height."""

    @abstractmethod
    def explain(self, left: np.ndarray, strip: np.ndarray, row: int, column: int) -> Explanation: ...

    def warm_up(self) -> None:
        """Load whatever the first match would."""
        noise = np.random.default_rng(0).standard_normal((2 * SIZE_STEP, 4 * SIZE_STEP), np.float32)
        self(noise[:, : 2 * SIZE_STEP].copy(), noise)

    def fits(self, pixels: int, count: int) -> bool:
        """Whether one call may have this many pixels and candidates."""
        return pixels * count <= _MOST_VOXELS


def load_matcher(model: str, device: str, foundation: str | None = None, quick: bool = False) -> Matcher:
    """`model` is 'default', 'sgm', 'ncc' or a file. Only a network loads torch.

    A `quick` network matches each tile once, however unsure it is.
    """
    if model in BASELINES:
        from ifma.matching.ncc_matcher import NccMatcher
        from ifma.matching.sgm_matcher import SgmMatcher

        if device not in ("auto", "cpu"):
            raise InputError(
                f"--model {model} runs on the processor only, not on {device}. Give --device cpu."
            )
        return SgmMatcher() if model == "sgm" else NccMatcher()
    if model != "default" and not Path(model).is_file():
        raise InputError(f"The model {model} does not exist. Give 'default', 'sgm' or a .safetensors file.")
    from ifma.matching.network_matcher import NetworkMatcher
    from ifma.models.devices import choose_device
    from ifma.models.files import load_model, model_path

    chosen = choose_device(device)
    return NetworkMatcher(load_model(model_path(model), foundation)[0], model, chosen, quick)
