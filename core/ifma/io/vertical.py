"""The surface above which a DSM's heights are written."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError

from ifma.errors import InputError
from ifma.geometry.placement import Mapping
from ifma.io.geoids import geoid_from_grid, geoid_of
from ifma.io.heights import ELLIPSOID, Datum

_CODES = {"egm96": 5773, "egm2008": 3855, "egm08": 3855, "navd88": 5703}
_GRID_CRS = 'VERT_CS["{0} height",VERT_DATUM["{0}",2005],UNIT["metre",1],AXIS["Up",UP]]'


@dataclass(frozen=True)
class Vertical:
    """`above_ellipsoid` takes longitudes and latitudes to the datum's height, unless that is 0."""

    datum: Datum = ELLIPSOID
    above_ellipsoid: Mapping | None = None
    files: tuple[Path, ...] = ()


def choose_vertical(geoid: str | None, area: np.ndarray) -> Vertical:
    """`geoid` is a name, a vertical CRS or a grid file.

    Raises InputError unless it covers the degrees of `area`.
    """
    if geoid is None or geoid.lower() == "ellipsoid":
        return Vertical()
    if (path := Path(geoid)).is_file():
        # PROJ's and NGA's grids start with their model's name.
        named = [
            code
            for name, code in _CODES.items()
            if path.stem.lower().removeprefix("us_nga_").startswith(name)
        ]
        crs = (
            CRS.from_epsg(named[0]) if named else CRS.from_wkt(_GRID_CRS.format(path.stem.replace('"', "'")))
        )
        return Vertical(Datum(crs.datum.name, crs), geoid_from_grid(path, area), (path,))  # type: ignore[union-attr]
    try:
        crs = CRS.from_user_input(_CODES.get(geoid.lower(), geoid))
        is_usable = [(axis.unit_name, axis.direction) for axis in crs.axis_info] == [("metre", "up")]
    except CRSError:
        is_usable = False
    if not is_usable:
        raise InputError(
            f"--geoid {geoid} is neither a file nor a vertical CRS in metres. Give EGM96, EGM2008, a code "
            "such as EPSG:5720, or a geoid grid."
        )
    datum = Datum(crs.datum.name, crs)  # type: ignore[union-attr]
    return Vertical(datum, geoid_of(datum, area, f"--geoid {geoid}"))
