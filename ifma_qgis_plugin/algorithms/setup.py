"""ifma:setup"""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingMultiStepFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterFile,
)

from ifma.options import COMMANDS, Command

from ..engine.installation import find_base_python, install, venv_interpreter
from ..engine.interpreter import chosen_interpreter, user_venv
from ..engine.runner import run_engine
from .base import TOOLS_GROUP, IfmaAlgorithm

BASE_PYTHON = "BASE_PYTHON"


class SetupAlgorithm(IfmaAlgorithm):
    command = Command(
        "setup",
        "Set up the engine",
        "Downloads PyTorch and the engine's other dependencies from PyPI into an environment of their own, "
        "and checks them. It takes some minutes and up to several gigabytes. QGIS's Python is not changed.",
        (),
    )
    toolbox_group = TOOLS_GROUP

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        base = QgsProcessingParameterFile(BASE_PYTHON, "Python interpreter", optional=True)
        base.setHelp("Python 3.10 or newer, to make the environment from. By default, one is looked for.")
        self.addParameter(base)
        self.addOutput(QgsProcessingOutputString("PYTHON", "The engine's interpreter"))

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        steps = QgsProcessingMultiStepFeedback(3, feedback)
        base_python = find_base_python(self.parameterAsFile(parameters, BASE_PYTHON, context), steps)
        steps.setCurrentStep(1)
        steps.setProgressText("Installing the engine's dependencies")
        install(base_python, user_venv(), steps)
        steps.setCurrentStep(2)
        python = venv_interpreter(user_venv())
        run_engine(python, COMMANDS["doctor"], [], steps)
        chosen = chosen_interpreter()
        if chosen is not None:
            feedback.pushWarning(f"{chosen[1]} names {chosen[0]}. Clear it to use the new engine.")
        return {"PYTHON": str(python)}
