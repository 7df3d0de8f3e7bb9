"""How far a vertical datum lies above the ellipsoid."""

from __future__ import annotations

import os
import warnings
from functools import cache
from pathlib import Path

import numpy as np
from pyproj import Transformer, datadir
from pyproj.aoi import AreaOfInterest
from pyproj.crs import CompoundCRS
from pyproj.exceptions import ProjError
from pyproj.transformer import TransformerGroup

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.placement import WGS84, Mapping
from ifma.io.heights import Datum
from ifma.io.images import Image
from ifma.io.placed import placement_of

COARSE_GEOID = Path(__file__).with_name("coarse_geoid.tif")
_HIGHEST_GEOID_M = 150


def rough_geoid_height_m(degrees: np.ndarray) -> float:
    """EGM2008 from half-degree cells: enough to recognise a forgotten geoid, not to convert heights."""
    return float(geoid_from_grid(COARSE_GEOID, degrees[None])(degrees[None])[0])


def geoid_from_grid(path: Path, area: np.ndarray) -> Mapping:
    """From longitudes and latitudes among those of `area` to metres."""
    with Image(path) as grid:
        placement = placement_of(grid)
        if placement is None or placement.crs is None or len(grid.bands) != 1:
            raise InputError(f"{path} is not a geoid grid. Give one band of geoid heights, with its CRS.")
        # Geoids are so smooth that the grid's own horizontal datum does not matter.
        degrees = placement.crs.geodetic_crs
        cells = placement.from_map(area, degrees)
        if not (np.abs(cells - grid.box.centre) <= np.array(grid.box.shape[::-1]) / 2 + 1).all():
            raise InputError(f"{path} does not cover the scene. Give the geoid grid of this region.")
        window = Box.around(cells).grown(1) & grid.box
        # A grid of the whole world may leave out the column that repeats its first.
        goes_round = placement.crs.is_geographic and np.isclose(placement.matrix[0, 0] * grid.box.width, 360)
        if goes_round:
            window = Box(0, window.top, grid.box.width, window.bottom)
        heights_m = grid.read(window)
    if not (np.abs(heights_m) < _HIGHEST_GEOID_M).all():
        raise InputError(f"{path} has no geoid heights at the scene. Give the geoid grid of this region.")

    def interpolate(points: np.ndarray) -> np.ndarray:
        columns, rows = (placement.from_map(points, degrees) - (window.left, window.top)).T
        period = window.width if goes_round else None
        along_rows = [np.interp(columns, np.arange(window.width), row, period=period) for row in heights_m]
        down = np.maximum(1 - np.abs(rows.clip(0, window.height - 1) - np.arange(window.height)[:, None]), 0)
        return (down * along_rows).sum(0)

    return interpolate


def geoid_of(datum: Datum, area: np.ndarray, owner: object, flag: str = "--geoid") -> Mapping:
    """As `geoid_from_grid`, through PROJ. `owner` is the file or option that names the datum."""
    if datum.crs is None:
        return lambda points: np.zeros(len(points))
    _find_grids()
    source = CompoundCRS(datum.name, [WGS84, datum.crs])
    settings = {"always_xy": True, "allow_ballpark": False}
    settings["area_of_interest"] = AreaOfInterest(*area.min(0), *area.max(0))  # type: ignore[assignment]
    try:
        transformer = Transformer.from_crs(source, 4979, **settings)  # type: ignore[arg-type]
        transformer.transform(area[:, 0], area[:, 1], np.zeros(len(area)), errcheck=True)
    except ProjError as error:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # It warns of the very grids that are asked for here.
            missing = TransformerGroup(source, 4979, **settings).unavailable_operations  # type: ignore[arg-type]
        grids = [grid for operation in missing for grid in operation.grids if grid.url and not grid.available]
        remedy = (
            f"Download {grids[0].url} into {datadir.get_user_data_dir()}, or give it as {flag}."
            if grids
            else f"Give that datum's grid as {flag}."
        )
        raise InputError(
            f"{owner} needs heights above {datum.name}, and no grid to convert them is installed. {remedy}"
        ) from error
    return lambda points: transformer.transform(points[:, 0], points[:, 1], np.zeros(len(points)))[2]


@cache
def _find_grids() -> None:
    """pyproj looks only in its own folder and the user's."""
    for variable in ("IFMA_GRIDS", "PROJ_DATA"):
        for folder in filter(None, os.environ.get(variable, "").split(os.pathsep)):
            datadir.append_data_dir(folder)
