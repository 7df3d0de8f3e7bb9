"""A reference DSM: where it lies, and its heights in metres."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from pyproj import CRS

from ifma.errors import InputError
from ifma.evaluation.kinds import check_raster
from ifma.geometry.box import Box
from ifma.geometry.placement import Mapping, Placement
from ifma.io.heights import (
    datum_of,
    declared_datum,
    declared_metres_per_unit,
    metres_per,
    metres_per_height_unit,
    wall_m,
)
from ifma.io.images import Image
from ifma.io.joined_heights import PlacedHeights
from ifma.io.placed import canvas_placement, cells_under, horizontal_part, placement_of
from ifma.io.resampling import Resampled, read_padded


class HeightRaster:
    """`metres_per_unit` and `datum` are None when nobody has declared them. `crs` replaces the file's."""

    def __init__(
        self, image: Image, placement: Placement, unit: str = "auto", crs: CRS | None = None
    ) -> None:
        check_raster(image, "heights")
        self.image, self.path, self.placement = image, image.path, placement
        own_unit, own_datum = (
            (image.metres_per_unit, image.datum)
            if isinstance(image, PlacedHeights)
            else (declared_metres_per_unit(image), declared_datum(image))
        )
        self.metres_per_unit = metres_per(unit) or metres_per_height_unit(crs) or own_unit
        self.datum = datum_of(crs) or own_datum

    def in_metres(self, values: np.ndarray) -> np.ndarray:
        return values if self.metres_per_unit in (None, 1) else values * np.float32(self.metres_per_unit)

    def read(self, box: Box) -> np.ndarray:
        return self.in_metres(read_padded(self.image, box))

    def seen_through(self, mapping: Mapping, box: Box, smoothly: bool = False) -> np.ndarray:
        """On another grid's cells. Unless `smoothly`, nothing is interpolated across a wall."""
        step = np.inf if smoothly else wall_m(self.placement.cell_m) / (self.metres_per_unit or 1)
        return self.in_metres(Resampled(self.image, mapping, step).read(box))

    def cells_under(self, other: Placement, name: object) -> Box:
        """The least box of this grid, perhaps outside the raster, that holds another raster."""
        return cells_under(self.placement, other, name)


def placement_of_heights(image: Image) -> Placement | None:
    return image.placement if isinstance(image, PlacedHeights) else placement_of(image)


def place_together(
    prediction: Image, reference: Image, reference_crs: CRS | None = None
) -> tuple[Placement, Placement, list[str]]:
    """Both placements, and warnings. What one raster does not say, it takes from the other."""
    images = prediction, reference
    first, second = map(placement_of_heights, images)
    if second and reference_crs and not isinstance(reference, PlacedHeights):
        second = replace(second, crs=horizontal_part(reference_crs) or second.crs)
    warnings = []
    if first is None or second is None:
        unplaced = prediction if first is None else reference
        if prediction.box != reference.box:
            raise InputError(
                f"{unplaced.path} has no georeferencing, and not the other raster's size. Give a "
                "georeferenced DSM; one from DFC2019 needs its _DSM.txt beside it."
            )
        first = second = first or second or canvas_placement(reference.box)
        warnings.append(f"{unplaced.path.name} has no georeferencing, so the two are compared cell by cell.")
    crs = first.crs or second.crs
    if crs and not (first.crs and second.crs):
        warnings.append(f"{images[first.crs is not None].path.name} has no CRS, so {crs.name} was assumed.")
    first, second = (replace(own, crs=own.crs or crs) for own in (first, second))
    for image, own in zip(images, (first, second), strict=True):
        if own.crs and own.crs.is_geographic and not own.has_degrees:
            raise InputError(f"{image.path} is in degrees that cannot be linked to WGS84. Reproject it.")
    return first, second, warnings
