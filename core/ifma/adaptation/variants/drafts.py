"""What every source of seasons gives."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ifma.adaptation.patches import Patch


@dataclass(frozen=True)
class Draft:
    """A variant before its check: `H x W x 3` in the image's own values, or the `failure` to make one.

    `shadow_edges` marks where a source knows that it removed or drew the outline of a shadow.
    """

    season: str
    pixels: np.ndarray | None
    failure: str | None = None
    note: str | None = None
    shadow_edges: np.ndarray | None = None


class SeasonSource(ABC):
    """Threads may share one. `files` are those that it reads. Patches that overlap by `margin_px` join."""

    name: str
    files: Sequence[Path] = ()
    margin_px = 0

    @abstractmethod
    def drafts(self, patch: Patch, pixels: np.ndarray, cover: np.ndarray) -> Iterator[Draft]:
        """One for each of SEASONS, in order. `pixels` are the patch's, and not all NaN."""

    def check_ready(self, images: Sequence[Path]) -> None:
        """Raises InputError for what is plain before any patch is known."""
        return None

    def uploads(self, patches: Sequence[Patch]) -> int:
        """How many images would leave this machine."""
        return 0

    def announce(self, patches: Sequence[Patch]) -> str | None:
        """What to tell the user before the work starts. Raises InputError if it could not be finished."""
        return None
