"""Variants that were made elsewhere."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ifma.adaptation.patches import SEASONS, FilesByImage, Patch
from ifma.adaptation.variants.drafts import Draft, SeasonSource
from ifma.adaptation.variants.photographs import Stretch
from ifma.errors import InputError
from ifma.io.images import Image

# Marks a variant that is in its image's own values already.
SEASON_TAG = "IFMA_SEASON"
# An optional raster beside the variants, with one bit for each season.
SHADOW_EDGES = "shadow_edges"


class FolderSeasons(SeasonSource):
    def __init__(self, folder: str | os.PathLike) -> None:
        self._files = FilesByImage(folder, "--variants")
        self.name, self.files = str(self._files.folder), self._files.files

    def check_ready(self, images: Sequence[Path]) -> None:
        for image in dict.fromkeys(images):
            self._paths(image)

    def announce(self, patches: Sequence[Patch]) -> None:
        self.check_ready([patch.view.path for patch in patches])

    def drafts(self, patch: Patch, pixels: np.ndarray, cover: np.ndarray) -> Iterator[Draft]:
        edges = self._shadow_edges(patch)
        for bit, (season, path) in enumerate(zip(SEASONS, self._paths(patch.view.path), strict=True)):
            draft = (
                _read(season, path, patch) if path else Draft(season, None, "The folder has no such file.")
            )
            yield replace(draft, shadow_edges=edges & (1 << bit) > 0)

    def _shadow_edges(self, patch: Patch) -> np.ndarray:
        if not (path := self._files.find(patch.view.path, SHADOW_EDGES)):
            return np.zeros(patch.box.shape, np.uint8)
        with Image(path) as raster:
            if raster.box != patch.view.box:
                raise InputError(f"{path} is not of the size of {patch.view.path.name}. Remove it.")
            return raster.stored(patch.box, [1])[0].astype(np.uint8)

    def _paths(self, image: Path) -> list[Path | None]:
        paths = [self._files.find(image, season) for season in SEASONS]
        if not any(paths):
            raise InputError(
                f"{self._files.folder} holds no variant of {image.name}. Name them like "
                f"{image.stem}_winter.tif or {image.stem}_WINTER.png."
            )
        return paths


def _read(season: str, path: Path, patch: Patch) -> Draft:
    with Image(path) as variant:
        own, wanted = variant.box, patch.view.box
        if own != wanted:
            sizes = f"{own.width} x {own.height} px, not the image's {wanted.width} x {wanted.height}"
            return Draft(season, None, f"It has {sizes}.")
        pixels, is_tagged = variant.read(patch.box, colour=True), SEASON_TAG in variant.tags
    if np.isnan(pixels).all():
        return Draft(season, None, "It has no pixels here.")
    # Editors give back 8 bits, whatever the image had.
    is_photograph = not is_tagged and not (pixels > 255).any() and (pixels > 2).any()
    return Draft(season, Stretch.of(patch).from_bytes(pixels) if is_photograph else pixels)
