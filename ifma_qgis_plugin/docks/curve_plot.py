"""A plot of named curves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from qgis.PyQt.QtGui import QResizeEvent

from .plots import Plot
from .theme import MARK_COLOUR

Point = tuple[float, float]
_MOST_POINTS, _MOST_DOTS = 400, 40
_LEGEND_ROOM = 0.3
_LABELLED_PX = 140  # A lower plot needs the room for its curves.


@dataclass(frozen=True)
class Curve:
    points: Sequence[Point]
    colour: str
    name: str = ""


@dataclass(frozen=True)
class Chart:
    """`best` is a point to mark. `absence` is shown when there are no points. x counts, so it is whole."""

    title: str
    across: str
    curves: Sequence[Curve] = field(default_factory=list)
    best: Point | None = None
    absence: str = ""
    has_dots: bool = True


class CurvePlot(Plot):
    def __init__(self) -> None:
        super().__init__()
        self.chart = Chart("", "")
        self.setMinimumSize(140, 110)

    def show_chart(self, chart: Chart) -> None:
        if chart != self.chart:
            self.chart = chart
            self.redraw()

    def draw(self) -> None:
        chart = self.chart
        curves = [(curve, _thinned(curve.points)) for curve in chart.curves if curve.points]
        self.name(chart.title, chart.across if curves and self.height() >= _LABELLED_PX else "", "")
        for side in ("left", "bottom"):
            self.showAxis(side, bool(curves))
        if not curves:
            self.setRange(xRange=(0, 1), yRange=(0, 1))
            self.write(chart.absence, 0.5, 0.5, (0.5, 0.5))
            return
        for curve, (x, y) in curves:
            self.curve(x, y, curve.colour, curve.name)
            if len(x) == 1 or (chart.has_dots and len(x) <= _MOST_DOTS):
                self.dots(x, y, curve.colour)
        if chart.best:
            self.guide(chart.best[0], MARK_COLOUR)
            self.dots([chart.best[0]], [chart.best[1]], MARK_COLOUR, size=11)
        x, y = np.hstack([points for _, points in curves])
        self._frame(x, y, any(curve.name for curve, _ in curves))

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if "chart" in vars(self):
            self._redrawing.start(0)

    def _frame(self, x: np.ndarray, y: np.ndarray, has_legend: bool) -> None:
        width, height = max(np.ptp(x), 1), np.ptp(y) or abs(y[0]) / 10 or 1
        left, low, high = x.min(), y.min() - 0.15 * height, y.max() + 0.15 * height
        self.setXRange(left - 0.04 * width, left + width * (1.08 + _LEGEND_ROOM * has_legend), padding=0)
        self.setYRange(low, high, padding=0)
        line = self.fontMetrics().height()
        across = [tick for tick in _ticks(left, left + width, self.width() / (4 * line)) if tick.is_integer()]
        self.getAxis("bottom").setTicks([[(tick, f"{tick:,.0f}") for tick in across]])
        up = _ticks(low, high, self.height() / (2 * line))
        decimals = max(-int(np.floor(np.log10(up[1] - up[0]) + 1e-6)), 0) if len(up) > 1 else 3
        self.getAxis("left").setTicks([[(tick, f"{tick:.{decimals}f}") for tick in up]])


def _ticks(low: float, high: float, room: float) -> list[float]:
    """Round values, as many as there is room for. pyqtgraph's own overlap on a small plot."""
    least = (high - low) / max(room, 4)
    power = 10 ** np.floor(np.log10(least))
    spacing = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return (spacing * np.arange(np.ceil(low / spacing), np.floor(high / spacing) + 1) + 0.0).tolist()


def _thinned(points: Sequence[Point]) -> np.ndarray:
    """x and y. A long curve becomes the means of its stretches, which draw quickly and show the trend."""
    starts = np.unique(np.linspace(0, len(points), _MOST_POINTS, endpoint=False).astype(int))
    return np.add.reduceat(np.array(points, float), starts).T / np.diff([*starts, len(points)])
