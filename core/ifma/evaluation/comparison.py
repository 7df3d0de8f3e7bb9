"""What scoring needs from a result and its reference, whichever kind they are."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.regions import Region
from ifma.evaluation.scales import Scale
from ifma.evaluation.views import View
from ifma.geometry.box import Box, scattered
from ifma.geometry.placement import Placement
from ifma.io.images import Image
from ifma.progress import in_threads

# The main series of errors. The others are told beside it.
MAIN, UNREGISTERED, HEIGHT = "main", "unregistered", "height"
SITE_PX = 512
_ENOUGH_SITES = 6
# From a box to the cells that the user has not excluded.
Kept = Callable[[Box], np.ndarray]


def keep_all(box: Box) -> np.ndarray:
    return np.ones(box.shape, bool)


class Errors(NamedTuple):
    """Result less reference, NaN where either is missing, and the bits of ALL, MEASURED and FILLED."""

    error: np.ndarray
    bits: np.ndarray


class Comparison(Protocol):
    """Boxes are in the reference's cells. `box` holds those to score, and `sites` a sample of them.

    `context` is how many columns and rows around a box `occluded` looks at.
    """

    scale: Scale
    series: dict[str, Scale]
    placement: Placement
    box: Box
    sites: list[Box]
    regions: list[Region]
    context: tuple[int, int]
    figures: dict
    notes: list[str]

    def reference(self, box: Box) -> np.ndarray: ...

    def errors(self, box: Box, reference: np.ndarray) -> dict[str, Errors]: ...

    def view(self, image: Image, is_left: bool) -> View: ...

    def occluded(self, reference: np.ndarray, views: list[View]) -> np.ndarray: ...

    def steps(self, reference: np.ndarray) -> np.ndarray:
        """The size of the jump in the reference at each cell."""

    def relief(self, reference: np.ndarray, steps: np.ndarray) -> np.ndarray | int:
        """The bits of EDGES and SLOPES."""


def choose_sites(
    box: Box,
    prediction: Image,
    reference: Image,
    readers: Sequence[Callable[[Box], np.ndarray]],
    side_px: int = SITE_PX,
    count: int = _ENOUGH_SITES,
) -> list[Box]:
    """Tiles spread over `box` in which both rasters, as `readers` give them, have the most values."""
    shares, found, good = {}, np.zeros(2, bool), 0
    for site in scattered(box.tiles(side_px)):
        known = np.isfinite(list(in_threads(lambda read: read(site), readers, len(readers))))  # noqa: B023
        found |= known.any((1, 2))
        shares[site] = known.all(0).mean()
        good += shares[site] > 0.2
        if good == count:
            break
    for image, has_values in zip((prediction, reference), found, strict=True):
        if not has_values:
            raise InputError(
                f"{image.path} holds only nodata where the two rasters overlap. Give one with values there, "
                "and check its nodata value and any excluded classes."
            )
    if not any(shares.values()):
        raise InputError(
            f"{prediction.path} and {reference.path} do not overlap: no cell has a value in both. "
            "Give a reference of the same place."
        )
    return sorted(filter(shares.__getitem__, shares), key=lambda site: -shares[site])[:count]
