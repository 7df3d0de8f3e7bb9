"""Where a raster's cells lie, and maps from one raster's cells to another's."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from ifma.geometry.box import Box, transform, translation
from ifma.geometry.viewing import local_metres

# From `N x 2` points to `N x K` values.
Mapping = Callable[[np.ndarray], np.ndarray]
WGS84 = CRS.from_epsg(4326)
_LATTICE_STEP = 32
_WGS84_RADIUS_M = 6_378_137
# Where QGIS draws a raster that has no georeferencing.
CANVAS = np.diag([1.0, -1, 1]) @ translation(0.5, 0.5)


@dataclass(frozen=True)
class Placement:
    """`matrix` takes (column, row), with integers at cell centres, to x and y in the horizontal `crs`.

    Without a CRS, x and y are local metres, shared with whatever the raster is compared to.
    """

    box: Box
    matrix: np.ndarray
    crs: CRS | None
    # For a raster that only an RPC or control points place: a CRS, and the map from it to the cells.
    warp: tuple[CRS, Mapping] | None = None

    @property
    def is_canvas(self) -> bool:
        return self.crs is None and np.array_equal(self.matrix, CANVAS)

    @cached_property
    def has_degrees(self) -> bool:
        """False without a CRS, and for one that only a guess could link to WGS84."""
        try:
            return bool(self.crs and transformer(self.crs, WGS84))
        except ProjError:
            return False

    def cropped(self, box: Box) -> Placement:
        """The cells of `box`, counted from its corner."""
        moved = self.matrix @ translation(box.left, box.top)
        return replace(self, box=Box(0, 0, box.width, box.height), matrix=moved)

    def from_map(self, points: np.ndarray, crs: CRS | None) -> np.ndarray:
        """Raises ProjError when only a guess could link the two CRSs."""
        if crs and self.warp:
            return self.warp[1](np.column_stack(transformer(crs, self.warp[0]).transform(*points.T)))
        if crs and self.crs and crs != self.crs:
            points = np.column_stack(transformer(crs, self.crs).transform(*points.T))
        if self.crs and self.crs.is_geographic:
            middle = transform(self.matrix, self.box.centre)[0]
            points = points - np.outer(np.round((points[:, 0] - middle) / 360), (360, 0))
        return transform(np.linalg.inv(self.matrix), points)

    def to(self, other: Placement) -> Mapping:
        return lambda cells: other.from_map(transform(self.matrix, cells), self.crs)

    def on_map(self, cells: np.ndarray, crs: CRS) -> np.ndarray:
        return np.column_stack(transformer(self.crs, crs).transform(*transform(self.matrix, cells).T))

    def degrees(self, cells: np.ndarray) -> np.ndarray:
        """Longitude and latitude."""
        return self.on_map(cells, WGS84)

    @cached_property
    def cell_vectors_m(self) -> np.ndarray:
        """Metres east and north on the ground, for a step along a row and for one down a column."""
        if self.crs is None:
            return self.matrix[:2, :2].T
        if self.crs.is_projected and not (self.has_degrees and "mercator" in self.crs.name.lower()):
            return self.matrix[:2, :2].T * self.crs.axis_info[0].unit_conversion_factor
        ground = np.pad(self.degrees(self.box.centre + np.array([[0, 0], [1, 0], [0, 1]])), ((0, 0), (0, 1)))
        return local_metres(ground[1:], ground[0])[:, :2]

    @property
    def cell_m(self) -> float:
        return float(abs(np.linalg.det(self.cell_vectors_m)) ** 0.5)


@lru_cache(maxsize=16)
def transformer(source: CRS, target: CRS) -> Transformer:
    """Many tools name only the ellipsoid. WGS84's and GRS80's are taken to be centred on the Earth."""
    are_centred = all(
        crs.ellipsoid and crs.ellipsoid.semi_major_metre == _WGS84_RADIUS_M for crs in (source, target)
    )
    return Transformer.from_crs(source, target, always_xy=True, allow_ballpark=are_centred)


def over_cells(mapping: Mapping, box: Box, dtype: type = np.float64) -> np.ndarray:
    """A smooth mapping at every cell of `box`, `K x H x W`, from its values on a coarse lattice."""
    count = max(box.shape) // _LATTICE_STEP + 2
    coarse = mapping(box.lattice(count)).T.reshape(-1, count, count)
    down, across = (
        np.maximum(1 - np.abs(np.linspace(0, count - 1, side)[:, None] - np.arange(count)), 0)
        for side in box.shape
    )
    return (down @ coarse).astype(dtype) @ across.T.astype(dtype)
