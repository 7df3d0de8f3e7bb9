"""The histogram of errors with its cumulative curve. Dragging across it picks bins."""

from __future__ import annotations

import numpy as np
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QMouseEvent

from ifma.evaluation.scales import BINS

from ..translation import tr
from .error_layers import colours_of
from .figures import Figures, Row
from .plots import Plot, pg, shortened
from .region_table import title_of
from .theme import MARK_COLOUR, RESULT_COLOURS, faded


class Histogram(Plot):
    bins_picked = pyqtSignal()

    def __init__(self) -> None:
        super().__init__()
        self.bins: range | None = None
        self._shown: tuple[Figures, Row, str] | None = None
        self._pressed: int | None = None
        self._bins_before: range | None = None
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip(tr("Drag across the bars to light their pixels on the map."))

    def show_row(self, figures: Figures, row: Row, palette: str) -> None:
        self._shown = figures, row, palette
        self.redraw()

    def show_nothing(self) -> None:
        self._shown = None
        self.redraw()

    def draw(self) -> None:
        if self._shown is None:
            self.name("", "", "")
            return
        figures, row, palette = self._shown
        scale, count = figures.results[0].scale, len(figures.results)
        what = tr("Predicted error") if figures.results[0].is_predicted else tr("Absolute error")
        title = shortened(title_of(row.region)) + (" (sample)" if figures.is_sample else "")
        self.name(title, f"{what} ({scale.unit})", tr("Pixels (%)"))
        edges = [(index, f"{index * scale.bin_width:g}") for index in range(BINS)]
        self.getAxis("bottom").setTicks([[*edges, (BINS, "∞")]])
        self.getAxis("left").setTicks([[(share, str(share)) for share in range(0, 101, 25)]])
        self.setRange(xRange=(-0.25, BINS + 0.25), yRange=(0, 110), padding=0)
        self.place_legend(1, 0.5)
        for share in range(25, 101, 25):
            self.curve([0, BINS], [share, share], self.theme.rule, width=1)
        if self.bins:
            band = faded(MARK_COLOUR, 0.11)
            self.addItem(
                pg.BarGraphItem(x0=[self.bins.start], width=len(self.bins), height=110, brush=band, pen=band)
            )
        if not any(own.get("pixels") for own in row.figures):
            self.write(tr("No pixels here"), BINS / 2, 62, (0.5, 0.5))
        ramp = colours_of((np.arange(BINS) + 0.5) * scale.bin_width, scale, palette)
        for index, own in enumerate(row.figures):
            if not own.get("pixels"):
                continue
            shares, width = np.array(own["histogram"]), 0.88 / count
            colour = RESULT_COLOURS[index] if count > 1 else self.theme.ink
            brushes = [QColor(*ramp[bin].tolist()) if count == 1 else colour for bin in range(BINS)]
            starts, outline = np.arange(BINS) + 0.06 + index * width, self.pen(faded(self.theme.ink, 0.35))
            self.addItem(pg.BarGraphItem(x0=starts, width=width, height=shares, brushes=brushes, pen=outline))
            name = figures.results[index].name if count > 1 else tr("Cumulative")
            self.curve(np.arange(1, BINS + 1), shares.cumsum(), colour, name)
            self.dots(np.arange(1, BINS + 1), shares.cumsum(), colour)
            if count == 1:
                for bin in np.flatnonzero(shares):
                    self.write(
                        f"{shares[bin]:.{0 if shares[bin] >= 10 else 1}f}", bin + 0.5, shares[bin], (0.5, 0.9)
                    )

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self._pressed, self._bins_before = self._bin_at(event), self.bins
            self.mouseMoveEvent(event)

    mouseDoubleClickEvent = mousePressEvent

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._pressed is not None:
            first, last = sorted((self._pressed, self._bin_at(event)))
            self.pick(range(first, last + 1))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)
        if self._pressed is not None and self.bins == self._bins_before:
            self.pick(None)
        self._pressed = None

    def pick(self, bins: range | None) -> None:
        if bins != self.bins:
            self.bins = bins
            self.redraw()
            self.bins_picked.emit()

    def _bin_at(self, event: QMouseEvent) -> int:
        return int(np.clip(self.x_at(event), 0, BINS - 1))
