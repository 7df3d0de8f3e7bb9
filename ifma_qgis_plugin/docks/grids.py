"""Between a raster's cells and the map, as QGIS draws that raster."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from osgeo import gdal
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCoordinateTransformContext,
    QgsCsException,
    QgsGeometry,
    QgsPointXY,
)
from qgis.gui import QgsMapCanvas

from ifma.errors import InputError
from ifma.geometry.box import Box

from ..translation import tr
from .catalogue import file_layers
from .rasters import checked, reading

_NO_GEOTRANSFORM = (0, 1, 0, 0, 0, 1)
_AS_QGIS_DRAWS_PIXELS = (0, 1, 0, 0, 0, -1)
_VERTICES_A_SIDE = 16


@dataclass(frozen=True)
class Frame:
    """The map's coordinates, copied so that a worker may use them."""

    crs: QgsCoordinateReferenceSystem
    context: QgsCoordinateTransformContext
    layer_crs: dict[Path, QgsCoordinateReferenceSystem]

    @classmethod
    def of(cls, canvas: QgsMapCanvas) -> Frame:
        settings = canvas.mapSettings()
        layer_crs = {file: layer.crs() for file, layer in file_layers()}
        return cls(settings.destinationCrs(), settings.transformContext(), layer_crs)


class Grid:
    """Cells are `N x 2` (column, row), with whole numbers at their centres. For one thread only."""

    def __init__(self, path: Path, frame: Frame) -> None:
        self.path = path
        with reading(path):
            raster = checked(gdal.Open(str(path)))
            self.box = Box(0, 0, raster.RasterXSize, raster.RasterYSize)
            wkt, options, rpc = raster.GetProjection(), [], raster.GetMetadata("RPC")
            if raster.GetGeoTransform() == _NO_GEOTRANSFORM:
                if raster.GetGCPCount():
                    wkt = raster.GetGCPProjection()
                elif rpc:
                    wkt, options = "EPSG:4326", [f"RPC_HEIGHT={rpc['HEIGHT_OFF']}"]
                else:
                    raster = gdal.GetDriverByName("MEM").Create("", 1, 1)
                    raster.SetGeoTransform(_AS_QGIS_DRAWS_PIXELS)
            self._placing = checked(gdal.Transformer(raster, None, options))
        crs = frame.layer_crs.get(path, QgsCoordinateReferenceSystem(wkt))
        self._to_map = QgsCoordinateTransform(crs, frame.crs, frame.context)
        self._from_map = QgsCoordinateTransform(frame.crs, crs, frame.context)
        self.crs = crs

    def to_map(self, cells: np.ndarray) -> list[QgsPointXY]:
        placed, _ = self._placing.TransformPoints(0, (cells + 0.5).tolist())
        return self._moved([QgsPointXY(x, y) for x, y, _ in placed], self._to_map)

    def to_cells(self, points: list[QgsPointXY]) -> np.ndarray:
        placed = [(point.x(), point.y()) for point in self._moved(points, self._from_map)]
        return np.array(self._placing.TransformPoints(1, placed)[0])[:, :2] - 0.5

    def corners(self, box: Box) -> list[QgsPointXY]:
        """On the map, clockwise from the first cell's outer corner."""
        return self.to_map(Box(box.left, box.top, box.right + 1, box.bottom + 1).corners - 0.5)

    def outline(self, box: Box) -> QgsGeometry:
        corners = Box(box.left, box.top, box.right + 1, box.bottom + 1).corners - 0.5
        ring = np.linspace(corners, np.roll(corners, -1, 0), _VERTICES_A_SIDE, endpoint=False, axis=1)
        return QgsGeometry.fromPolygonXY([self.to_map(ring.reshape(-1, 2))])

    def polygons_in_cells(self, shapes: list[QgsGeometry]) -> list[list[np.ndarray]]:
        """Each polygon's rings. They are cut first, since far places may not exist in the raster's CRS."""
        near = self.outline(self.box.grown(max(self.box.shape) // 10 + 2)).boundingBox()
        spacing = max(near.width(), near.height()) / _VERTICES_A_SIDE
        cut = [shape if near.contains(shape.boundingBox()) else shape.clipped(near) for shape in shapes]
        parts = [part for shape in cut for part in shape.asGeometryCollection() if part.area() > 0]
        return [
            [self.to_cells(ring) for ring in part.densifyByDistance(spacing).asPolygon()] for part in parts
        ]

    def _moved(self, points: list[QgsPointXY], transform: QgsCoordinateTransform) -> list[QgsPointXY]:
        try:
            return [transform.transform(point) for point in points]
        except QgsCsException:
            raise InputError(
                tr(
                    "This place cannot be converted between the project's CRS and that of {}. Choose Layer "
                    "CRS ▸ Set Project CRS from Layer."
                ).format(self.path.name)
            ) from None
