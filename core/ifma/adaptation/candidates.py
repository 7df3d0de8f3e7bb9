"""A stereo pair at one site, rectified so that disparity grows with height. It holds no open file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, astuple, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ifma.geometry.box import Box
from ifma.geometry.rectification import Rectification
from ifma.geometry.rpc import Rpc
from ifma.io.images import Warped
from ifma.io.views import Source, View
from ifma.pipeline.epipolar import EpipolarPair


@dataclass(frozen=True)
class Window:
    """The pixels of one image that show a site. `name` is unique, and safe in a file's name."""

    name: str
    source: Source
    box: Box
    pixel_m: float
    camera: Rpc | None = None


@dataclass(frozen=True)
class Candidate:
    """`matrices` take the images' pixels to rectified ones, where `box` holds the left window.

    The surface lies within `range_px`. A pair that came rectified has no `rectification`, and no `cost`
    (see pipeline/pairing.py).
    """

    name: str
    site: int
    windows: tuple[Window, Window]
    matrices: tuple[np.ndarray, np.ndarray]
    box: Box
    range_px: tuple[float, float]
    rectification: Rectification | None = None
    cost: float = 0

    @property
    def cameras(self) -> tuple[Rpc, Rpc]:
        return self.windows[0].camera, self.windows[1].camera  # type: ignore[return-value]

    @property
    def key(self) -> str:
        return "-".join(window.name for window in self.windows)

    @contextmanager
    def open(self) -> Iterator[EpipolarPair]:
        with View(self.windows[0].source) as left, View(self.windows[1].source) as right:
            yield EpipolarPair(Warped(left, self.matrices[0]), Warped(right, self.matrices[1]))

    def record(self) -> dict:
        """As JSON holds it."""
        return _plain(asdict(self) | {"box": astuple(self.box)})  # type: ignore[return-value]

    @classmethod
    def from_record(cls, record: dict) -> Candidate:
        left, right = map(_window_from, record["windows"])
        rectification = record["rectification"] and Rectification(**_with_arrays(record["rectification"]))
        matrices = np.array(record["matrices"][0]), np.array(record["matrices"][1])
        parts: dict = {"windows": (left, right), "matrices": matrices, "rectification": rectification}
        parts |= {"box": Box(*record["box"]), "range_px": tuple(record["range_px"])}
        return cls(**record | parts)


class Proposal(NamedTuple):
    """Forming a pair takes tie points, so it waits until the pair's turn. It raises UnusablePairError."""

    name: str
    form: Callable[[], Candidate]


class UnusablePairError(Exception):
    """Says why, in a few words. The other pairs may do."""


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {name: _plain(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return str(value) if isinstance(value, Path) else value


def _with_arrays(record: dict) -> dict:
    return {name: np.array(value) if isinstance(value, list) else value for name, value in record.items()}


def _window_from(record: dict) -> Window:
    source = record["source"]
    paths = {
        "path": Path(source["path"]),
        "rpc": source["rpc"] and Path(source["rpc"]),
        "masks": tuple(map(Path, source["masks"])),
    }
    camera = record["camera"] and Rpc(**_with_arrays(record["camera"]))
    return Window(record["name"], Source(**source | paths), Box(**record["box"]), record["pixel_m"], camera)
