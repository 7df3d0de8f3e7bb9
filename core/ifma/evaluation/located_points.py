"""Check points on a DSM: its cells under them, and its heights there."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from pyproj.exceptions import ProjError

from ifma.errors import InputError
from ifma.evaluation.datums import DatumChange, check_units, relief_ratio
from ifma.evaluation.references import HeightRaster
from ifma.geometry.box import Box
from ifma.geometry.placement import WGS84, Placement
from ifma.io.check_points import CheckPoints
from ifma.io.heights import is_in_feet, metres_per, wall_m
from ifma.io.images import Image
from ifma.io.placed import horizontal_part
from ifma.io.resampling import read_padded

_TILE_PX = 512


class LocatedPoints:
    """The points inside the DSM's rectangle. `heights_m` are in the DSM's datum, if both declare theirs."""

    def __init__(self, points: CheckPoints, dsm: HeightRaster, unit: str, geoid: object) -> None:
        self.path, self.datum = points.path, points.datum
        self.metres_per_unit = metres_per(unit) or points.metres_per_unit
        cells, self.notes = cells_of(points, dsm.placement)
        has_height = np.isfinite(points.heights + points.places.sum(1))
        inside = _is_inside(cells, dsm.placement) & has_height
        self.left_out = {
            "reference_nodata": int((~has_height).sum()),
            "outside_result": int((has_height & ~inside).sum()),
        }
        self.names, self.cells = np.array(points.names, object)[inside], cells[inside]
        self.heights_m = points.heights[inside] * (self.metres_per_unit or 1)
        ratio = relief_ratio(self.heights_m, heights_at(dsm, self.cells), fewest=6)
        self.notes += check_units(self, dsm, ratio)
        crs = points.crs or dsm.placement.crs
        if is_in_feet(crs) and not self.metres_per_unit:
            raise InputError(
                f"{self.path} has x and y in feet, and heights of no stated unit. Give --reference-unit."
            )
        self.datum_change = DatumChange(dsm, self, dsm.placement, Box.around(self.cells), geoid)
        self.heights_m = self.heights_m - self.datum_change.at(self.cells)
        self.notes += self.datum_change.notes


def cells_of(points: CheckPoints, grid: Placement) -> tuple[np.ndarray, list[str]]:
    """With a note on any CRS that was assumed. Raises InputError if none lies on the grid."""
    stated = horizontal_part(points.crs) if points.crs else None
    could_be_degrees = grid.has_degrees and bool(np.nanmax(np.abs(points.places)) <= 360)
    choices = [stated] if stated else [grid.crs, *[WGS84] * could_be_degrees]
    if stated and not grid.crs:
        grid = replace(grid, crs=stated)
    for places in (points.places, points.places[:, ::-1]):
        for crs in choices:
            try:
                with np.errstate(invalid="ignore"):
                    cells = grid.from_map(places, crs)
            except ProjError as error:
                raise InputError(
                    f"{points.path} has a CRS that cannot be linked to the DSM's. Reproject it."
                ) from error
            if not _is_inside(cells, grid).any():
                continue
            if places is not points.places:
                raise InputError(
                    f"The points of {points.path} lie on the DSM only with x and y swapped. Head the columns "
                    "easting and northing, or longitude and latitude."
                )
            return cells, [
                f"{points.path.name} has no CRS, so {crs.name} was assumed."
            ] if crs and not stated else []
    raise InputError(
        f"No point of {points.path} lies on the DSM. Give points of the same place, and their CRS as "
        "--reference-crs."
    )


def _is_inside(cells: np.ndarray, grid: Placement) -> np.ndarray:
    return (np.abs(cells - grid.box.centre) < np.array(grid.box.shape[::-1]) / 2).all(1)


def heights_at(dsm: HeightRaster, cells: np.ndarray) -> np.ndarray:
    """In metres, interpolated but never across a wall."""
    step = wall_m(dsm.placement.cell_m) / (dsm.metres_per_unit or 1)
    return dsm.in_metres(values_at(dsm.image, cells, step))


def values_at(image: Image, cells: np.ndarray, largest_step: float | None = None) -> np.ndarray:
    """As `Resampled` gives them, at `N x 2` (column, row)."""
    return at_cells(lambda box: read_padded(image, box), cells, largest_step)[0]


def at_cells(
    read: Callable[[Box], np.ndarray], cells: np.ndarray, largest_step: float | None = None
) -> np.ndarray:
    """`bands x N`, from a reader of `H x W` or `bands x H x W`. Only tiles that hold a point are read."""
    tiles, found = np.floor(cells / _TILE_PX).astype(np.int64), []
    codes = (tiles[:, 1] << 32) + tiles[:, 0]
    order = np.argsort(codes, kind="stable")
    for own in np.split(cells[order], np.flatnonzero(np.diff(codes[order])) + 1):
        box = Box.around(own).grown(1)
        bands = read(box).reshape(-1, *box.shape)
        found.append([_sampled(band, own - (box.left, box.top), largest_step) for band in bands])
    return np.hstack(found)[:, np.argsort(order)]


def _sampled(raster: np.ndarray, cells: np.ndarray, largest_step: float | None) -> np.ndarray:
    column, row = np.floor(cells + 0.5).astype(int).T
    nearest = raster[row, column]
    if largest_step is None:
        return nearest
    (column, row), (across, down) = np.floor(cells).astype(int).T, (cells % 1).T
    around = raster[np.add.outer((0, 0, 1, 1), row), np.add.outer((0, 1, 0, 1), column)]
    weights = np.array([(1 - down) * (1 - across), (1 - down) * across, down * (1 - across), down * across])
    return np.where(np.ptp(around, axis=0) <= largest_step, (weights * around).sum(0), nearest)
