"""What a raster of heights says about its unit and vertical datum."""

from __future__ import annotations

import re
from dataclasses import dataclass

from pyproj import CRS
from pyproj.crs import CompoundCRS, VerticalCRS

from ifma.io.images import Image
from ifma.io.placed import dfc2019_placing_file

DATUM_TAG = "VERTICAL_DATUM"
_METRES_PER_UNIT = {
    r"m|met(er|re)s?": 1.0,
    r"cm|centimet(er|re)s?": 0.01,
    r"mm|millimet(er|re)s?": 0.001,
    r"(international|intl)?(ft|foot|feet)": 0.3048,
    r"(us|ussurvey|survey)(ft|foot|feet)|(ft|foot|feet)us": 1200 / 3937,
}


@dataclass(frozen=True)
class Datum:
    """`crs` is the vertical CRS, and None for heights above the ellipsoid."""

    name: str
    crs: CRS | None = None


ELLIPSOID = Datum("WGS84 ellipsoid")


def metres_per(unit: str) -> float | None:
    letters = re.sub("[^a-z]", "", unit.lower())
    return next((size for names, size in _METRES_PER_UNIT.items() if re.fullmatch(names, letters)), None)


def wall_m(cell_m: float) -> float:
    """Neighbouring cells that differ by more than this have a wall between them, not a slope."""
    return max(2.0, 2 * cell_m)


def metres_per_height_unit(crs: CRS | None) -> float | None:
    return next(
        (axis.unit_conversion_factor for axis in (crs.axis_info if crs else []) if axis.direction == "up"),
        None,
    )


def is_in_feet(crs: CRS | None) -> bool:
    """Whether its x and y are, which leaves heights of no stated unit in doubt."""
    return crs is not None and "foot" in crs.axis_info[0].unit_name


def declared_metres_per_unit(image: Image) -> float | None:
    return metres_per(image.unit) or metres_per_height_unit(_crs_of(image))


def datum_of(crs: CRS | None) -> Datum | None:
    """Of a compound, a vertical or a 3D CRS."""
    if not (crs and crs.is_vertical):
        return ELLIPSOID if crs and len(crs.axis_info) == 3 else None
    vertical = crs.sub_crs_list[1] if crs.is_compound else crs
    name = getattr((vertical.source_crs or vertical).datum, "name", "")
    if "ellips" in f"{name} {vertical.name}".lower():
        return ELLIPSOID
    # A GeoTIFF that states only its vertical unit gets a datum of this name.
    return None if name.lower() in ("unknown", "") else Datum(name, vertical)


def declared_datum(image: Image) -> Datum | None:
    crs = _crs_of(image)
    is_ellipsoidal = image.tags.get(DATUM_TAG) == ELLIPSOID.name or (
        not crs and dfc2019_placing_file(image.path)
    )
    return datum_of(crs) or (ELLIPSOID if is_ellipsoidal else None)


def in_metres(datum: Datum | None) -> Datum | None:
    """The same datum, with a vertical CRS that counts in metres."""
    if not (datum and datum.crs) or metres_per_height_unit(datum.crs) == 1:
        return datum
    name = re.sub(r"\s*\(ft.*\)", "", datum.crs.name)
    crs = VerticalCRS(name, (datum.crs.source_crs or datum.crs).datum)
    return Datum(datum.name, CRS.from_epsg(code) if (code := crs.to_epsg()) else crs)


def with_heights(flat: CRS, datum: Datum | None) -> CRS:
    """The CRS of a DSM. GeoTIFF keys cannot hold a projected 3D one, so the ellipsoid is left to the tag."""
    return CompoundCRS(f"{flat.name} + {datum.crs.name}", [flat, datum.crs]) if datum and datum.crs else flat


def _crs_of(image: Image) -> CRS | None:
    return CRS.from_wkt(image.crs.to_wkt()) if image.crs else None
