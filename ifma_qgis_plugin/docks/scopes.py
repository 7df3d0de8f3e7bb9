"""The choice of where figures are taken."""

from __future__ import annotations

from collections.abc import Iterable

from qgis.core import QgsFeatureRequest, QgsGeometry, QgsMapLayer, QgsProject, QgsVectorLayer, QgsWkbTypes
from qgis.gui import QgsMapCanvas
from qgis.PyQt.QtCore import QPoint, pyqtSignal, pyqtSlot
from qgis.PyQt.QtWidgets import QButtonGroup, QSizePolicy, QWidget

from ..translation import tr
from .map_tools import DragTool, Sketch, polygon_on_screen
from .widgets import button, qgis_icon, row_of

WHOLE, VIEW, SELECTION, BOX = tr("Whole layer"), tr("Map view"), tr("Selection"), tr("Box")
_SCOPES = {
    WHOLE: ("mActionZoomFullExtent", tr("Figures of the whole layer")),
    VIEW: ("mActionPan", tr("Figures of what the map shows, as you pan and zoom")),
    SELECTION: ("mActionSelectPolygon", tr("Figures inside the selected polygons, of any layer")),
    BOX: ("mActionSelectRectangle", tr("Figures inside a box. Press, then drag on the map")),
}


def view_of(canvas: QgsMapCanvas) -> QgsGeometry:
    size = canvas.mapSettings().outputSize()
    return polygon_on_screen(canvas, QPoint(0, 0), QPoint(size.width(), size.height()))


class ScopeBar(QWidget):
    changed = pyqtSignal()

    def __init__(self, canvas: QgsMapCanvas) -> None:
        super().__init__()
        self._canvas, self.box, self._tool = canvas, Sketch(canvas, self), DragTool(canvas, self, is_box=True)
        self._selected: list[QgsGeometry] | None = None
        self._group = QButtonGroup(self)
        for name, (icon, hint) in _SCOPES.items():
            choice = button(name, qgis_icon(icon), hint, self._on_choice)
            choice.setParent(self)
            choice.setCheckable(True)
            choice.setChecked(name == WHOLE)
            choice.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
            self._group.addButton(choice)
        self.setLayout(row_of(*self._group.buttons()))
        self.layout().setContentsMargins(0, 0, 0, 0)
        self._tool.drawn.connect(self._on_box)
        self._listen_to(QgsProject.instance().mapLayers().values())
        QgsProject.instance().layersAdded.connect(self._listen_to)
        canvas.destinationCrsChanged.connect(self._on_selection)
        QgsProject.instance().layersRemoved.connect(self._on_selection)

    @property
    def scope(self) -> str:
        return self._group.checkedButton().accessibleName()

    @property
    def advice(self) -> str:
        """What the user has yet to do."""
        if self.shapes() != []:
            return ""
        return tr("Drag a box on the map.") if self.scope == BOX else tr("Select polygons in any layer.")

    def shapes(self) -> list[QgsGeometry] | None:
        """On the map; None is everywhere."""
        if self.scope == VIEW:
            return [view_of(self._canvas)]
        if self.scope == BOX:
            return [] if self.box.shape is None else [self.box.shape]
        if self.scope == SELECTION:
            if self._selected is None:
                self._selected = self._selected_polygons()
            return self._selected
        return None

    def put_away(self) -> None:
        self._tool.release_map()
        self.box.clear()

    def shut_down(self) -> None:
        QgsProject.instance().layersAdded.disconnect(self._listen_to)
        self._canvas.destinationCrsChanged.disconnect(self._on_selection)
        QgsProject.instance().layersRemoved.disconnect(self._on_selection)

    def _listen_to(self, layers: Iterable[QgsMapLayer]) -> None:
        """The canvas tells only of the layers that it shows. Qt cuts these connections with this widget."""
        for layer in layers:
            if isinstance(layer, QgsVectorLayer):
                layer.selectionChanged.connect(self._on_selection)

    def _selected_polygons(self) -> list[QgsGeometry]:
        settings = self._canvas.mapSettings()
        request = QgsFeatureRequest().setNoAttributes()
        request.setDestinationCrs(settings.destinationCrs(), settings.transformContext())
        return [
            feature.geometry()
            for layer in QgsProject.instance().mapLayers().values()
            if isinstance(layer, QgsVectorLayer)
            and layer.geometryType() == QgsWkbTypes.GeometryType.PolygonGeometry
            for feature in layer.getSelectedFeatures(request)
            if feature.hasGeometry()
        ]

    def _on_choice(self) -> None:
        self._selected = None
        if self.scope == BOX:
            self._tool.take_map()
        else:
            self.put_away()
        self.changed.emit()

    def _on_box(self, shape: QgsGeometry) -> None:
        self.box.show(shape)
        self.changed.emit()

    @pyqtSlot()
    def _on_selection(self) -> None:
        self._selected = None
        if self.scope == SELECTION:
            self.changed.emit()
