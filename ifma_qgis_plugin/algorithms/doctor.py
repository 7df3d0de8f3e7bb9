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

from ..diagnostics import diagnostics
from ..engine.runner import run_engine
from ..translation import tr
from .base import OUTPUT, TOOLS_GROUP, EngineAlgorithm


class DoctorAlgorithm(EngineAlgorithm):
    command = COMMANDS["doctor"]
    toolbox_group = TOOLS_GROUP

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        # Without a parameter, the toolbox would run this on the main thread and show no log.
        page = QgsProcessingParameterFileDestination(OUTPUT, "Findings", "HTML files (*.html)", optional=True)
        page.setHelp("The diagnostics report as a page, to keep or to attach to a bug report.")
        self.addParameter(page)
        self.addOutput(QgsProcessingOutputString("PYTHON", tr("The engine's interpreter")))
        self.addOutput(QgsProcessingOutputString("DEVICES", tr("Devices")))
        self.addOutput(QgsProcessingOutputString("MODELS", tr("Matchers")))
        self.addOutput(QgsProcessingOutputString("SUMMARY", tr("What the engine reports")))

    def run_command(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        result = run_engine(self.python, self.command, [], feedback)
        findings = {
            "PYTHON": str(self.python),
            "DEVICES": ", ".join(result["devices"]),
            "MODELS": ", ".join(result["models"]),
            "SUMMARY": "\n".join(result["summary"]),
        }
        page = self.parameterAsFileOutput(parameters, OUTPUT, context)
        if not page:
            return findings
        lines = escape(diagnostics(result["summary"]))
        try:
            Path(page).write_text(f'<meta charset="utf-8"><pre>{lines}</pre>\n', encoding="utf-8")
        except OSError as error:
            raise QgsProcessingException(
                tr("{} cannot be written: {}.").format(page, error.strerror)
            ) from None
        return {OUTPUT: page, **findings}
