"""A plot that follows QGIS's theme and draws itself anew from its data."""

from __future__ import annotations

from html import escape
from typing import Any, Union

import numpy as np

# Qt comes first, so that pyqtgraph takes the binding that QGIS runs on.
from qgis.PyQt.QtCore import QEvent, QSize, Qt, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QColor, QFont, QMouseEvent, QPen

# isort: split
import pyqtgraph as pg

from ifma.evaluation.scales import DSM, Scale

from ..translation import tr
from .theme import Theme, faded

Numbers = Union[np.ndarray, list[float]]
_LONGEST_NAME = 24


class Plot(pg.PlotWidget):
    """A subclass keeps its data, implements `draw` and calls `redraw`. Texts are taken literally."""

    hovered = pyqtSignal(object)  # The x under the mouse, or None.

    def __init__(self) -> None:
        super().__init__(enableMenu=False)
        self.pen_scale = 1  # Qt does not widen these pens when it draws a plot enlarged.
        self.setMouseEnabled(False, False)
        self.hideButtons()
        self.setAntialiasing(True)
        self.setMinimumSize(170, 130)
        self.getPlotItem().layout.setContentsMargins(4, 2, 12, 4)
        self._legend = self.addLegend(offset=(-4, 2), verSpacing=-6)
        self._legend.layout.setContentsMargins(4, 0, 4, 0)
        self._legend.setAcceptedMouseButtons(Qt.MouseButton.NoButton)
        self._redrawing = QTimer(self, singleShot=True, timeout=self.redraw)
        self._redrawing.start(0)

    def draw(self) -> None:
        raise NotImplementedError

    def redraw(self) -> None:
        self._redrawing.stop()
        self.theme = Theme.of(self)
        self.small_font = QFont(self.font())
        self.small_font.setPointSizeF(self.fontInfo().pointSizeF() * 0.85)
        self.clear()
        self._legend.clear()
        self._legend.hide()
        self.setBackground(self.theme.paper)
        for side in ("left", "bottom"):
            axis = self.getAxis(side)
            axis.setPen(self.pen(faded(self.theme.ink, 0.3)))
            axis.setTextPen(self.theme.soft_ink)
            axis.setStyle(tickFont=self.small_font, tickLength=3, maxTickLevel=1, tickAlpha=80)
            axis.enableAutoSIPrefix(False)
        self.draw()

    def name(self, title: str, across: str, up: str) -> None:
        style = {"color": self.theme.ink.name(), "font-size": f"{self.small_font.pointSizeF():.1f}pt"}
        self.setTitle(escape(title), color=self.theme.ink, size=style["font-size"], bold=True)
        self.getPlotItem().titleLabel.setMinimumWidth(0)
        for side, text in (("bottom", across), ("left", up)):
            self.setLabel(side, escape(text), **style)
            self.getAxis(side).showLabel(bool(text))

    def pen(self, colour: QColor | str, width: float = 1, **style: Any) -> QPen:
        return pg.mkPen(colour, width=width * self.pen_scale, **style)

    def curve(
        self, x: Numbers, y: Numbers, colour: QColor | str, name: str = "", width: float = 2, **style: Any
    ) -> None:
        """NaN leaves a gap."""
        self.plot(x, y, pen=self.pen(colour, width), connect="finite", antialias=True, **style)
        if name:
            self._explain(pg.PlotDataItem(pen=self.pen(colour, width)), name)

    def dots(self, x: Numbers, y: Numbers, colour: QColor | str, size: int = 7) -> None:
        # Cached symbols would be exported as pixels.
        self.addItem(pg.ScatterPlotItem(x, y, size=size, brush=colour, pen=self.theme.paper, useCache=False))

    def guide(self, position: float, colour: QColor | str) -> None:
        pen = self.pen(colour, 1.5, style=Qt.PenStyle.DashLine)
        self.addItem(pg.InfiniteLine(position, 90, pen), ignoreBounds=True)

    def write(self, text: str, x: float, y: float, anchor: tuple[float, float]) -> None:
        item = pg.TextItem(text, self.theme.soft_ink, anchor=anchor)
        item.setFont(self.small_font)
        item.setPos(x, y)
        self.addItem(item, ignoreBounds=True)

    def _explain(self, item: Any, name: str) -> None:
        self._legend.show()
        self._legend.addItem(item, "")
        sample, label = self._legend.items[-1]
        sample.mouseClickEvent = lambda event: None  # It would hide the curve.
        size = f"{self.small_font.pointSizeF():.1f}pt"
        label.setText(escape(shortened(name)), color=self.theme.ink, size=size)

    def place_legend(self, across: float, down: float) -> None:
        """As shares of the plot's width and height."""
        self._legend.anchor((across, down), (across, down))

    def x_at(self, event: QMouseEvent) -> float:
        return self.getViewBox().mapSceneToView(self.mapToScene(event.pos())).x()

    def sizeHint(self) -> QSize:
        return QSize(300, 200)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        self.hovered.emit(self.x_at(event))

    def leaveEvent(self, event: QEvent) -> None:
        self.hovered.emit(None)

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        is_restyled = event.type() in (QEvent.Type.PaletteChange, QEvent.Type.StyleChange)
        if is_restyled and "_redrawing" in vars(self):
            self._redrawing.start(0)


def value_label(scale: Scale) -> str:
    return f"{tr('Height') if scale is DSM else tr('Disparity')} ({scale.unit})"


def shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
