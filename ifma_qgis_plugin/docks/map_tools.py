"""Drawing and pointing on the map."""

from __future__ import annotations

from qgis.core import QgsGeometry, QgsPointXY, QgsWkbTypes
from qgis.gui import QgsMapCanvas, QgsMapMouseEvent, QgsMapTool, QgsRubberBand
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QPoint, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QKeyEvent

from .theme import MARK_COLOUR

_LEAST_DRAG_PX = 4


def polygon_on_screen(canvas: QgsMapCanvas, first: QPoint, last: QPoint) -> QgsGeometry:
    """Upright on the screen, also when the map is rotated."""
    corners = [first, QPoint(last.x(), first.y()), last, QPoint(first.x(), last.y())]
    return QgsGeometry.fromPolygonXY([list(map(canvas.getCoordinateTransform().toMapCoordinates, corners))])


class Sketch(QObject):
    """A point, line or outline on the map. It vanishes when the map's CRS changes."""

    def __init__(self, canvas: QgsMapCanvas, parent: QObject) -> None:
        super().__init__(parent)
        self._canvas, self._band = canvas, QgsRubberBand(canvas, QgsWkbTypes.GeometryType.LineGeometry)
        self._band.setStrokeColor(QColor(MARK_COLOUR))
        self._band.setSecondaryStrokeColor(QColor("white"))
        self._band.setFillColor(QColor(Qt.GlobalColor.transparent))
        self._band.setWidth(2)
        self._band.setIcon(QgsRubberBand.IconType.ICON_CIRCLE)
        self._band.setIconSize(14)
        self.shape: QgsGeometry | None = None
        canvas.destinationCrsChanged.connect(self.clear)

    def show(self, shape: QgsGeometry | QgsPointXY) -> None:
        self.shape = QgsGeometry.fromPointXY(shape) if isinstance(shape, QgsPointXY) else shape
        self._band.setToGeometry(self.shape, None)

    def clear(self) -> None:
        self.shape = None
        self._band.reset()

    def shut_down(self) -> None:
        self._canvas.destinationCrsChanged.disconnect(self.clear)
        sip.delete(self._band)


class Tool(QgsMapTool):
    """Gives the map back to the tool that it replaced."""

    def __init__(self, canvas: QgsMapCanvas, parent: QObject) -> None:
        super().__init__(canvas)
        self.setParent(parent)
        self.setCursor(Qt.CursorShape.CrossCursor)
        self._replaced: QgsMapTool | None = None

    def take_map(self) -> None:
        if self.canvas().mapTool() is not self:
            self._replaced = self.canvas().mapTool()
            self.canvas().setMapTool(self)

    def release_map(self) -> None:
        if self.canvas().mapTool() is self:
            self.canvas().unsetMapTool(self)
            if self._replaced is not None and not sip.isdeleted(self._replaced):
                self.canvas().setMapTool(self._replaced)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key.Key_Escape:
            self.release_map()
        else:
            event.ignore()

    def shut_down(self) -> None:
        self.release_map()


class PointTool(Tool):
    pointed = pyqtSignal(QgsPointXY)

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.pointed.emit(event.mapPoint())


class DragTool(Tool):
    """A box or a line, by a drag or by a click at each end."""

    drawn = pyqtSignal(QgsGeometry)

    def __init__(self, canvas: QgsMapCanvas, parent: QObject, is_box: bool) -> None:
        super().__init__(canvas, parent)
        self._is_box, self._preview = is_box, Sketch(canvas, self)
        self._start: QgsPointXY | None = None

    def canvasPressEvent(self, event: QgsMapMouseEvent) -> None:
        if event.button() != Qt.MouseButton.LeftButton:
            self.release_map()
        elif self._start is None:
            self._start = event.mapPoint()

    def canvasMoveEvent(self, event: QgsMapMouseEvent) -> None:
        if self._start is not None:
            self._preview.show(self._shape_to(event))

    def canvasReleaseEvent(self, event: QgsMapMouseEvent) -> None:
        if self._start is None:
            return
        if (event.pos() - self.toCanvasCoordinates(self._start)).manhattanLength() >= _LEAST_DRAG_PX:
            self.drawn.emit(self._shape_to(event))
            self.release_map()

    def deactivate(self) -> None:
        self._start = None
        self._preview.clear()
        super().deactivate()

    def _shape_to(self, event: QgsMapMouseEvent) -> QgsGeometry:
        if self._is_box:
            return polygon_on_screen(self.canvas(), self.toCanvasCoordinates(self._start), event.pos())
        return QgsGeometry.fromPolylineXY([self._start, event.mapPoint()])
