"""The main options of a training run."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessing
from qgis.PyQt.QtWidgets import QComboBox, QDoubleSpinBox, QFormLayout, QWidget

from ifma.options import COMMANDS
from ifma.options.learning import RENDERER

from ..algorithms.train import runs_folder
from ..choosers import Chooser, ModelChooser
from ..training.models import trained_models
from ..training.state import CHECKPOINT
from .widgets import GAP_PX, row_of, tooltip

_OPTIONS = {option.name.upper(): option for option in COMMANDS["train"].options}
# By parameter: the unit's name, its decimals and the amount at first.
_UNITS = {"MINUTES": ("minutes", 2, 10), "STEPS": ("steps", 0, 2000)}


class _RunChooser(Chooser):
    def choices(self) -> list[str]:
        files = [*map(Path, trained_models()), *sorted(runs_folder().glob(f"*/{CHECKPOINT}"), reverse=True)]
        return list(dict.fromkeys(str(file.parent) for file in files))


class TrainingForm(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.dataset, self.model = Chooser([RENDERER]), ModelChooser(_OPTIONS["MODEL"].suggestions)
        self.dataset.box.lineEdit().setPlaceholderText("A folder of pairs with true disparity")
        self.model.set_value("default")
        self.architecture, self.amount, self.unit = QComboBox(), QDoubleSpinBox(), QComboBox()
        self.architecture.addItem("A model", "")
        for name in _OPTIONS["ARCHITECTURE"].suggestions:
            self.architecture.addItem(f"Scratch: {name}", name)
        for parameter, (unit, _, _) in _UNITS.items():
            self.unit.addItem(unit, parameter)
        self.unit.addItem("the recipe's steps", "")
        self.folder = _RunChooser()
        self.folder.box.lineEdit().setPlaceholderText("A new one, or a run to open")
        self.folder.setToolTip(tooltip(f"If this is empty, the run gets a new folder in {runs_folder()}."))
        for part, name in (
            (self.dataset, "DATASET"),
            (self.model, "MODEL"),
            (self.architecture, "ARCHITECTURE"),
        ):
            part.setToolTip(tooltip(_OPTIONS[name].help))
        rows = QFormLayout(self, spacing=GAP_PX)
        rows.setContentsMargins(0, 0, 0, 0)
        rows.addRow("Data set", self.dataset)
        rows.addRow("Start from", row_of(self.architecture, self.model))
        rows.addRow("Budget", row_of(self.amount, self.unit))
        rows.addRow("Folder", self.folder)
        self.architecture.currentIndexChanged.connect(self._on_architecture)
        self.unit.currentIndexChanged.connect(self._on_unit)
        self._on_unit()

    @property
    def chosen_folder(self) -> Path | None:
        text = self.folder.value()
        return Path(text).absolute() if text else None

    def parameters(self) -> dict[str, Any]:
        architecture, unit = self.architecture.currentData(), self.unit.currentData()
        amount = self.amount.value() if self.amount.decimals() else round(self.amount.value())
        return {
            "DATASET": self.dataset.value(),
            **({"ARCHITECTURE": architecture} if architecture else {"MODEL": self.model.value()}),
            **({unit: amount} if unit else {}),
            "OUTPUT": str(self.chosen_folder or QgsProcessing.TEMPORARY_OUTPUT),
        }

    def show_parameters(self, parameters: dict[str, Any]) -> None:
        self.dataset.set_value(parameters.get("DATASET", ""))
        self.model.set_value(parameters["MODEL"] or "default")
        self.architecture.setCurrentIndex(self.architecture.findData(parameters["ARCHITECTURE"] or ""))
        unit = next((name for name in _UNITS if parameters[name]), "")
        self.unit.setCurrentIndex(self.unit.findData(unit))
        if unit:
            self.amount.setValue(parameters[unit])

    def allow(self, is_idle: bool, is_new: bool) -> None:
        """A run's options are fixed once it has begun, but its data set may move."""
        self.dataset.setEnabled(is_idle)
        for part in (self.architecture, self.model, self.amount, self.unit):
            part.setEnabled(is_idle and is_new)

    def _on_architecture(self) -> None:
        self.model.setVisible(not self.architecture.currentData())

    def _on_unit(self) -> None:
        unit = self.unit.currentData()
        self.amount.setVisible(bool(unit))
        if unit:
            self.amount.setDecimals(_UNITS[unit][1])
            self.amount.setRange(*_OPTIONS[unit].bounds or ())
            self.amount.setValue(_UNITS[unit][2])
