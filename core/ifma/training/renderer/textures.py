"""Surface textures: photographs when a folder of them is given, procedural ones otherwise."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.training.renderer.noise import fractal_noise

# File patterns for each kind of surface, in the UC Merced, FLAIR and Dubai folders.
_PATTERNS = {
    "land": [
        *(
            f"ucmerced/{use}*"
            for use in ("agri", "beach", "chaparral", "golf", "baseball", "river", "sparse")
        ),
        "flair/*.jpg",
        "dubai/*.jpg",
    ],
    "paved": [
        f"ucmerced/{use}*"
        for use in ("parking", "freeway", "inter", "runway", "tennis", "overpass", "harbor")
    ],
    "roof": [
        f"ucmerced/{use}*"
        for use in ("buildings", "storage", "airplane", "runway", "dense", "mobile", "medium")
    ],
    "foliage": ["ucmerced/forest*"],
}
_PATCH = 256
FLAIR_CELL_M = 0.2


def _read_grey(path: Path) -> np.ndarray:
    image = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_GRAYSCALE)
    if image is None:
        raise InputError(f"{path} is not a readable image. Replace or remove it.")
    return image


class Textures:
    def __init__(self, folder: Path | None = None) -> None:
        self._photos: dict[str, list[np.ndarray]] = {}
        self.draped: list[tuple[np.ndarray, np.ndarray]] = []
        if folder is None:
            return
        for kind, patterns in _PATTERNS.items():
            paths = [path for pattern in patterns for path in sorted(folder.glob(pattern))]
            if not paths:
                raise InputError(f"{folder} has no {kind} textures. Add files such as {patterns[0]}.")
            self._photos[kind] = [_read_grey(path) for path in paths]
        for heights in sorted(folder.glob("flair/*_ndsm.png")):
            photo = heights.with_name(heights.name.replace("_ndsm.png", ".jpg"))
            self.draped.append((_read_grey(photo), _read_grey(heights)))

    @classmethod
    def cut_from(cls, images: Iterable[np.ndarray]) -> Textures:
        """Every kind of surface from the middles of any grey images, which have NaN nodata."""
        textures, photos = cls(), []
        for image in images:
            whole = Box(0, 0, *image.shape[::-1])
            middle = image[(Box.square_at(whole.centre, 2 * _PATCH) & whole).within(whole)].astype(np.float32)
            if np.isfinite(middle).all() and np.ptp(middle) > 0:
                photos.append((middle - middle.min()) * (100 / (middle - middle.min()).mean()))
        textures._photos = dict.fromkeys(_PATTERNS, photos) if photos else {}
        return textures

    @property
    def count(self) -> int:
        """Of photographs."""
        return sum(map(len, self._photos.values()))

    def draw(self, rng: Generator, kind: str) -> np.ndarray:
        """A float32 patch of mean 1; `kind` is land, paved, roof or foliage."""
        if not self._photos or rng.random() < 0.12:
            return _procedural(rng)
        photo = self._photos[kind][rng.integers(len(self._photos[kind]))]
        top, left = (rng.integers(max(side - 2 * _PATCH, 0) + 1) for side in photo.shape)
        patch = photo[top : top + 2 * _PATCH, left : left + 2 * _PATCH].astype(np.float32) + 4
        return patch / patch.mean()


def _procedural(rng: Generator) -> np.ndarray:
    field = fractal_noise(rng, (_PATCH, _PATCH), 64, 2, rng.uniform(0.7, 1.15))
    if rng.random() < 0.3:
        field = np.tanh(3 * field) + 0.4 * field
    return np.exp(rng.uniform(0.12, 0.3) * field)
