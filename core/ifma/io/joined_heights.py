"""What heights that come in many files share: they read as one raster, and only near the DSM."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from pyproj import CRS
from pyproj.exceptions import ProjError

from ifma.errors import InputError
from ifma.geometry.box import Box, transform
from ifma.geometry.placement import Placement
from ifma.io.derived import DerivedImage
from ifma.io.heights import Datum
from ifma.io.placed import georeferencing_of


class PlacedHeights(DerivedImage):
    """`read_heights` gives float32 with NaN nodata. `notes` say what was assumed."""

    def __init__(
        self,
        path: Path,
        files: Sequence[Path],
        placement: Placement,
        metres_per_unit: float | None,
        datum: Datum | None,
        read_heights: Callable[[Box], np.ndarray],
    ) -> None:
        super().__init__(path, placement.box, 1, lambda box: read_heights(box)[None])
        self.files, self.transform = list(files), georeferencing_of(placement)["transform"]
        self.placement, self.metres_per_unit, self.datum = placement, metres_per_unit, datum
        self.notes: list[str] = []


def one_datum(datums: dict[Path, Datum | None]) -> Datum | None:
    """Tiles that state none share that of the others."""
    stated = {datum.name: (path, datum) for path, datum in datums.items() if datum}
    if len(stated) > 1:
        listed = " and ".join(f"{path} is above {name}" for name, (path, _) in stated.items())
        raise InputError(f"The tiles differ in their vertical datum: {listed}. Give tiles of one datum.")
    return next((datum for _, datum in stated.values()), None)


def bounds_in(near: Placement, crs: CRS | None, margin_m: float, name: Path) -> np.ndarray:
    """The least and the greatest x and y in the `crs` of the file `name`, around `near`."""
    cells = near.box.grown(int(margin_m / near.cell_m) + 1).lattice(9)
    try:
        places = near.on_map(cells, crs) if crs and near.crs else transform(near.matrix, cells)
    except ProjError as error:
        raise InputError(f"{name} has a CRS that cannot be linked to the DSM's. Reproject it.") from error
    return np.array([places.min(0), places.max(0)])
