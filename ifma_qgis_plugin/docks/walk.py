"""Takes the map from one worst area to the next."""

from __future__ import annotations

from qgis.core import QgsPointXY
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ifma.evaluation.regions import Region

from ..translation import tr
from .areas import Query
from .background import Worker
from .map_tools import Sketch
from .worst import WorstArea, find_worst

_SURROUNDINGS = 5


class Walk(QObject):
    told = pyqtSignal(str)
    arrived = pyqtSignal(QgsPointXY)

    def __init__(self, canvas: QgsMapCanvas, parent: QObject) -> None:
        super().__init__(parent)
        self._canvas, self.outline, self.worker = canvas, Sketch(canvas, self), Worker(self, self._begin)
        self._areas: list[WorstArea] = []
        self._index = -1
        self.is_moving = False

    def go_on(self, query: Query, region: Region) -> None:
        result = query.results[0]
        self._what, self._unit = (
            tr("predicted error") if result.is_predicted else tr("error"),
            result.scale.unit,
        )
        if self._areas:
            self._step()
        else:
            self.worker.start(find_worst(query, region))

    def forget(self) -> None:
        if self._areas:
            self.told.emit("")
        self.worker.cancel()
        self.outline.clear()
        self._areas = []

    def _begin(self, areas: list[WorstArea]) -> None:
        self._areas, self._index = areas, -1
        if areas:
            self._step()
        else:
            self.told.emit(tr("There are no errors here to go to."))

    def _step(self) -> None:
        self._index = (self._index + 1) % len(self._areas)
        area = self._areas[self._index]
        self.is_moving = True
        self._canvas.setExtent(area.outline.boundingBox().scaled(_SURROUNDINGS))
        self._canvas.refresh()
        self.is_moving = False
        self.outline.show(area.outline)
        place = tr("Worst area {} of {}").format(self._index + 1, len(self._areas))
        self.told.emit(tr("{}: mean {} {:.2f} {}.").format(place, self._what, area.mean_error, self._unit))
        self.arrived.emit(area.worst_point)
