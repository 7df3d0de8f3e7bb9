"""A satellite image as delivered, with its camera, its masks and when it was taken."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ifma.io.images import Image


@dataclass(frozen=True)
class Source:
    """How to open a view.

    `band` counts from 1. `masks` are in its own pixels, and not 0 where it is unusable.
    """

    path: Path
    rpc: Path | None = None
    band: int | None = None
    masks: tuple[Path, ...] = ()
    vendor_masks: bool = True


class View(Image):
    """Masked pixels read as NaN. `files` lists everything that the pixels and the camera depend on.

    `acquired` is in UTC, at midnight if only the day is known. `notes` say what was applied unasked.
    """

    def __init__(self, source: Source) -> None:
        super().__init__(source.path)
        self.source = source
        self.acquired: datetime | None = None
        self.notes: list[str] = []

    def __reduce__(self) -> tuple:
        return View, (self.source,)
