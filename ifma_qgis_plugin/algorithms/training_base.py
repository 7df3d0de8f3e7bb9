"""What the algorithms that train share: a lasting folder, the Training dock, and the list of models."""

from __future__ import annotations

from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessing, QgsProcessingContext, QgsProcessingFeedback, QgsProcessingUtils

from ..engine.interpreter import user_folder
from ..training.live import LiveRun, run_in, watched
from ..training.models import remember_model
from ..translation import tr
from .base import LEARNING_GROUP, OUTPUT, EngineAlgorithm
from .outputs import DEVICE_USED, REPORT, SECONDS, Output, file, number

TRAINED_MODEL = "TRAINED_MODEL"


def runs_folder() -> Path:
    return user_folder() / "runs"


class TrainingAlgorithm(EngineAlgorithm):
    toolbox_group = LEARNING_GROUP
    makes_layers = False
    outputs: tuple[Output, ...] = (
        file(TRAINED_MODEL, "Best model", "model"),
        file("CHECKPOINT", "Last checkpoint", "checkpoint"),
        file("METRICS", "Log of losses and validations", "metrics"),
        file("SAMPLES", "Sample error maps", "samples"),
        REPORT,
        number("EPE", "Best validation EPE (px)", "epe"),
        number("D1", "The best model's validation D1 (%)", "d1"),
        number("FIRST_EPE", "Validation EPE before training (px)", "first_epe"),
        number("FIRST_D1", "Validation D1 before training (%)", "first_d1"),
        number("STEPS_TAKEN", "Steps taken", "steps"),
        number("BEST_STEP", "The best model's step", "best_step"),
        DEVICE_USED,
        SECONDS,
    )

    def tags(self) -> list[str]:
        return [*super().tags(), "train", "fine-tune", "network", "learning"]

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        folder = Path(self.parameterAsFileOutput(parameters, OUTPUT, context)).absolute()
        is_temporary = parameters.get(OUTPUT) == QgsProcessing.TEMPORARY_OUTPUT
        if is_temporary or folder.is_relative_to(QgsProcessingUtils.tempFolder()):
            folder = _unused_folder()
            feedback.pushInfo(tr("QGIS deletes temporary folders, so this run is kept in {}.").format(folder))
        with watched(LiveRun(self.name(), folder, parameters), feedback) as own_feedback:
            results = super().processAlgorithm({**parameters, OUTPUT: str(folder)}, context, own_feedback)
            remember_model(Path(results[TRAINED_MODEL]))
        return results


def _unused_folder() -> Path:
    folders = (runs_folder() / f"{datetime.now():%Y-%m-%d}_{number}" for number in count(1))
    return next(folder for folder in folders if not (folder.exists() or run_in(folder)))
