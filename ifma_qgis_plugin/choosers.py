"""Drop-downs for a geoid, a data set, a model and several models. Their values are plain text."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from qgis.gui import QgsCheckableComboBox
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QComboBox, QFileDialog, QHBoxLayout, QSizePolicy, QToolButton, QWidget

from ifma.options import Kind

from .algorithms.arguments import MODEL_SEPARATOR, models_in
from .settings import Settings
from .training.models import trained_models
from .translation import tr


def _model_files() -> str:
    return f"{tr('Models')} (*.safetensors)"


def _in_models_folder() -> list[str]:
    folder = Settings.load().models_folder
    patterns = ("*.safetensors", "*/model.safetensors") if folder else ()
    return sorted(str(path) for pattern in patterns for path in Path(folder).glob(pattern))


class _RefreshingBox(QComboBox):
    """A dialog may stay open while a model is trained or deleted."""

    def showPopup(self) -> None:
        self.parent().set_value(self.currentText())
        super().showPopup()


class Chooser(QWidget):
    """An editable drop-down of `suggestions`, with a button that browses for a folder."""

    def __init__(self, suggestions: Sequence[str] = ()) -> None:
        super().__init__()
        self.box, self.suggestions = self.new_box(), suggestions
        self.box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.box.setMinimumContentsLength(8)
        self.box.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.box.view().setTextElideMode(Qt.TextElideMode.ElideLeft)
        row = QHBoxLayout(self)
        row.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.box)
        row.addWidget(QToolButton(text="…", toolTip=tr("Browse"), clicked=self._on_browse))
        self.set_value("")

    def new_box(self) -> QComboBox:
        box = _RefreshingBox(editable=True, insertPolicy=QComboBox.InsertPolicy.NoInsert)
        box.setCompleter(None)  # It would turn a typed path into a longer one from the list.
        return box

    def value(self) -> str:
        return self.box.currentText()

    def set_value(self, value: str) -> None:
        self.box.blockSignals(True)  # On the way, the text is empty for a moment.
        self.box.clear()
        self.box.addItems(self.choices())
        self.box.setCurrentIndex(self.box.findText(value))
        self.box.setEditText(value)
        self.box.blockSignals(False)
        self.box.editTextChanged.emit(value)

    def choices(self) -> list[str]:
        return list(self.suggestions)

    def browse(self) -> str:
        """The new value, or nothing."""
        return QFileDialog.getExistingDirectory(self, tr("Choose a folder"), self.value())

    def _on_browse(self) -> None:
        if value := self.browse():
            self.set_value(value)


class GridChooser(Chooser):
    def browse(self) -> str:
        return QFileDialog.getOpenFileName(self, tr("Choose a geoid grid"), self.value())[0]


class ModelChooser(Chooser):
    def choices(self) -> list[str]:
        return list(dict.fromkeys([*super().choices(), *trained_models(), *_in_models_folder()]))

    def browse(self) -> str:
        return QFileDialog.getOpenFileName(self, tr("Choose a model"), self.value(), _model_files())[0]


class ModelsChooser(ModelChooser):
    def new_box(self) -> QComboBox:
        return QgsCheckableComboBox()

    def value(self) -> str:
        return MODEL_SEPARATOR.join(self.box.checkedItems())

    def set_value(self, value: str) -> None:
        models = models_in(value)
        self.box.clear()
        self.box.addItems(list(dict.fromkeys([*models, *self.choices()])))
        self.box.deselectAllOptions()
        self.box.setCheckedItems(models)

    def browse(self) -> str:
        files = QFileDialog.getOpenFileNames(self, tr("Choose models"), "", _model_files())[0]
        return MODEL_SEPARATOR.join([*self.box.checkedItems(), *files])


CHOOSERS = {
    Kind.TEXT: GridChooser,
    Kind.DATASET: Chooser,
    Kind.MODEL: ModelChooser,
    Kind.MODELS: ModelsChooser,
}
