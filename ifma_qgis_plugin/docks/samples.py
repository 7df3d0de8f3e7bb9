"""A run's validation crops beside their error maps."""

from __future__ import annotations

from qgis.PyQt.QtCore import QRect, QSize, Qt
from qgis.PyQt.QtGui import QImage, QPainter, QPaintEvent
from qgis.PyQt.QtWidgets import QWidget

from ifma.evaluation.scales import DISPARITY

from ..translation import tr
from .theme import Theme
from .widgets import GAP_PX

_CAPTION = tr("Latest errors: blue under {:g} px, then green to red").format(DISPARITY.threshold)


class SamplesView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.image, self._png = QImage(), b""
        self.setMinimumHeight(70)

    def show_png(self, png: bytes) -> None:
        if png != self._png:
            self.image, self._png = QImage.fromData(png), png
            self.update()

    def sizeHint(self) -> QSize:
        return QSize(300, 280)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        painter, theme, top = QPainter(self), Theme.of(self), self.fontMetrics().height() + GAP_PX
        painter.fillRect(self.rect(), theme.paper)
        painter.setPen(theme.soft_ink)
        painter.drawText(QRect(0, 0, self.width(), top), Qt.AlignmentFlag.AlignCenter, _CAPTION)
        room = self.rect().adjusted(GAP_PX, top, -GAP_PX, -GAP_PX)
        fitted = self.image.scaled(
            room.size() * self.devicePixelRatioF(),
            Qt.AspectRatioMode.KeepAspectRatio,
            Qt.TransformationMode.SmoothTransformation,
        )
        frame = QRect(room.topLeft(), fitted.size() / self.devicePixelRatioF())
        frame.moveCenter(room.center())
        painter.drawImage(frame, fitted)
