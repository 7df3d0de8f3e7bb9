"""A folder of raster tiles read as one raster."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from pyproj import CRS

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.placement import Placement
from ifma.io.heights import Datum, declared_datum, declared_metres_per_unit, wall_m
from ifma.io.images import Image
from ifma.io.joined_heights import PlacedHeights, one_datum
from ifma.io.placed import cells_under, horizontal_part, placement_of
from ifma.io.resampling import Resampled

TILE_SUFFIXES = (".tif", ".tiff", ".asc", ".img", ".hgt", ".dem", ".bil", ".flt", ".dt1", ".dt2")


@dataclass(frozen=True)
class _Tile:
    path: Path
    placement: Placement
    metres_per_unit: float | None
    datum: Datum | None


class TiledHeights(PlacedHeights):
    """On the cells of the finest tile within `margin_m` of `near`. Where tiles overlap, the first counts.

    `crs` replaces the tiles' own.
    """

    def __init__(
        self, folder: Path, paths: Sequence[Path], crs: CRS | None, near: Placement, margin_m: float
    ) -> None:
        wanted = near.cropped(near.box.grown(int(margin_m / near.cell_m)))
        tiles = [_header(path, crs, near.crs) for path in paths]
        tiles = [
            tile
            for tile in tiles
            if (cells_under(tile.placement, wanted, tile.path) & tile.placement.box).area
        ]
        if not tiles:
            raise InputError(
                f"No tile in {folder} overlaps the DSM. Give tiles of the same place, and check their CRS."
            )
        finest = min(tiles, key=lambda tile: round(tile.placement.cell_m, 3)).placement
        boxes = [cells_under(finest, tile.placement, tile.path) for tile in tiles]
        whole = Box.around(np.vstack([box.corners for box in boxes]))
        self._tiles = [
            (tile, box.moved(-whole.left, -whole.top)) for tile, box in zip(tiles, boxes, strict=True)
        ]
        seen: dict[Box, Path] = {}
        for tile, box in self._tiles:
            if seen.setdefault(box, tile.path) != tile.path:
                raise InputError(
                    f"{seen[box]} and {tile.path} cover the same ground, so they are not tiles of one "
                    "surface. Give a folder that holds only the heights to use."
                )
        unit = next((tile.metres_per_unit for tile in tiles if tile.metres_per_unit), None)
        if unit not in (None, 1) and (silent := [tile.path for tile in tiles if not tile.metres_per_unit]):
            raise InputError(
                f"{silent[0]} declares no height unit, and other tiles are not in metres. Declare it."
            )
        datum = one_datum({tile.path: tile.datum for tile in tiles})
        super().__init__(folder, paths, finest.cropped(whole), unit, datum, self._mosaic)

    def _mosaic(self, box: Box) -> np.ndarray:
        heights, unit = np.full(box.shape, np.nan, np.float32), self.metres_per_unit or 1
        for tile, own in self._tiles:
            if (part := own & box).area:
                # Opened for each read, since there may be more tiles than a process can keep open.
                with Image(tile.path) as image:
                    step = wall_m(tile.placement.cell_m) / (tile.metres_per_unit or 1)
                    values = Resampled(image, self.placement.to(tile.placement), step).read(part)
                target = heights[part.within(box)]
                np.copyto(
                    target, values * np.float32((tile.metres_per_unit or unit) / unit), where=np.isnan(target)
                )
        return heights


def _header(path: Path, given: CRS | None, assumed: CRS | None) -> _Tile:
    with Image(path) as image:
        placement = placement_of(image)
        if placement is None or len(image.bands) != 1:
            raise InputError(
                f"{path} is not one georeferenced band of heights. Move it out of the tiles' folder."
            )
        crs = (horizontal_part(given) if given else None) or placement.crs or assumed
        return _Tile(
            path, replace(placement, crs=crs), declared_metres_per_unit(image), declared_datum(image)
        )
