"""Puts the choosers into Processing's dialogs and batch tables."""

from __future__ import annotations

from typing import Any

# Not a widget factory: QGIS's bindings lose the Python half of what one makes, and crash.
from processing.gui.wrappers import WidgetWrapper
from qgis.core import QgsProcessingParameterDefinition
from qgis.gui import QgsGui

from ifma.options import Kind

from ..choosers import CHOOSERS, Chooser
from .arguments import MODEL_SEPARATOR


class ChooserWrapper(WidgetWrapper):
    def __new__(
        cls, parameter: QgsProcessingParameterDefinition, dialog: Any, *place: int, **about: Any
    ) -> Any:
        if type(dialog).__name__ != "ModelerParametersDialog":
            return super().__new__(cls)
        # The modeler's own text field also takes model inputs, other steps' outputs and expressions.
        registry = QgsGui.processingGuiRegistry()
        field = registry.createModelerParameterWidget(dialog.model, dialog.childId, parameter, dialog.context)
        field.setDialog(dialog)
        return field

    def createWidget(self, kind: str, suggestions: list[str]) -> Chooser:
        return CHOOSERS[Kind[kind]](suggestions)

    def setValue(self, value: Any) -> None:
        self.widget.set_value(MODEL_SEPARATOR.join(value) if isinstance(value, list) else str(value or ""))

    def value(self) -> str | None:
        return self.widget.value() or None
