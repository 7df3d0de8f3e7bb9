"""An image patch with places marked on it."""

from __future__ import annotations

from base64 import b64decode

from qgis.PyQt.QtCore import QPointF, QRectF, QSize, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen
from qgis.PyQt.QtWidgets import QWidget

from .theme import MARK_COLOUR, Theme, faded


class PatchView(QWidget):
    def __init__(self, caption: str) -> None:
        super().__init__()
        self._caption, self.image = caption, QImage()
        self._row = 0.0
        self.marks: dict[str, float] = {}
        self.cursor_column: float | None = None
        self.setMinimumSize(110, 110)

    def show_patch(self, patch: dict, marks: dict[str, float]) -> None:
        """`marks` are columns by colour."""
        width, grey = patch["width"], b64decode(patch["grey"])
        self.image = QImage(grey, width, patch["height"], width, QImage.Format.Format_Grayscale8).copy()
        self._row, self.marks = patch["row"], marks
        self.update()

    def point_at(self, column: float | None) -> None:
        self.cursor_column = column
        self.update()

    def sizeHint(self) -> QSize:
        return QSize(180, 180)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        painter, line = QPainter(self), self.fontMetrics().height()
        painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
        # The right patch may be wider than the left. Both are scaled by height, so that they look alike,
        # unless that would hide a mark.
        columns = list(self.marks.values()) or [self.image.width() / 2]
        needed = max(self.image.height(), max(columns) - min(columns) + self.image.height() / 4)
        zoom = min(self.width() / needed, (self.height() - line - 2) / self.image.height())
        shown = min(self.image.width(), self.width() / zoom)
        first = min(max((max(columns) + min(columns) + 1 - shown) / 2, 0), self.image.width() - shown)
        frame = QRectF((self.width() - shown * zoom) / 2, line + 2, shown * zoom, self.image.height() * zoom)
        painter.setPen(Theme.of(self).soft_ink)
        painter.drawText(QRectF(0, 0, self.width(), line), Qt.AlignmentFlag.AlignCenter, self._caption)
        painter.drawImage(frame, self.image, QRectF(first, 0, shown, self.image.height()))
        painter.setClipRect(frame)
        level = frame.top() + (self._row + 0.5) * zoom
        painter.setPen(QPen(faded("white", 0.45), 1, Qt.PenStyle.DashLine))
        painter.drawLine(QPointF(frame.left(), level), QPointF(frame.right(), level))
        cursor = {} if self.cursor_column is None else {MARK_COLOUR: self.cursor_column}
        # Rings of different sizes, so that marks at one place all show.
        for index, (colour, column) in enumerate({**self.marks, **cursor}.items()):
            centre, radius = QPointF(frame.left() + (column + 0.5 - first) * zoom, level), 6 + 4 * index
            for pen in (QPen(faded("white", 0.85), 4), QPen(QColor(colour), 2.5)):
                painter.setPen(pen)
                painter.drawEllipse(centre, radius, radius)
