"""Vector layers."""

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
_VECTOR_SUFFIXES = (
    ".gpkg",
    ".shp",
    ".geojson",
    ".json",
    ".gml",
    ".kml",
    ".fgb",
    ".sqlite",
    ".zip",
    ".kmz",
    ".gdb",
    ".tab",
)
_REMEDIES = {
    "polygons": "Give a polygon layer; buffer points and lines first.",
    "points": "Give a layer of points with heights.",
}
_POLYGON_TYPES = shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON


@dataclass(frozen=True)
class Features:
    """A layer as stored. `fields` has no entry for the column of feature ids."""

    path: Path
    crs: CRS | None
    shapes: np.ndarray
    ids: np.ndarray
    id_column: str
    fields: dict[str, np.ndarray]


@dataclass(frozen=True)
class Polygons:
    """Single polygons, each with the index in `names` of the feature or features that it is a part of.

    `fields` are the layer's own, by name's index, when its features were kept apart.
    """

    path: Path
    crs: CRS | None
    shapes: np.ndarray
    owners: np.ndarray
    names: list[str]
    fields: dict[str, np.ndarray]


def is_vector_file(source: str | os.PathLike) -> bool:
    return Path(os.fspath(source).partition("|")[0]).suffix.lower() in _VECTOR_SUFFIXES


def read_features(source: str | os.PathLike, kind: str, most: int) -> Features:
    """`kind` is 'points' or 'polygons'. `source` may end in `|layername=NAME`."""
    import pyogrio  # It loads a GDAL of its own, which only vector files need.

    name, _, layer = os.fspath(source).partition(_LAYER_MARK)
    path = Path(name)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    try:
        layer = layer or _only_layer(path, pyogrio.list_layers(path).tolist(), kind)
        about = pyogrio.read_info(path, layer=layer, force_feature_count=True)
        if about["features"] > most:
            raise InputError(f"{path} has over {most:,} features. Clip it to the scene.")
        read, ids, outlines, values = pyogrio.raw.read(
            path, layer, force_2d=kind == "polygons", return_fids=True, datetime_as_string=True
        )
        shapes = shapely.from_wkb(outlines)
    except (
        pyogrio.errors.DataSourceError,
        pyogrio.errors.DataLayerError,
        UnicodeError,
        shapely.errors.GEOSException,
    ) as error:
        raise InputError(f"{path} cannot be read as {kind} ({error}). {_REMEDIES[kind]}") from error
    crs = CRS.from_user_input(about["crs"]) if about["crs"] else None
    return Features(
        path, crs, shapes, ids, about["fid_column"], dict(zip(read["fields"], values, strict=True))
    )


def read_polygons(source: str | os.PathLike, field: str | None, apart: bool = False) -> Polygons:
    """Features with one value in `field` share a name; unless there is none, and they are to stay `apart`."""
    layer, apart = read_features(source, "polygons", MOST_POLYGONS), apart and not field
    column = None if apart else _column(layer.path, field, [*layer.fields, layer.id_column])
    labels = [_label(value) for value in layer.fields.get(column or "", layer.ids)]
    index = {label: number for number, label in enumerate(dict.fromkeys(labels))}
    # Twice, because collections may hold multipolygons.
    members, member_features = shapely.get_parts(layer.shapes, return_index=True)
    parts, part_members = shapely.get_parts(members, return_index=True)
    kept = np.isin(shapely.get_type_id(parts), _POLYGON_TYPES) & ~shapely.is_empty(parts)
    if not kept.any():
        raise InputError(f"{layer.path} holds no polygons. {_REMEDIES['polygons']}")
    owners = np.array([index[label] for label in labels])[member_features[part_members[kept]]]
    crs = horizontal_part(layer.crs) if layer.crs else None
    fields = {
        name: _storable(values)
        for name, values in layer.fields.items()
        if apart and len(index) == len(labels)
    }
    return Polygons(layer.path, crs, parts[kept], owners, list(index), fields)


def write_polygons(path: Path, polygons: Polygons, layer: str, fields: dict[str, np.ndarray]) -> None:
    """A GeoPackage with one feature for each name. NaN becomes NULL."""
    order = np.argsort(polygons.owners, kind="stable")
    features = np.full(len(polygons.names), None, object)
    shapely.multipolygons(polygons.shapes[order], indices=polygons.owners[order], out=features)
    write_features(path, features, "MultiPolygon", polygons.crs, layer, fields)


def write_features(
    path: Path, shapes: np.ndarray, kind: str, crs: CRS | None, layer: str, fields: dict[str, np.ndarray]
) -> None:
    import pyogrio

    content = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.raw.write(
            content,
            shapely.to_wkb(shapes),
            list(fields.values()),
            list(fields),
            layer=layer,
            driver="GPKG",
            geometry_type=kind,
            crs=crs and crs.to_wkt(),
            dataset_options={"VERSION": "1.2"},  # Older QGIS warns about newer ones.
        )
    path.write_bytes(content.getbuffer())


def _only_layer(path: Path, layers: list[list[str]], kind: str) -> str:
    others = ("Line", "Point" if kind == "polygons" else "Polygon")
    likely = [name for name, shape in layers if shape and not any(word in shape for word in others)]
    if len(likely) > 1:
        raise InputError(f"{path} has the layers {', '.join(likely)}. Give '{path}{_LAYER_MARK}{likely[0]}'.")
    if not likely:
        raise InputError(f"{path} holds no {kind}. {_REMEDIES[kind]}")
    return likely[0]


def _storable(values: np.ndarray) -> np.ndarray:
    """A GeoPackage has no lists."""
    if values.dtype != object:
        return values
    return np.array(
        [
            None if value is None else _label(value) if isinstance(value, np.ndarray) else str(value)
            for value in values
        ],
        object,
    )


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
