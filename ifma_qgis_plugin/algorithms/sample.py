"""ifma:sample"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingFeedback, QgsProcessingMultiStepFeedback

from ifma.options import COMMANDS, Command, Kind, Option
from ifma.options.commands import OVERWRITE, SIZE

from ..engine.runner import run_engine
from ..layers import load_on_completion
from ..news import NEWS
from .base import LOAD_LAYERS, OUTPUT, TOOLS_GROUP, EngineAlgorithm
from .dsm import DsmAlgorithm
from .outputs import number, raster


class SampleAlgorithm(EngineAlgorithm):
    command = Command(
        "sample",
        "Try it on a sample scene",
        "Renders two views of a synthetic town, makes their DSM and scores it against the true surface. "
        "It needs no imagery and no connection.",
        (
            replace(SIZE, advanced=True),
            OVERWRITE,
            Option(
                "output", Kind.FOLDER_OUTPUT, "Sample", "The folder for the scene, its DSM and its scores."
            ),
        ),
    )
    toolbox_group = TOOLS_GROUP
    outputs = (
        raster("DSM", "DSM", "dsm"),
        raster("VIEW_1", "First view", "view_1"),
        raster("VIEW_2", "Second view", "view_2"),
        raster("TRUTH_DSM", "True surface", "truth_dsm"),
        number("MAE", "Mean absolute error (m)", "mae"),
    )

    def run_command(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        folder = self.parameterAsFileOutput(parameters, OUTPUT, context)
        steps, dsm = QgsProcessingMultiStepFeedback(2, feedback), str(Path(folder, "dsm.tif"))
        scene = run_engine(self.python, COMMANDS["render"], [*self.arguments, f"--output={folder}"], steps)
        steps.setCurrentStep(1)
        files, replacing = scene["outputs"], [own for own in self.arguments if own == OVERWRITE.flag]
        pair = [files["view_1"], files["view_2"], f"--reference={files['truth_dsm']}"]
        result = run_engine(self.python, COMMANDS["dsm"], [*pair, *replacing, f"--output={dsm}"], steps)
        result["outputs"] |= {**files, "output": dsm, "dsm": dsm}
        if self.parameterAsBoolean(parameters, LOAD_LAYERS, context) and context.project() is not None:
            maker = DsmAlgorithm()
            maker.complete(result)
            load_on_completion(maker.layers(result), context)
            NEWS.sample_ended.emit()
        return {OUTPUT: folder, **{output.name: output.value(result) for output in self.outputs}}
