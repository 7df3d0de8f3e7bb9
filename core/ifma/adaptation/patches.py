"""The piece of an image that land cover and seasonal variants are made for."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ifma.geometry.box import Box
from ifma.geometry.rpc import Rpc
from ifma.io.views import View

OTHER, WATER, TREES, BUILDINGS, UNKNOWN = 0, 1, 2, 3, 255
SEASONS = ("spring", "summer", "autumn", "winter")
# What image editors take without distorting buildings.
PATCH_PX = 1024


@dataclass(frozen=True)
class Patch:
    """A box of an image, in its own pixels. `camera` is the whole image's, and None for a rectified one.

    `heights_m` covers the box with the height of what each pixel shows, above any level, NaN where unknown.
    """

    view: View
    box: Box
    pixel_m: float
    camera: Rpc | None = None
    heights_m: np.ndarray | None = None
