"""A reference DSM: where it lies, and its heights in metres."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from pyproj.exceptions import ProjError

from ifma.errors import InputError
from ifma.evaluation.kinds import check_raster
from ifma.geometry.box import Box
from ifma.geometry.placement import Placement
from ifma.io.heights import declared_datum, declared_metres_per_unit, metres_per
from ifma.io.images import Image
from ifma.io.placed import canvas_placement, placement_of, read_padded


def wall_m(cell_m: float) -> float:
    """Neighbouring cells that differ by more than this have a wall between them, not a slope."""
    return max(2.0, 2 * cell_m)


class HeightRaster:
    """`metres_per_unit` and `datum` are None when nobody has declared them."""

    def __init__(self, image: Image, placement: Placement, unit: str = "auto") -> None:
        check_raster(image, "heights")
        self.image, self.path, self.placement = image, image.path, placement
        self.metres_per_unit = metres_per(unit) or declared_metres_per_unit(image)
        self.datum = declared_datum(image)

    def in_metres(self, values: np.ndarray) -> np.ndarray:
        return values if self.metres_per_unit in (None, 1) else values * np.float32(self.metres_per_unit)

    def read(self, box: Box) -> np.ndarray:
        return self.in_metres(read_padded(self.image, box))

    def cells_under(self, other: Placement, name: object) -> Box:
        """The least box of this grid, perhaps outside the raster, that holds another raster."""
        outline = other.box.grown(1).lattice(17)
        try:
            cells = other.to(self.placement)(outline.clip(-0.5, np.array(other.box.shape[::-1]) - 0.5))
        except ProjError as error:
            raise InputError(
                f"No known transformation links the CRS of {name} with that of {self.path}. "
                "Check both, or reproject one."
            ) from error
        cells = cells[np.isfinite(cells).all(1)].clip(-(2**31), 2**31)
        return Box.around(cells).grown(-1) if len(cells) else Box(0, 0, 0, 0)


def place_together(prediction: Image, reference: Image) -> tuple[Placement, Placement, list[str]]:
    """Both placements, and warnings. What one raster does not say, it takes from the other."""
    images = prediction, reference
    first, second = (placement_of(image) for image in images)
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
