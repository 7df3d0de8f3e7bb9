"""Polygon layers."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from ifma.errors import InputError
from ifma.io.placed import horizontal_part

MOST_POLYGONS = 500_000
_LAYER_MARK = "|layername="
_POLYGON_TYPES = shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON


@dataclass(frozen=True)
class Polygons:
    """Single polygons, each with the index in `names` of the feature or features that it is a part of."""

    path: Path
    crs: CRS | None
    shapes: np.ndarray
    owners: np.ndarray
    names: list[str]


def read_polygons(source: str | os.PathLike, field: str | None) -> Polygons:
    """Features with one value in `field` share a name. `source` may end in `|layername=NAME`."""
    import pyogrio  # It loads a GDAL of its own, which only zones need.

    name, _, layer = os.fspath(source).partition(_LAYER_MARK)
    path = Path(name)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        layer = layer or _only_polygon_layer(path, pyogrio.list_layers(path).tolist())
        about = pyogrio.read_info(path, layer=layer, force_feature_count=True)
        if about["features"] > MOST_POLYGONS:
            raise InputError(f"{path} has over {MOST_POLYGONS:,} features. Clip it to the scene.")
        column = _column(path, field, [*about["fields"], about["fid_column"]])
        columns = [column] if column in about["fields"] else []
        _, ids, outlines, values = pyogrio.raw.read(
            path, layer, columns=columns, force_2d=True, return_fids=True
        )
        features = shapely.from_wkb(outlines)
    except (
        pyogrio.errors.DataSourceError,
        pyogrio.errors.DataLayerError,
        UnicodeError,
        shapely.errors.GEOSException,
    ) as error:
        raise InputError(f"{path} cannot be read as polygons ({error}). Give a polygon layer.") from error
    labels = [_label(value) for value in (values[0] if columns else ids)]
    index = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    # Twice, because collections may hold multipolygons.
    members, member_features = shapely.get_parts(features, return_index=True)
    parts, part_members = shapely.get_parts(members, return_index=True)
    kept = np.isin(shapely.get_type_id(parts), _POLYGON_TYPES) & ~shapely.is_empty(parts)
    if not kept.any():
        raise InputError(f"{path} holds no polygons. Give a polygon layer; buffer points and lines first.")
    owners = np.array([index[label] for label in labels])[member_features[part_members[kept]]]
    crs = horizontal_part(CRS.from_user_input(about["crs"])) if about["crs"] else None
    return Polygons(path, crs, parts[kept], owners, list(index))


def write_polygons(path: Path, polygons: Polygons, layer: str, fields: dict[str, np.ndarray]) -> None:
    """A GeoPackage with one feature for each name. NaN becomes NULL."""
    import pyogrio

    order = np.argsort(polygons.owners, kind="stable")
    features = np.full(len(polygons.names), None, object)
    shapely.multipolygons(polygons.shapes[order], indices=polygons.owners[order], out=features)
    content = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(
            content,
            shapely.to_wkb(features),
            list(fields.values()),
            list(fields),
            layer=layer,
            driver="GPKG",
            geometry_type="MultiPolygon",
            crs=polygons.crs and polygons.crs.to_wkt(),
            dataset_options={"VERSION": "1.2"},  # Older QGIS warns about newer ones.
        )
    path.write_bytes(content.getbuffer())


def _only_polygon_layer(path: Path, layers: list[list[str]]) -> str:
    likely = [name for name, kind in layers if kind and not any(word in kind for word in ("Point", "Line"))]
    if len(likely) > 1:
        raise InputError(f"{path} has the layers {', '.join(likely)}. Give '{path}{_LAYER_MARK}{likely[0]}'.")
    if not likely:
        raise InputError(f"{path} holds no polygons. Give a polygon layer; buffer points and lines first.")
    return likely[0]


def _column(path: Path, field: str | None, fields: list[str]) -> str | None:
    alike = [name for name in fields if name.lower() == (field or "name").lower()]
    if field and not alike:
        raise InputError(f"{path} has no field {field}. Give one of: {', '.join(filter(None, fields))}.")
    return field if field in alike else next(iter(alike), None)


def _label(value: object) -> str:
    """Whole numbers come as floats from a field that has NULLs."""
    if isinstance(value, np.ndarray):
        value = ", ".join(map(str, value))
    if value is None or value != value or value == "":
        return "(no value)"
    return str(value).removesuffix(".0") if isinstance(value, np.floating) else str(value)
