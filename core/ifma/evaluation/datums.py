"""Bringing two surfaces to one vertical datum, and noticing when nobody did."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.references import HeightRaster
from ifma.geometry.placement import Mapping
from ifma.io.geoids import geoid_from_grid, geoid_of
from ifma.io.heights import ELLIPSOID, Datum

# A smaller geoid height could as well be the cameras' own bias.
_LEAST_TELLING_M = 5


def datum_change(
    datum: Datum | None, name: Path, reference: HeightRaster, area: np.ndarray, geoid: Path | None
) -> tuple[Mapping, str] | None:
    """What takes heights above `datum` to the reference's, at the degrees of `area`, and a sentence on it."""
    if geoid:
        if (datum == ELLIPSOID) == (reference.datum == ELLIPSOID):
            raise InputError(
                f"--geoid needs exactly one of {name} and {reference.path} to declare ellipsoidal heights. "
                "Declare it with a 3D CRS or the tag VERTICAL_DATUM=WGS84 ellipsoid, or leave out --geoid."
            )
        grid, sign = geoid_from_grid(geoid, area), -1 if datum == ELLIPSOID else 1
        return lambda degrees: sign * grid(degrees), f"Heights were converted with {geoid.name}."
    if datum is None or reference.datum is None or datum.name == reference.datum.name:
        return None
    source, target = geoid_of(datum, area, name), geoid_of(reference.datum, area, reference.path)
    sentence = f"Heights were converted from {datum.name} to {reference.datum.name}."
    return lambda degrees: source(degrees) - target(degrees), sentence


def forgotten_geoid(
    offset_m: float, geoid_m: float, prediction: HeightRaster, reference: HeightRaster
) -> HeightRaster | None:
    """The raster that seems to be above the geoid while the other is above the ellipsoid, if undeclared."""
    if (prediction.datum and reference.datum) or abs(geoid_m) < _LEAST_TELLING_M:
        return None
    for above_geoid, ellipsoidal, sign in ((reference, prediction, 1), (prediction, reference, -1)):
        is_possible = above_geoid.datum != ELLIPSOID and ellipsoidal.datum in (None, ELLIPSOID)
        if is_possible and abs(offset_m - sign * geoid_m) < min(0.3 * abs(geoid_m), 8):
            return above_geoid
    return None
