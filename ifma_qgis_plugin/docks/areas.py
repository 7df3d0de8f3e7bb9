"""The cells of a result that a question is about."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from osgeo import gdal, ogr, osr
from qgis.core import QgsGeometry

from ifma.errors import InputError
from ifma.evaluation.regions import ALL, FILLED, MEASURED, Region
from ifma.geometry.box import Box
from ifma.io.reports import companion

from ..translation import tr
from .grids import Frame, Grid
from .rasters import read_bands, sampled_shape
from .results import REGIONS, Result


@dataclass(frozen=True)
class Query:
    """One result, or two to compare where both lie. `shapes` are on the map; None is everywhere."""

    results: tuple[Result, ...]
    shapes: list[QgsGeometry] | None
    frame: Frame

    def areas(self) -> list[Area]:
        grids = [Grid(result.errors, self.frame) for result in self.results]
        outlines = [grid.outline(grid.box) for grid in grids]
        if not outlines[0].intersects(outlines[-1]):
            raise InputError(
                tr("{} and {} do not overlap.").format(self.results[0].name, self.results[1].name)
            )
        areas = []
        for index, (result, grid) in enumerate(zip(self.results, grids)):
            limits = [] if self.shapes is None else [self.shapes]
            if not outlines[0].equals(outlines[-1]):
                limits.append([outlines[1 - index]])
            areas.append(Area(result, grid, limits))
        return areas


class Area:
    """The cells whose centres lie in some shape of every limit."""

    def __init__(self, result: Result, grid: Grid, limits: list[list[QgsGeometry]]) -> None:
        self.result, self.grid = result, grid
        self._stencils = [_Stencil(grid.polygons_in_cells(shapes)) for shapes in limits]
        self.box = reduce(Box.__and__, (stencil.box for stencil in self._stencils), grid.box)
        self.is_whole = not limits

    def read(self, box: Box, step: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Absolute errors, and region bands that are 0 outside the area."""
        errors = read_bands(self.result.errors, box, step)[0]
        if self.result.is_predicted:
            bands = np.zeros((ALL.band, *errors.shape), np.uint8)
            bands[-1] = ALL.code
            if FILLED in self.result.regions:
                filled = read_bands(companion(self.result.path, "filled.tif"), box, step)[0]
                bands[-1] |= np.where(filled == 1, FILLED.code, MEASURED.code).astype(np.uint8)
            bands *= np.isfinite(errors)
        else:
            bands = read_bands(self.result.folder / REGIONS, box, step)
        for stencil in self._stencils:
            bands = bands * stencil.mask(box, step)
        return errors, bands

    def errors_in(self, region: Region, box: Box, step: int) -> np.ndarray:
        """NaN outside the region."""
        errors, bands = self.read(box, step)
        return np.where(region.holds(bands[region.band - 1]), errors, np.float32(np.nan))


class _Stencil:
    """Burnt by GDAL, as the engine's zones are, so that a selected zone gives the zone's own figures."""

    def __init__(self, polygons: list[list[np.ndarray]]) -> None:
        self.box = (
            Box.around(np.concatenate([rings[0] for rings in polygons])) if polygons else Box(0, 0, 0, 0)
        )
        self._cells = osr.SpatialReference('LOCAL_CS["cells"]')
        driver = ogr.GetDriverByName("MEM") or ogr.GetDriverByName("Memory")  # Renamed in GDAL 3.11.
        self._store = driver.CreateDataSource("")
        self._layer = self._store.CreateLayer("shapes", self._cells)
        for rings in polygons:
            feature = ogr.Feature(self._layer.GetLayerDefn())
            text = ",".join("(" + ",".join(f"{x} {y}" for x, y in ring.tolist()) + ")" for ring in rings)
            feature.SetGeometry(ogr.CreateGeometryFromWkt(f"POLYGON({text})"))
            self._layer.CreateFeature(feature)

    def mask(self, box: Box, step: int) -> np.ndarray:
        height, width = sampled_shape(box, step)
        sheet = gdal.GetDriverByName("MEM").Create("", width, height)
        sheet.SetGeoTransform((box.left - 0.5, box.width / width, 0, box.top - 0.5, 0, box.height / height))
        sheet.SetSpatialRef(self._cells)
        self._layer.SetSpatialFilterRect(box.left - 1, box.top - 1, box.right, box.bottom)
        gdal.RasterizeLayer(sheet, [1], self._layer, burn_values=[1])
        return np.frombuffer(sheet.ReadRaster(), np.uint8).reshape(height, width)
