"""Surveyed points with heights, from a table or a vector layer."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from ifma.errors import InputError
from ifma.geometry.placement import WGS84
from ifma.io.csv_points import PointTable, columns_for, height_column, names_ellipsoid, split_unit
from ifma.io.heights import ELLIPSOID, Datum, datum_of, metres_per, metres_per_height_unit
from ifma.io.images import without_untagged_nodata
from ifma.io.vectors import read_features

MOST_POINTS = 1_000_000
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class CheckPoints:
    """`places` are `N x 2` in `crs`, and `heights` in the file's unit. What the file does not say is None."""

    path: Path
    names: list[str]
    places: np.ndarray
    heights: np.ndarray
    crs: CRS | None
    metres_per_unit: float | None
    datum: Datum | None


def read_check_points(source: str | os.PathLike, crs: CRS | None, field: str | None) -> CheckPoints:
    """`crs` replaces the file's own. Rows that lack a coordinate or a height are NaN."""
    path = Path(os.fspath(source).partition("|")[0])
    names, values, own_crs, heading = (
        _from_table(path, crs, field) if path.suffix.lower() in TABLE_SUFFIXES else _from_layer(source, field)
    )
    crs = crs or own_crs
    if not np.isfinite(without_untagged_nodata(values[:, 2]) + values[:, :2].sum(1)).any():
        raise InputError(f"{path} holds no point with a height. Give x, y and a height for each.")
    unit = split_unit(heading)[1]
    datum = datum_of(crs) or (ELLIPSOID if names_ellipsoid(heading) else None)
    names = names or [str(number) for number in range(1, len(values) + 1)]
    return CheckPoints(
        path, names, values[:, :2], values[:, 2], crs, metres_per(unit) or metres_per_height_unit(crs), datum
    )


def _from_table(
    path: Path, crs: CRS | None, field: str | None
) -> tuple[list[str], np.ndarray, CRS | None, str]:
    table = PointTable(path, MOST_POINTS)
    found = {role: columns_for(role, table.headings) for role in ("x", "y", "longitude", "latitude", "name")}
    has_map, has_degrees = found["x"] and found["y"], found["longitude"] and found["latitude"]
    # Degrees say where they are, and map coordinates do not.
    in_degrees = has_degrees and not (has_map and crs and crs.is_projected)
    axes = ("longitude", "latitude") if in_degrees else ("x", "y")
    if repeated := [table.headings[index] for axis in axes if len(found[axis]) > 1 for index in found[axis]]:
        raise InputError(f"{path} has several columns for one coordinate: {', '.join(repeated)}. Keep one.")
    height = height_column(path, table.headings, field)
    values = table.numbers([found[axes[0]][0], found[axes[1]][0], height])
    names = table.texts(found["name"][0]) if found["name"] else []
    return names, values, WGS84 if in_degrees else None, table.headings[height]


def _from_layer(
    source: str | os.PathLike, field: str | None
) -> tuple[list[str], np.ndarray, CRS | None, str]:
    layer = read_features(source, "points", MOST_POINTS)
    parts, owners = shapely.get_parts(layer.shapes, return_index=True)
    is_point = (shapely.get_type_id(parts) == shapely.GeometryType.POINT) & ~shapely.is_empty(parts)
    values, owners = shapely.get_coordinates(parts[is_point], include_z=True), owners[is_point]
    headings, heading = list(layer.fields), ""
    # Many programs write a Z of 0, and keep the height in a field.
    if len(values) and (field or not np.nan_to_num(values[:, 2]).any()):
        heading = headings[height_column(layer.path, headings, field)]
        try:
            values[:, 2] = layer.fields[heading].astype(float)[owners]
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The field {heading} of {layer.path} is not numbers ({error}). Convert it."
            ) from error
    labels = [layer.fields[headings[index]][owners] for index in columns_for("name", headings)[:1]]
    return [str(name) for own in labels for name in own], values, layer.crs, heading
