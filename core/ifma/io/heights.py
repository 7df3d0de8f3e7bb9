"""What a raster of heights says about its unit and vertical datum."""

from __future__ import annotations

import re
from dataclasses import dataclass

from pyproj import CRS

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


def declared_metres_per_unit(image: Image) -> float | None:
    axes = CRS.from_wkt(image.crs.to_wkt()).axis_info if image.crs else []
    return metres_per(image.unit) or (axes[2].unit_conversion_factor if len(axes) > 2 else None)


def declared_datum(image: Image) -> Datum | None:
    crs = CRS.from_wkt(image.crs.to_wkt()) if image.crs else None
    if crs and crs.is_compound:
        vertical = crs.sub_crs_list[1]
        name = getattr((vertical.source_crs or vertical).datum, "name", "")
        if "ellips" in f"{name} {vertical.name}".lower():
            return ELLIPSOID
        # A GeoTIFF that states only its vertical unit gets a datum of this name.
        return None if name.lower() in ("unknown", "") else Datum(name, vertical)
    is_ellipsoidal = (crs and len(crs.axis_info) == 3) or image.tags.get(DATUM_TAG) == ELLIPSOID.name
    return ELLIPSOID if is_ellipsoidal or (not crs and dfc2019_placing_file(image.path)) else None
