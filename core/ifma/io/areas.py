"""Areas on the ground: the area of interest, and masks."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio.features import rasterize
from rasterio.transform import Affine

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.placement import WGS84, Placement, transformer
from ifma.io.vectors import read_polygons

_NUMBER = r"\s*([-+]?[\d.]+(?:e[-+]?\d+)?)\s*"
# Sides are cut to this length, since a straight one bends in another CRS.
_LONGEST_SIDE_DEG = 0.005


@dataclass(frozen=True)
class Area:
    """Polygons in longitude and latitude.

    Longitudes may pass 180, so that none is cut at the antimeridian.
    """

    name: str
    shapes: np.ndarray
    files: tuple[Path, ...] = ()

    def near(self, ground: np.ndarray) -> np.ndarray:
        """The polygons' parts inside the hull of ground points, in the longitudes of the first point."""
        hull, found = hull_of(ground, ground[0]), []
        for turn in (-360, 0, 360):
            turned = _moved_east(hull, turn)
            parts = shapely.intersection(self.shapes[np.sort(self._tree.query(turned, "intersects"))], turned)
            found.append(_moved_east(parts[shapely.area(parts) > 0], -turn))
        return np.concatenate(found)

    def holds(self, ground: np.ndarray) -> bool:
        """Whether the polygons cover the whole hull of ground points."""
        return shapely.union_all(self.near(ground)).area >= (1 - 1e-7) * hull_of(ground, ground[0]).area

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)

    def outlines_on(self, grid: Placement, box: Box) -> np.ndarray:
        """In the grid's cells, as far as they concern `box`."""
        parts = shapely.segmentize(
            self.near(grid.degrees(box.grown(max(box.shape) // 16 + 2).lattice(3))), _LONGEST_SIDE_DEG
        )
        return shapely.transform(parts, lambda degrees: grid.from_map(degrees, WGS84))

    def covers(self, grid: Placement, box: Box) -> np.ndarray:
        """Which cells have their centre inside."""
        outlines, placing = self.outlines_on(grid, box), Affine.translation(box.left - 0.5, box.top - 0.5)
        return (
            rasterize(outlines, box.shape, transform=placing, dtype="uint8") > 0
            if len(outlines)
            else np.zeros(box.shape, bool)
        )


def hull_of(ground: np.ndarray, origin: np.ndarray) -> shapely.Geometry:
    """In degrees, with longitudes within half a turn of `origin`'s."""
    points = ground[:, :2] - np.outer(np.round((ground[:, 0] - origin[0]) / 360), (360, 0))
    return shapely.convex_hull(shapely.multipoints(points))


def _moved_east(shapes: Any, degrees: int) -> Any:
    return shapely.transform(shapes, lambda points: points + np.array([degrees, 0]))


def read_area(given: str | os.PathLike, flag: str = "--aoi") -> Area:
    """`W,S,E,N` in degrees, or a polygon layer."""
    text = os.fspath(given)
    if not Path(text.partition("|")[0]).exists() and re.fullmatch(r"[-+\d.,; e]+", text):
        return _box_area(text, flag)
    polygons = read_polygons(text, None)
    if polygons.crs is None:
        raise InputError(f"{polygons.path} has no CRS, so it cannot be placed on the ground. Assign it one.")
    return area_of(polygons.shapes, polygons.crs, str(polygons.path), (polygons.path,))


def area_of(shapes: np.ndarray, crs: CRS, name: str, files: tuple[Path, ...] = ()) -> Area:
    try:
        to_degrees = transformer(crs, WGS84).transform
    except ProjError as error:
        raise InputError(f"{name} has a CRS that cannot be linked to WGS84. Reproject it.") from error
    shapes = shapely.segmentize(
        shapes, np.maximum(shapely.length(shapes) / 1024, 0.1 if crs.is_geographic else 200)
    )
    degrees = np.column_stack(to_degrees(*shapely.get_coordinates(shapes).T))
    if not (np.abs(degrees) <= (360, 90)).all():
        raise InputError(f"{name} has coordinates that do not fit its CRS, {crs.name}. Assign the right one.")
    if np.ptp(degrees[:, 0] % 360) + 1 < np.ptp(degrees[:, 0]) and np.ptp(degrees[:, 0] % 360) < 90:
        degrees[:, 0] %= 360
    return Area(name, shapely.make_valid(shapely.set_coordinates(shapes, degrees)), files)


def _box_area(text: str, flag: str) -> Area:
    numbers = re.fullmatch(",".join([_NUMBER] * 4), text)
    try:
        west, south, east, north = map(float, numbers.groups() if numbers else ())
    except ValueError:
        west = south = east = north = np.nan
    # Only a box across the antimeridian has its east before its west.
    east += 360 * (west - east > 180)
    if not (-180 <= west < east <= 540 and -90 <= south < north <= 90):
        raise InputError(
            f"{flag} {text} is not a box. Give west,south,east,north in degrees with decimal points, such as "
            "55.64,-21.24,55.66,-21.22, or a polygon file."
        )
    return Area(f"{flag} {text}", np.array([shapely.box(west, south, east, north)]))
