"""Lights chosen pixels in their error's colour, and veils the rest of the map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from qgis.core import QgsGeometry, QgsPointXY
from qgis.gui import QgsMapCanvas, QgsMapCanvasItem
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QPointF, QRectF
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPolygonF, QTransform

from ifma.evaluation.metrics import bin_of
from ifma.evaluation.regions import Region

from .areas import Area, Query
from .background import Job, Worker
from .error_layers import colours_of
from .rasters import step_for
from .scopes import view_of

_VEIL = QColor(150, 150, 150, 225)
_MOST_CELLS = 2_000_000


@dataclass(frozen=True)
class Light:
    """`pixels` are `H x W x RGBA`, and `corners` are theirs on the map."""

    pixels: np.ndarray
    corners: list[QgsPointXY]


def light_up(query: Query, region: Region, bins: range | None, palette: str, view: QgsGeometry) -> Job:
    area = query.areas()[0]
    box, scale = area.box & Area(area.result, area.grid, [[view]]).box, area.result.scale
    if not box.area:
        yield Light(np.zeros((1, 1, 4), np.uint8), area.grid.corners(area.grid.box))
        return
    errors = area.errors_in(region, box, step_for(box, _MOST_CELLS))
    lit = np.isfinite(errors)
    if bins:
        own = bin_of(errors, scale)
        lit &= (own >= bins.start) & (own < bins.stop)
    yield None
    pixels = np.zeros((*errors.shape, 4), np.uint8)
    pixels[lit, :3], pixels[lit, 3] = colours_of(errors[lit], scale, palette), 255
    yield Light(pixels, area.grid.corners(box))


class Spotlight(QObject):
    """It is drawn over the canvas, so the project gains no layer."""

    def __init__(self, canvas: QgsMapCanvas, parent: QObject) -> None:
        super().__init__(parent)
        self._canvas, self._overlay = canvas, _Overlay(canvas)
        self.worker = Worker(self, self._overlay.show_light)
        canvas.destinationCrsChanged.connect(self.clear)

    def show(self, query: Query, region: Region, bins: range | None, palette: str) -> None:
        self.worker.start(light_up(query, region, bins, palette, view_of(self._canvas)))

    def clear(self) -> None:
        self.worker.cancel()
        self._overlay.hide()

    def shut_down(self) -> None:
        self._canvas.destinationCrsChanged.disconnect(self.clear)
        sip.delete(self._overlay)


class _Overlay(QgsMapCanvasItem):
    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__(canvas)
        self._canvas = canvas
        self.setZValue(-1)  # Above the map, below rubber bands.
        self.hide()

    def show_light(self, light: Light) -> None:
        height, width, _ = light.pixels.shape
        image = QImage(light.pixels.tobytes(), width, height, 4 * width, QImage.Format.Format_RGBA8888)
        self._image = image.convertToFormat(QImage.Format.Format_ARGB32_Premultiplied)
        self._corners = light.corners
        self.show()
        self.update()

    def boundingRect(self) -> QRectF:
        return QRectF(self._canvas.rect())

    def updatePosition(self) -> None:
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, *unused: object) -> None:
        painter.fillRect(self.boundingRect(), _VEIL)
        width, height = self._image.width(), self._image.height()
        own = QPolygonF([QPointF(0, 0), QPointF(width, 0), QPointF(width, height), QPointF(0, height)])
        placing = QTransform()
        if QTransform.quadToQuad(own, QPolygonF(list(map(self.toCanvasCoordinates, self._corners))), placing):
            painter.save()
            painter.setTransform(placing, True)
            painter.drawImage(0, 0, self._image)
            painter.restore()
