"""An optional DEM, which only says at what heights to look."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pyproj.exceptions import ProjError

from ifma.errors import InputError
from ifma.evaluation.references import HeightRaster
from ifma.geometry.box import Box
from ifma.geometry.placement import WGS84
from ifma.geometry.rpc import Rpc
from ifma.io.images import Image
from ifma.io.placed import placement_of

LAND_HEIGHTS_M = (-700.0, 9200.0)
# Covers any geoid, so the DEM's vertical datum does not matter, and most of its own error.
_LEEWAY_M = 150


@dataclass(frozen=True)
class Terrain:
    path: Path

    def range_under(
        self, camera: Rpc, pixels: np.ndarray, heights_m: tuple[float, float]
    ) -> tuple[float, float] | None:
        """The heights that these pixels may see, given that they are among `heights_m`; None in a void."""
        with Image(self.path) as image:
            placement = placement_of(image)
            if placement is None or placement.crs is None:
                raise InputError(f"{self.path} has no CRS. Give a georeferenced DEM.")
            dem = HeightRaster(image, placement)
            # A narrower range sees less ground, which narrows the range again.
            for _ in range(2):
                ground = camera.localise(pixels, np.array(heights_m)[:, None]).reshape(-1, 3)
                try:
                    cells = placement.from_map(ground[np.isfinite(ground).all(1), :2], WGS84)
                except ProjError as error:
                    raise InputError(
                        f"{self.path} has a CRS that cannot be linked to WGS84. Reproject it."
                    ) from error
                window = Box.around(np.nan_to_num(cells).clip(-9, 2**31)) & image.box
                extremes = [_extremes(dem.read(tile)) for tile in window.tiles(2048)] if window.area else []
                if np.isnan(extremes).all():
                    return None
                heights_m = float(np.nanmin(extremes)) - _LEEWAY_M, float(np.nanmax(extremes)) + _LEEWAY_M
        return heights_m


def _extremes(heights_m: np.ndarray) -> tuple[float, float]:
    known = heights_m[(heights_m > LAND_HEIGHTS_M[0]) & (heights_m < LAND_HEIGHTS_M[1])]
    return (known.min(), known.max()) if known.size else (np.nan, np.nan)
