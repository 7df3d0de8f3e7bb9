"""Bringing two sets of heights to one unit and vertical datum, and noticing when nobody did."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.placement import Mapping, Placement, over_cells
from ifma.io.geoids import geoid_of
from ifma.io.heights import ELLIPSOID, Datum
from ifma.io.vertical import choose_vertical

# A smaller geoid height could as well be the cameras' own bias.
LEAST_TELLING_M = 5
_UNITS_PER_METRE = {"feet": 1 / 0.3048, "centimetres": 100, "millimetres": 1000}


class Heights(Protocol):
    """A raster or points. What nobody has declared is None."""

    @property
    def path(self) -> Path: ...

    @property
    def metres_per_unit(self) -> float | None: ...

    @property
    def datum(self) -> Datum | None: ...


class DatumChange:
    """What takes the `source`'s heights to the `target`'s datum, at the cells of `grid` near `box`."""

    def __init__(self, source: Heights, target: Heights, grid: Placement, box: Box, geoid: object) -> None:
        self._grid, self._change = grid, None
        self.notes: list[str] = []
        if not grid.has_degrees:
            if geoid or len({own.datum.name for own in (source, target) if own.datum}) > 1:
                raise InputError(
                    f"Converting heights needs a CRS that links to WGS84, and {target.path} has none. "
                    "Assign it one."
                )
        elif change := datum_change(source.datum, source.path, target, grid.degrees(box.lattice(3)), geoid):
            self._change, self.notes = change[0], [change[1]]

    def __bool__(self) -> bool:
        return self._change is not None

    def at(self, cells: np.ndarray) -> np.ndarray:
        return self._change(self._grid.degrees(cells)) if self._change else np.zeros(len(cells))

    def over(self, box: Box) -> np.ndarray | np.float32:
        return over_cells(self.at, box)[0].astype(np.float32) if self else np.float32(0)


def datum_change(
    datum: Datum | None, name: Path, reference: Heights, area: np.ndarray, geoid: object
) -> tuple[Mapping, str] | None:
    """What takes heights above `datum` to the reference's, at the degrees of `area`, and a sentence on it.

    `geoid` is a grid file or a name, for whichever of the two is not ellipsoidal.
    """
    if geoid:
        if (datum == ELLIPSOID) == (reference.datum == ELLIPSOID):
            raise InputError(
                f"--geoid needs exactly one of {name} and {reference.path} to declare ellipsoidal heights. "
                "Declare it with a 3D CRS or the tag VERTICAL_DATUM=WGS84 ellipsoid, or leave out --geoid."
            )
        grid = choose_vertical(str(geoid), area).above_ellipsoid or geoid_of(ELLIPSOID, area, geoid)
        sign = -1 if datum == ELLIPSOID else 1
        return lambda degrees: sign * grid(degrees), f"Heights were converted with {Path(str(geoid)).name}."
    if datum is None or reference.datum is None or datum.name == reference.datum.name:
        return None
    source, target = geoid_of(datum, area, name), geoid_of(reference.datum, area, reference.path)
    sentence = f"Heights were converted from {datum.name} to {reference.datum.name}."
    return lambda degrees: source(degrees) - target(degrees), sentence


def rise_to_datum(datum: Datum | None, name: Path, reference: Heights, area: np.ndarray) -> Mapping:
    """As `datum_change` with no grid given, and 0 where nothing is to be converted."""
    change = datum_change(datum, name, reference, area, None)
    return change[0] if change else lambda degrees: np.zeros(len(degrees))


def relief_ratio(reference: np.ndarray, other: np.ndarray, fewest: int) -> float | None:
    """How many times higher the reference's relief is, when the two clearly have the same shape."""
    heights = np.stack([reference, other])
    heights = heights.compress(np.isfinite(heights).all(0), 1)
    if heights.shape[1] < fewest:
        return None
    low, high = np.percentile(heights, (2, 98), axis=1, keepdims=True)
    (own, shared), (_, theirs) = np.cov(heights.clip(low, high))
    # A few heights agree by chance more easily.
    least = 0.8 + 0.19 * min(10 / heights.shape[1], 1)
    return float(np.sqrt(own / theirs)) if shared > least * np.sqrt(own * theirs) > 0 else None


def check_units(reference: Heights, other: Heights, ratio: float | None) -> list[str]:
    """Refuses heights whose `relief_ratio` betrays an undeclared unit. Gives notes on declared ones."""
    notes = []
    for heights, power, remedy in (
        (reference, 1, ", or give 'evaluate' or 'align' --reference-unit ft (or us-ft, or m)"),
        (other, -1, ""),
    ):
        own = (ratio or 1) ** power
        if heights.metres_per_unit not in (None, 1):
            notes.append(f"The heights of {heights.path.name} were converted to metres.")
            if abs(own / (heights.metres_per_unit or 1) - 1) < 0.2 and other.metres_per_unit:
                raise InputError(
                    f"{heights.path} seems to be in metres, though its CRS or unit says otherwise: "
                    f"converted, its relief is {own:.2f} times the other's. Declare its unit, as with "
                    "--reference-unit m."
                )
        for unit, per_metre in _UNITS_PER_METRE.items():
            if heights.metres_per_unit is None and abs(own / per_metre - 1) < 0.2:
                raise InputError(
                    f"{heights.path} declares no height unit, and seems to be in {unit}: its relief is "
                    f"{own:.1f} times the other's. Declare its unit, as with gdal_edit -units "
                    f"{unit}{remedy if unit == 'feet' else ''}."
                )
    return notes


def forgotten_geoid(
    offset_m: float, geoid_m: float, prediction: Heights, reference: Heights
) -> Heights | None:
    """The raster that seems to be above the geoid while the other is above the ellipsoid, if undeclared."""
    if (prediction.datum and reference.datum) or abs(geoid_m) < LEAST_TELLING_M:
        return None
    for above_geoid, ellipsoidal, sign in ((reference, prediction, 1), (prediction, reference, -1)):
        is_possible = above_geoid.datum != ELLIPSOID and ellipsoidal.datum in (None, ELLIPSOID)
        if is_possible and abs(offset_m - sign * geoid_m) < min(0.3 * abs(geoid_m), 8):
            return above_geoid
    return None


def forgotten_geoid_warning(offset_m: float, geoid_m: float, suspect: Heights) -> str:
    return (
        f"The result lies {offset_m:+.1f} m from the reference, and the geoid's height here is about "
        f"{geoid_m:+.1f} m. So {suspect.path.name} is probably above the geoid, and the other above the "
        "ellipsoid. Declare both vertical datums, or give --geoid."
    )
