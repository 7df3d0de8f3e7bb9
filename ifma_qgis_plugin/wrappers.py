"""Puts the choosers into Processing's dialogs, batch tables and modeler."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingParameterDefinition
from qgis.gui import QgsAbstractProcessingParameterWidgetWrapper, QgsProcessingParameterWidgetFactoryInterface

from ifma.options import Kind

from .algorithms.arguments import MODEL_SEPARATOR
from .algorithms.parameters import CHOOSER_WIDGET
from .choosers import CHOOSERS, Chooser


class ChooserFactory(QgsProcessingParameterWidgetFactoryInterface):
    def parameterType(self) -> str:
        return CHOOSER_WIDGET

    def createWidgetWrapper(self, parameter: QgsProcessingParameterDefinition, place: Any) -> _Wrapper:
        return _Wrapper(parameter, place)

    # The modeler asks the factory of the parameter's own type, a string, for these two.
    def compatibleParameterTypes(self) -> list[str]:
        return []

    def compatibleOutputTypes(self) -> list[str]:
        return []


class _Wrapper(QgsAbstractProcessingParameterWidgetWrapper):
    def createWidget(self) -> Chooser:
        about = self.parameterDefinition().metadata()["widget_wrapper"]
        self._chooser = CHOOSERS[Kind[about["kind"]]](about["suggestions"])
        self._chooser.setToolTip(self.parameterDefinition().toolTip())
        self._chooser.changed.connect(self._on_change)
        return self._chooser

    def setWidgetValue(self, value: Any, context: QgsProcessingContext) -> None:
        self._chooser.set_value(MODEL_SEPARATOR.join(value) if isinstance(value, list) else str(value or ""))

    def widgetValue(self) -> str | None:
        return self._chooser.value() or None

    def _on_change(self) -> None:
        self.widgetValueHasChanged.emit(self)
