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

    @property
    def files(self) -> list[Path]:
        with Image(self.path) as image:
            return image.files

    def range_of(self, image: Image, heights_m: tuple[float, float]) -> tuple[float, float]:
        """The heights that an image may see. Where the DEM has a gap, any of `heights_m` may lie."""
        low_m, high_m, has_gap = self._look(image.camera(), image.box.corners, heights_m)
        if np.isnan(low_m):
            raise InputError(
                f"{self.path} has no heights under {image.path}. Give a DEM of this place, or none."
            )
        return (min(low_m, heights_m[0]), max(high_m, heights_m[1])) if has_gap else (low_m, high_m)

    def range_under(
        self, camera: Rpc, pixels: np.ndarray, heights_m: tuple[float, float]
    ) -> tuple[float, float] | None:
        """The heights that these pixels may see, given that they are among `heights_m`.

        None if they may see a void or past the DEM's edge, since summits are often voids.
        """
        low_m, high_m, has_gap = self._look(camera, pixels, heights_m)
        return None if has_gap else (low_m, high_m)

    def _look(
        self, camera: Rpc, pixels: np.ndarray, heights_m: tuple[float, float]
    ) -> tuple[float, float, bool]:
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
                seen = Box.around(np.nan_to_num(cells).clip(-9, 2**31))
                window = seen & image.box
                parts = [_summary(dem.read(tile)) for tile in window.tiles(2048)] if window.area else []
                lows, highs, counts = np.reshape(parts, (-1, 3)).T
                if not counts.any():
                    return np.nan, np.nan, True
                heights_m = float(np.nanmin(lows)) - _LEEWAY_M, float(np.nanmax(highs)) + _LEEWAY_M
        return *heights_m, bool(counts.sum() < seen.area)


def _summary(heights_m: np.ndarray) -> tuple[float, float, int]:
    """The least and greatest height, and how many are known."""
    known = heights_m[(heights_m > LAND_HEIGHTS_M[0]) & (heights_m < LAND_HEIGHTS_M[1])]
    return (known.min(), known.max(), known.size) if known.size else (np.nan, np.nan, 0)
