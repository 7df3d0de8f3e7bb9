"""The polygons of a vector layer, as regions."""

from __future__ import annotations

from itertools import count

import numpy as np
import shapely
from pyproj.exceptions import ProjError
from rasterio.features import rasterize
from rasterio.transform import Affine

from ifma.errors import InputError
from ifma.evaluation.regions import ZONE_GROUP, Region
from ifma.geometry.box import Box
from ifma.geometry.placement import Placement
from ifma.io.vectors import Polygons

MOST_OVERLAPPING = 64


class Zones:
    """A cell is in a zone when its centre is. `grid` is the reference's, and `box` the cells to score."""

    def __init__(self, polygons: Polygons, grid: Placement, box: Box, first_band: int) -> None:
        self.polygons = polygons
        shapes = _in_cells(polygons, grid, box)
        near = np.flatnonzero(shapely.intersects(shapely.envelope(shapes), _outline(box)))
        if not len(near):
            raise InputError(
                f"No polygon of {polygons.path} lies in the compared area. Give zones of the same place, and "
                "check their CRS."
            )
        self._shapes, self._owners = shapes[near], polygons.owners[near]
        self._tree = shapely.STRtree(self._shapes)
        self._layers = self._separate()
        self.bands = int(self._layers.max()) + 1
        self.regions = [
            Region(ZONE_GROUP, name, first_band + layer, code)
            for code, (name, layer) in enumerate(zip(polygons.names, self._layers.tolist(), strict=True), 1)
        ]
        # The row below which each zone has no cells.
        self.bottoms = np.full(len(self.regions), -np.inf)
        np.maximum.at(self.bottoms, self._owners, shapely.bounds(self._shapes)[:, 3])

    def labels(self, box: Box) -> np.ndarray:
        """`bands x H x W`."""
        labels = np.zeros((self.bands, *box.shape), np.uint32)
        near = self._tree.query(_outline(box))
        placing = Affine.translation(box.left - 0.5, box.top - 0.5)
        for layer in np.unique(self._layers[self._owners[near]]):
            own = near[self._layers[self._owners[near]] == layer]
            rasterize(
                zip(self._shapes[own], self._owners[own] + 1, strict=True),
                out=labels[layer],
                transform=placing,
            )
        return labels

    def _separate(self) -> np.ndarray:
        """A layer for each zone, such that the zones of one layer do not overlap."""
        layers = np.zeros(len(self.polygons.names), int)
        valid = shapely.make_valid(self._shapes)
        by_owner = np.argsort(self._owners, kind="stable")
        owners, starts = np.unique(self._owners[by_owner], return_index=True)
        for owner, parts in zip(owners.tolist(), np.split(by_owner, starts[1:]), strict=True):
            own, other = self._tree.query(self._shapes[parts])
            earlier = self._owners[other] < owner
            if not earlier.any():
                continue
            own, other = parts[own[earlier]], other[earlier]
            overlapping = other[shapely.relate_pattern(valid[own], valid[other], "T********")]
            taken = set(layers[self._owners[overlapping]].tolist())
            layers[owner] = next(layer for layer in count() if layer not in taken)
            if layers[owner] == MOST_OVERLAPPING:
                raise InputError(
                    f"{self.polygons.path} has over {MOST_OVERLAPPING} zones that overlap each other. "
                    "Give fewer, or join them with --zone-field."
                )
        return layers


def _outline(box: Box) -> shapely.Polygon:
    return shapely.box(box.left - 0.5, box.top - 0.5, box.right - 0.5, box.bottom - 0.5)


def _in_cells(polygons: Polygons, grid: Placement, box: Box) -> np.ndarray:
    shapes = polygons.shapes
    if (
        grid.is_canvas
        and not (grid.warp and polygons.crs)
        and shapely.total_bounds(shapes)[[1, 3]].mean() > 0
    ):
        # Rows as GDAL counts them. Polygons drawn in QGIS have negative y.
        return shapely.transform(shapes, lambda points: points - 0.5)
    try:
        if polygons.crs and grid.crs and polygons.crs != grid.crs:
            shapes = _fit_to_reproject(
                shapes, grid.on_map(box.grown(max(box.shape) // 8 + 2).lattice(17), polygons.crs)
            )
        return shapely.transform(
            shapes, lambda points: np.nan_to_num(grid.from_map(points, polygons.crs), nan=1e9).clip(-1e9, 1e9)
        )
    except ProjError as error:
        raise InputError(
            f"{polygons.path} has a CRS that cannot be linked to the reference's. Reproject it."
        ) from error


def _fit_to_reproject(shapes: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """Cut to `scene`, over which a projection may fold far places, and with sides short enough to bend."""
    area = shapely.envelope(shapely.multipoints(scene[np.isfinite(scene).all(1)]))
    shapes, outlying = shapes.copy(), ~shapely.covers(area, shapely.envelope(shapes))
    shapes[outlying] = shapely.intersection(shapely.make_valid(shapes[outlying]), area)
    return shapely.segmentize(shapes, max(area.length / 256, 1e-9))
