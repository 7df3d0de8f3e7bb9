"""Draws a line on the map, and plots the results along it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from qgis.core import QgsGeometry
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject

from ..translation import tr
from .areas import Query
from .background import Worker
from .map_tools import DragTool, Sketch
from .profiles import ProfilePlot, trace
from .widgets import button, qgis_icon


class Profiler(QObject):
    def __init__(self, canvas: QgsMapCanvas, parent: QObject, query: Callable[[], Query]) -> None:
        super().__init__(parent)
        self._canvas, self._query, self.plot = canvas, query, ProfilePlot()
        self._line, self._cursor = Sketch(canvas, self), Sketch(canvas, self)
        self.tool, self.worker = DragTool(canvas, self, is_box=False), Worker(self, self.plot.show_profile)
        self.button = button(
            tr("Profile"), qgis_icon("mActionMeasure"), tr("Drag a line on the map"), self._toggle
        )
        self.button.setCheckable(True)
        self.tool.setButton(self.button)
        self.tool.drawn.connect(self._on_line)
        self.plot.hovered.connect(self._follow)

    def trace(self) -> None:
        self.worker.cancel()
        self.plot.show_profile(None)
        if self._line.shape is not None:
            self.worker.start(trace(self._query(), self._line.shape))

    def clear(self) -> None:
        self._line.clear()
        self.trace()

    def _toggle(self) -> None:
        if self._canvas.mapTool() is self.tool:
            self.tool.release_map()
        else:
            self.tool.take_map()

    def _on_line(self, line: QgsGeometry) -> None:
        self._line.show(line)
        self.trace()

    def _follow(self, distance: float | None) -> None:
        profile = self.plot.profile
        if profile is None or distance is None or self._line.shape is None:
            self._cursor.clear()
        else:
            self._cursor.show(profile.points[int(np.abs(profile.distances - distance).argmin())])
