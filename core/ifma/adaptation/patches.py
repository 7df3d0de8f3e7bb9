"""The piece of an image that land cover and seasonal variants are made for."""

from __future__ import annotations

import os
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.rpc import Rpc
from ifma.io.images import Warped
from ifma.io.views import View
from ifma.options.appearance import SEASONS as SEASONS

OTHER, WATER, TREES, BUILDINGS, UNKNOWN = 0, 1, 2, 3, 255
CLASSES = {"water": WATER, "trees": TREES, "buildings": BUILDINGS}
# What image editors take without distorting buildings.
PATCH_PX = 1024
_SAMPLE_PX, _SAMPLES_A_SIDE = 192, 5
_SUFFIXES = (".tif", ".tiff", ".png", ".jpg", ".jpeg", ".jp2", ".webp", ".vrt")


def grey_of(pixels: np.ndarray) -> np.ndarray:
    """Several times faster than NumPy's mean over so short an axis."""
    return cv2.transform(pixels, np.full((1, pixels.shape[2]), 1 / pixels.shape[2])).reshape(pixels.shape[:2])


def has_colour(pixels: np.ndarray) -> bool:
    return bool((np.ptp(pixels[::4, ::4].transpose(2, 0, 1), axis=0) > 0).any())


@dataclass(frozen=True)
class Levels:
    """Typical values of red, green and blue."""

    dark: np.ndarray
    middle: np.ndarray
    bright: np.ndarray

    @classmethod
    def of(cls, pixels: np.ndarray) -> Levels:
        """`pixels` are `... x 3`, and some are not NaN."""
        return cls(*np.nanpercentile(pixels.reshape(-1, 3), (0.2, 50, 98), axis=0).astype(np.float32))

    @property
    def span(self) -> float:
        """Never so small that the noise on open water would pass for texture."""
        return float(max((self.bright - self.dark).mean(), 0.3 * abs(self.middle.mean()))) or 1.0


_levels: WeakKeyDictionary[View, Levels] = WeakKeyDictionary()


@dataclass(frozen=True)
class Patch:
    """A box of an image, in its own pixels. `camera` is the whole image's, and None for a rectified one.

    `heights_m` covers the box with the height of what each pixel shows, NaN where unknown. Any level serves
    for shadows; placing land cover from a map through the camera needs them above the ellipsoid.
    """

    view: View
    box: Box
    pixel_m: float
    camera: Rpc | None = None
    heights_m: np.ndarray | None = None

    def read(self, box: Box | None = None) -> np.ndarray:
        """Float32 `H x W x 3`, NaN on nodata and on a black border, as the matcher takes it."""
        return Warped(self.view, np.eye(3), colour=True).read(box or self.box)

    def missing(self) -> np.ndarray:
        return np.isnan(self.read()[..., 0])

    def levels(self) -> Levels:
        """The whole image's, so that neighbouring patches agree. The patch must have some pixels."""
        if self.view not in _levels:
            whole = self.view.box
            parts = whole.split(*(min(-(-side // _SAMPLE_PX), _SAMPLES_A_SIDE) for side in whole.shape[::-1]))
            centres = (part.centre.astype(int).tolist() for part in parts)
            windows = (Box(x, y, x, y).grown(_SAMPLE_PX // 2) & whole for x, y in centres)
            sample = np.concatenate([self.read(own)[::3, ::3].reshape(-1, 3) for own in windows])
            if np.isnan(sample).all():
                return Levels.of(self.read())
            _levels[self.view] = Levels.of(sample)
        return _levels[self.view]


class FilesByImage:
    """The rasters anywhere under a folder, found by the name of the image that they belong to."""

    def __init__(self, folder: str | os.PathLike, flag: str) -> None:
        self.folder = Path(folder).absolute()
        if not self.folder.is_dir():
            raise InputError(f"{self.folder} is not a folder. Check the path given to {flag}.")
        self.files = [path for path in sorted(self.folder.rglob("*")) if path.suffix.lower() in _SUFFIXES]
        self._by_stem = defaultdict[str, list[Path]](list)
        for path in self.files:
            self._by_stem[path.stem.lower()].append(path)

    def find(self, image: Path, ending: str, under: str | None = None) -> Path | None:
        """`IMAGE_ending`, in any case. Among namesakes, the one in a folder named like the image's."""
        named = self._by_stem.get(f"{image.stem}_{ending}".lower(), [])
        found = [path for path in named if under is None or under in path.parts]
        found = [path for path in found if path.parent.name == image.parent.name] or found
        if len(found) > 1:
            raise InputError(f"Both {found[0]} and {found[1]} are named for {image.name}. Remove one.")
        return found[0] if found else None
