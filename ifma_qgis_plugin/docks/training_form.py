"""The main options of a training run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessing
from qgis.PyQt.QtWidgets import QComboBox, QDoubleSpinBox, QFormLayout, QWidget

from ifma.options import COMMANDS
from ifma.options.adapting import FOLDER
from ifma.options.learning import RENDERER

from ..algorithms.files import is_on_disk
from ..algorithms.training_base import runs_folder
from ..choosers import Chooser, ModelChooser
from ..training.models import trained_models
from ..training.state import CHECKPOINT, RunState
from ..translation import tr
from .widgets import GAP_PX, row_of, tooltip

_OPTIONS = {option.name.upper(): option for option in COMMANDS["train"].options}
# By parameter: its decimals, and the amount at first.
_UNITS = {"MINUTES": (2, 10), "STEPS": (0, 2000)}
_BETWEEN_IMAGES = "; "


class _RunChooser(Chooser):
    def choices(self) -> list[str]:
        files = [*map(Path, trained_models()), *sorted(runs_folder().glob(f"*/{CHECKPOINT}"), reverse=True)]
        return list(dict.fromkeys(str(file.parent) for file in files))


class TrainingForm(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.dataset, self.model = Chooser([RENDERER]), ModelChooser(_OPTIONS["MODEL"].suggestions)
        self.source = QComboBox()
        self.source.addItem(tr("Pairs with true disparity"), "train")
        self.source.addItem(tr("My own images, without labels"), "adapt")
        self.model.set_value("default")
        self.architecture, self.amount, self.unit = QComboBox(), QDoubleSpinBox(), QComboBox()
        self.architecture.addItem(tr("A model"), "")
        for name in _OPTIONS["ARCHITECTURE"].suggestions:
            self.architecture.addItem(tr("Scratch: {}").format(name), name)
        self.unit.addItem(tr("minutes"), "MINUTES")
        self.unit.addItem(tr("steps"), "STEPS")
        self.unit.addItem(tr("the recipe's steps"), "")
        self.folder = _RunChooser()
        self.folder.box.lineEdit().setPlaceholderText(tr("A new one, or a run to open"))
        self.folder.setToolTip(
            tooltip(tr("If this is empty, the run gets a new folder in {}.").format(runs_folder()))
        )
        for part, name in (
            (self.model, "MODEL"),
            (self.architecture, "ARCHITECTURE"),
        ):
            part.setToolTip(tooltip(tr(_OPTIONS[name].help)))
        rows = QFormLayout(self, spacing=GAP_PX)
        rows.setContentsMargins(0, 0, 0, 0)
        rows.addRow(tr("Learn from"), self.source)
        rows.addRow(tr("Data"), self.dataset)
        rows.addRow(tr("Start from"), row_of(self.architecture, self.model))
        rows.addRow(tr("Budget"), row_of(self.amount, self.unit))
        rows.addRow(tr("Folder"), self.folder)
        self.architecture.currentIndexChanged.connect(self._on_architecture)
        self.unit.currentIndexChanged.connect(self._on_unit)
        self.source.currentIndexChanged.connect(self._on_source)
        self._on_unit()
        self._on_source()

    @property
    def command(self) -> str:
        return self.source.currentData()

    @property
    def data_parameter(self) -> str:
        return "DATASET" if self.command == "train" else "FOLDER"

    @property
    def chosen_folder(self) -> Path | None:
        text = self.folder.value()
        return Path(text).absolute() if text else None

    def parameters(self) -> dict[str, Any]:
        architecture, unit = self.architecture.currentData(), self.unit.currentData()
        amount = self.amount.value() if self.amount.decimals() else round(self.amount.value())
        data = self.dataset.value()
        is_list = self.command == "adapt" and _BETWEEN_IMAGES in data and not is_on_disk(data)
        return {
            **({"IMAGES": data.split(_BETWEEN_IMAGES)} if is_list else {self.data_parameter: data}),
            **({"ARCHITECTURE": architecture} if architecture else {"MODEL": self.model.value()}),
            **({unit: amount} if unit else {}),
            "OUTPUT": str(self.chosen_folder or QgsProcessing.TEMPORARY_OUTPUT),
        }

    def show_command(self, command: str) -> None:
        self.source.setCurrentIndex(self.source.findData(command))

    def show_run(self, state: RunState) -> None:
        parameters = state.parameters
        self.show_command(state.command)
        images = _BETWEEN_IMAGES.join(parameters.get("IMAGES", []))
        self.dataset.set_value(parameters.get(self.data_parameter) or images)
        self.model.set_value(parameters["MODEL"] or "default")
        self.architecture.setCurrentIndex(self.architecture.findData(parameters.get("ARCHITECTURE") or ""))
        unit = next((name for name in _UNITS if parameters[name]), "")
        self.unit.setCurrentIndex(self.unit.findData(unit))
        if unit:
            self.amount.setValue(parameters[unit])

    def allow(self, is_idle: bool, is_new: bool) -> None:
        """A run's options are fixed once it has begun, but a labelled data set may move."""
        self.dataset.setEnabled(is_idle and (is_new or self.command == "train"))
        for part in (self.source, self.architecture, self.model, self.amount, self.unit):
            part.setEnabled(is_idle and is_new)

    def _on_source(self) -> None:
        is_labelled = self.command == "train"
        hint = (
            tr("A folder of labelled pairs") if is_labelled else tr("A folder of images from several dates")
        )
        self.dataset.box.lineEdit().setPlaceholderText(hint)
        self.dataset.setToolTip(tooltip(tr((_OPTIONS["DATASET"] if is_labelled else FOLDER).help)))
        self.dataset.suggestions = [RENDERER] if is_labelled else []
        self.architecture.setVisible(is_labelled)
        if not is_labelled:
            self.architecture.setCurrentIndex(0)

    def _on_architecture(self) -> None:
        self.model.setVisible(not self.architecture.currentData())

    def _on_unit(self) -> None:
        unit = self.unit.currentData()
        self.amount.setVisible(bool(unit))
        if unit:
            self.amount.setDecimals(_UNITS[unit][0])
            self.amount.setRange(*_OPTIONS[unit].bounds or ())
            self.amount.setValue(_UNITS[unit][1])
