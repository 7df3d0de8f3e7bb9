"""The cells and the vertical datum in which a DSM is exported."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace

import numpy as np
from pyproj import CRS
from pyproj.exceptions import ProjError

from ifma.errors import InputError
from ifma.evaluation.kinds import MOST_CELLS
from ifma.evaluation.references import HeightRaster
from ifma.geometry.box import Box, transform
from ifma.geometry.map_grid import MapGrid
from ifma.geometry.placement import CANVAS, WGS84, Mapping, Placement, transformer
from ifma.io.geoids import geoid_of
from ifma.io.heights import Datum, datum_of, in_metres, metres_per_height_unit
from ifma.io.images import Image
from ifma.io.placed import cells_under, horizontal_part, placement_of
from ifma.io.vertical import choose_vertical

# All the heights in a cell are held at once.
_FINEST_SHARE, _COARSEST_TIMES = 1 / 16, 2000


def parse_crs(text: str | None) -> CRS | None:
    try:
        return CRS.from_user_input(text) if text else None
    except ProjError as error:
        raise InputError(f"--crs {text} is not a CRS. Give a code such as EPSG:2154.") from error


def export_grid(
    dsm: HeightRaster, crs: CRS | None, cell_m: float | None, like: str | os.PathLike | None
) -> Placement:
    """The DSM's own, unless another is asked for. New cells have their edges at multiples of their size."""
    own = dsm.placement
    if like:
        grid = _shared(like, own, bool(crs or cell_m))
    else:
        flat = (horizontal_part(crs) if crs else None) or own.crs
        if crs and not (crs.is_vertical or horizontal_part(crs)):
            raise InputError(f"--crs {crs.name} is neither projected nor geographic. Give a map's CRS.")
        if flat == own.crs and not cell_m:
            return own
        if flat != own.crs and not own.has_degrees:
            raise InputError(
                f"{dsm.path} has no CRS that links to WGS84, so it cannot be reprojected. Assign it one."
            )
        lattice = _lattice(own, flat, cell_m)
        grid = lattice.cropped(cells_under(lattice, own, dsm.path))
    if not grid.box.area or grid.cell_m > _COARSEST_TIMES * own.cell_m:
        raise InputError(
            f"Cells of {grid.cell_m:.3g} m are wider than {dsm.path}, or than {_COARSEST_TIMES:,} of its "
            "own. Give a finer --resolution."
        )
    if grid.box.area > MOST_CELLS or grid.cell_m < _FINEST_SHARE * own.cell_m:
        raise InputError(
            f"The export of {dsm.path} would have {grid.box.area:,} cells of {grid.cell_m:.3g} m. The limits "
            f"are {MOST_CELLS // 10**9} billion cells, and {_FINEST_SHARE * own.cell_m:.3g} m. Give a "
            "coarser --resolution."
        )
    return grid


def _shared(path: str | os.PathLike, own: Placement, has_own_cells: bool) -> Placement:
    if has_own_cells:
        raise InputError("--grid-like sets the cell size and the CRS. Leave out --resolution and --crs.")
    with Image(path) as image:
        grid = placement_of(image)
    if grid is None or not (cells_under(grid, own, path) & grid.box).area:
        raise InputError(f"{path} does not lie on the DSM. Give a georeferenced raster of the same place.")
    return replace(grid, crs=grid.crs or own.crs)


def _lattice(own: Placement, crs: CRS | None, cell_m: float | None) -> Placement:
    """Its box is the one cell at the DSM's centre."""
    centre, wanted_m = transform(own.matrix, own.box.centre), cell_m or float(f"{own.cell_m:.4g}")
    if crs != own.crs:
        ground = np.append(own.degrees(own.box.centre[None])[0], 0)
        if crs and crs.is_projected:  # It refuses one for another part of the world.
            wanted_m = cell_m or float(
                f"{wanted_m * round(MapGrid.choose(ground, 1, 1, crs.to_wkt()).map_scale, 1):.3g}"
            )
        try:
            centre = np.array(transformer(WGS84, crs).transform(*ground[:2]))
        except ProjError as error:
            raise InputError(
                f"--crs {crs and crs.name} cannot be linked to WGS84 here. Give a local CRS."
            ) from error
    sizes = np.full(2, wanted_m / (crs.axis_info[0].unit_conversion_factor if crs else 1))
    if crs and crs.is_geographic:
        sizes = np.full(2, float(f"{wanted_m / 111_320:.6g}"))
    matrix = np.diag([*sizes, 1]) @ CANVAS
    return Placement(Box.around(transform(np.linalg.inv(matrix), centre[None]).round()), matrix, crs)


@dataclass(frozen=True)
class ExportDatum:
    """`change` takes longitudes and latitudes to the metres to add."""

    datum: Datum | None
    change: Mapping | None = None
    metres_per_unit: float = 1.0

    @property
    def unit(self) -> str:
        return (
            self.datum.crs.axis_info[0].unit_name
            if self.datum and self.datum.crs and self.metres_per_unit != 1
            else "m"
        )


def export_datum(dsm: HeightRaster, crs: CRS | None, geoid: object, from_geoid: object) -> ExportDatum:
    """The DSM's own in metres, unless `geoid` or a compound `crs` asks for another."""
    asked = datum_of(crs)
    if not (asked or geoid or from_geoid):
        return ExportDatum(in_metres(dsm.datum))
    if not dsm.placement.has_degrees:
        raise InputError(
            f"Converting heights needs a CRS that links to WGS84, and {dsm.path} has none. Assign it one."
        )
    area = dsm.placement.degrees(dsm.placement.box.grown(8).lattice(3))
    source = choose_vertical(str(from_geoid), area) if from_geoid else None
    own = source.datum if source else dsm.datum
    if own is None:
        raise InputError(
            f"{dsm.path} does not say what its heights are above, so they cannot be converted. Say it with "
            "--from-geoid: ellipsoid, as most stereo tools write, a geoid's name, or its grid."
        )
    # Beside a compound CRS, --geoid gives the grid that PROJ lacks.
    target = choose_vertical(str(geoid), area) if geoid else None
    if asked and target and target.datum.name != asked.name and not (target.files and asked.crs):
        raise InputError(
            f"--crs asks for heights above {asked.name}, and --geoid for {target.datum.name}. Give one."
        )
    datum = asked or (target.datum if target else own)
    unit = metres_per_height_unit(datum.crs) if asked else None
    if datum.name == own.name:
        return ExportDatum(datum if asked else in_metres(datum), None, unit or 1)
    below = (source and source.above_ellipsoid) or geoid_of(own, area, dsm.path, "--from-geoid")
    above = (target and target.above_ellipsoid) or geoid_of(datum, area, "--crs")
    return ExportDatum(datum, lambda degrees: below(degrees) - above(degrees), unit or 1)
