"""ifma:doctor"""

from __future__ import annotations

from html import escape
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputString,
    QgsProcessingParameterFileDestination,
)

from ifma.options import COMMANDS

from ..engine.runner import run_engine
from .base import OUTPUT, TOOLS_GROUP, EngineAlgorithm


class DoctorAlgorithm(EngineAlgorithm):
    command = COMMANDS["doctor"]
    toolbox_group = TOOLS_GROUP

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        # Without a parameter, the toolbox would run this on the main thread and show no log.
        page = QgsProcessingParameterFileDestination(OUTPUT, "Findings", "HTML files (*.html)", optional=True)
        page.setHelp("A page with what the log says, to keep or to attach to a bug report.")
        self.addParameter(page)
        self.addOutput(QgsProcessingOutputString("PYTHON", "The engine's interpreter"))
        self.addOutput(QgsProcessingOutputString("DEVICES", "Devices"))
        self.addOutput(QgsProcessingOutputString("MODELS", "Matchers"))

    def run_command(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        result = run_engine(self.python, self.command, [], feedback)
        findings = {
            "PYTHON": str(self.python),
            "DEVICES": ", ".join(result["devices"]),
            "MODELS": ", ".join(result["models"]),
        }
        page = self.parameterAsFileOutput(parameters, OUTPUT, context)
        if not page:
            return findings
        lines = escape("\n".join([f"Interpreter: {self.python}", *result["summary"]]))
        try:
            Path(page).write_text(f'<meta charset="utf-8"><pre>{lines}</pre>\n', encoding="utf-8")
        except OSError as error:
            raise QgsProcessingException(f"{page} cannot be written: {error.strerror}.") from None
        return {OUTPUT: page, **findings}
