"""One way to ask for land cover, wherever it comes from."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from ifma.adaptation.cover.given import FolderCover, PolygonLayer, RasterCover, RasterLayer, open_layer
from ifma.adaptation.cover.mapping import OWN_CODES, parse_mapping
from ifma.adaptation.patches import CLASSES, OTHER, UNKNOWN, Patch
from ifma.errors import InputError
from ifma.options.appearance import COVER_MODEL

Given = str | os.PathLike | None


class Classifier(Protocol):
    files: list[Path]

    def classes(self, patch: Patch) -> np.ndarray:
        """Uint8 class codes. Only asked for a patch that has some pixels."""


@dataclass(frozen=True)
class CoverSource:
    """Threads may share it. Each of `layers` replaces the class whose code it has."""

    name: str
    classifier: Classifier
    layers: dict[int, RasterLayer | PolygonLayer]

    @property
    def files(self) -> list[Path]:
        return [*self.classifier.files, *(file for layer in self.layers.values() for file in layer.files)]

    def cover(self, patch: Patch) -> np.ndarray:
        """Uint8 class codes over the patch's box; UNKNOWN on nodata."""
        missing = patch.missing()
        if missing.all():
            return np.full(patch.box.shape, UNKNOWN, np.uint8)
        classes = np.array(self.classifier.classes(patch))
        classes[np.isin(classes, list(self.layers))] = OTHER
        for code, layer in self.layers.items():
            classes[np.abs(layer.values(patch)) > 0] = code
        classes[missing] = UNKNOWN
        return classes


def load_cover_source(
    *,
    cover_model: Given = COVER_MODEL.default,
    cover_folder: Given = None,
    cover_raster: Given = None,
    cover_classes: str | None = None,
    water: Given = None,
    trees: Given = None,
    buildings: Given = None,
    device: str = "auto",
) -> CoverSource:
    """Raises InputError for a source that cannot be used, and for options that contradict each other."""
    model = os.fspath(cover_model or COVER_MODEL.default)
    chosen = [
        os.fspath(own) for own in (model != COVER_MODEL.default and model, cover_folder, cover_raster) if own
    ]
    if len(chosen) > 1:
        raise InputError("Give only one of --cover-model, --cover-folder and --cover-raster.")
    given = zip(CLASSES.items(), (water, trees, buildings), strict=True)
    layers = {code: open_layer(source, f"--{name}") for (name, code), source in given if source}
    classifier: Classifier
    if cover_folder or cover_raster:
        mapping = parse_mapping(cover_classes) if cover_classes else OWN_CODES
        classifier = (FolderCover if cover_folder else RasterCover)(chosen[0], mapping)
    else:
        classifier = _model(model, cover_classes, str(device))
    return CoverSource(chosen[0] if chosen else model, classifier, layers)


def _model(model: str, classes: str | None, device: str) -> Classifier:
    """Imports torch, which the user's own rasters do not need."""
    from ifma.adaptation.cover.network import SHIPPED
    from ifma.adaptation.cover.segformer import SegformerCover
    from ifma.adaptation.cover.shipped import NetworkCover

    if model != COVER_MODEL.default and not model.endswith(".safetensors"):
        return SegformerCover(model, classes, device)
    if classes:
        raise InputError(
            "--cover-classes is for a SegFormer or your own rasters. Give one of those, or leave it out."
        )
    return NetworkCover(SHIPPED if model == COVER_MODEL.default else Path(model), device)
