"""Drop-downs for a data set, a model and several models. Their values are plain text."""

from __future__ import annotations

from collections.abc import Sequence

from qgis.gui import QgsCheckableComboBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QHBoxLayout, QSizePolicy, QToolButton, QWidget

from ifma.options import Kind

from .algorithms.arguments import MODEL_SEPARATOR, models_in
from .training.models import trained_models

_MODEL_FILES = "Models (*.safetensors)"


class Chooser(QWidget):
    """A drop-down of `suggestions`, with a button that browses."""

    def __init__(self, box: QComboBox, suggestions: Sequence[str]) -> None:
        super().__init__()
        self.box, self._suggestions = box, suggestions
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setMinimumContentsLength(8)
        box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        box.view().setTextElideMode(Qt.TextElideMode.ElideLeft)
        browse = QToolButton(text="…", toolTip="Browse", clicked=self._on_browse)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(box)
        row.addWidget(browse)
        self.set_value("")

    def value(self) -> str:
        return self.box.currentText()

    def set_value(self, value: str) -> None:
        self.box.clear()
        self.box.addItems(self.choices())
        self.box.setCurrentIndex(self.box.findText(value))
        self.box.setEditText(value)

    def choices(self) -> list[str]:
        return [*self._suggestions, *trained_models()]

    def browse(self) -> str:
        """The new value, or nothing."""
        return QFileDialog.getOpenFileName(self, "Choose a model", self.value(), _MODEL_FILES)[0]

    def _on_browse(self) -> None:
        if value := self.browse():
            self.set_value(value)


class _RefreshingBox(QComboBox):
    """A dialog may stay open while a model is trained or deleted."""

    def showPopup(self) -> None:
        self.parent().set_value(self.currentText())
        super().showPopup()


class ModelChooser(Chooser):
    def __init__(self, suggestions: Sequence[str]) -> None:
        super().__init__(_RefreshingBox(editable=True), suggestions)
        self.box.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.box.setCompleter(None)  # It would turn a typed path into a longer one from the list.


class DatasetChooser(ModelChooser):
    def choices(self) -> list[str]:
        return list(self._suggestions)

    def browse(self) -> str:
        return QFileDialog.getExistingDirectory(self, "Choose a data set", self.value())


class ModelsChooser(Chooser):
    def __init__(self, suggestions: Sequence[str]) -> None:
        super().__init__(QgsCheckableComboBox(), suggestions)

    def value(self) -> str:
        return MODEL_SEPARATOR.join(self.box.checkedItems())

    def set_value(self, value: str) -> None:
        models = models_in(value)
        self.box.clear()
        self.box.addItems(list(dict.fromkeys([*models, *self.choices()])))
        self.box.deselectAllOptions()
        self.box.setCheckedItems(models)

    def browse(self) -> str:
        files = QFileDialog.getOpenFileNames(self, "Choose models", "", _MODEL_FILES)[0]
        return MODEL_SEPARATOR.join([*self.box.checkedItems(), *files])


CHOOSERS = {Kind.DATASET: DatasetChooser, Kind.MODEL: ModelChooser, Kind.MODELS: ModelsChooser}
