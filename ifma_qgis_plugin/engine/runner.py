"""Runs one engine command and relays its JSON lines to Processing."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsProjUtils

from ifma.options import Command

from .. import CORE_FOLDER
from ..copies import COPY_NAME
from .process import clean_environment, run_process

Result = dict[str, Any]
BAD_INPUT = 2


def engine_environment() -> dict[str, str]:
    # The engine has a PROJ of its own, which would not see the geoid grids installed in QGIS.
    grid_folders = [os.environ.get("IFMA_GRIDS", ""), *QgsProjUtils.searchPaths()]
    return {
        **clean_environment(),
        "PYTHONPATH": str(CORE_FOLDER),
        "IFMA_WATCH_STDIN": "1",
        "IFMA_GRIDS": os.pathsep.join(filter(None, grid_folders)),
    }


def run_engine(
    python: Path, command: Command, arguments: list[str], feedback: QgsProcessingFeedback
) -> Result:
    """Return the result event. Raise QgsProcessingException when the run fails or is cancelled."""
    events = _Events(command, arguments, feedback)
    feedback.setProgressText("Starting the engine")
    command_line = [str(python), "-m", "ifma", command.name, *arguments, "--json"]
    ending = run_process(command_line, engine_environment(), feedback, events.read)
    if ending.exit_code == BAD_INPUT and events.errors:
        raise QgsProcessingException("\n".join(events.errors))
    if ending.stderr_tail:
        feedback.pushConsoleInfo(ending.stderr_tail)
    if ending.exit_code < 0:
        raise QgsProcessingException(
            f"The engine was ended by signal {-ending.exit_code}. The machine may have run out of memory."
        )
    if ending.exit_code != 0 or events.result is None:
        cause = "\n".join(events.errors) or ending.stderr_tail.rpartition("\n")[2] or "It gave no result."
        raise QgsProcessingException(
            f"The engine failed with exit code {ending.exit_code}: {cause}\n"
            f"It ran in {python}. If that lacks a dependency, run “Set up the engine” (ifma:setup)."
        )
    feedback.setProgress(100)
    return events.result


class _Events:
    def __init__(self, command: Command, arguments: list[str], feedback: QgsProcessingFeedback) -> None:
        self.labels = {option.flag: f"“{option.label}” ({option.name.upper()})" for option in command.options}
        self.copies = [argument.split("=", 1) for argument in arguments if argument.endswith(COPY_NAME)]
        self.feedback = feedback
        self.stage = ""
        self.errors: list[str] = []
        self.result: Result | None = None

    def read(self, line: str) -> None:
        try:
            event = json.loads(line)
            kind = event["event"]
        except (ValueError, TypeError, KeyError):  # A library printed this line.
            self.feedback.pushConsoleInfo(line)
            return
        if kind == "progress":
            self.feedback.setProgress(max(1, 100 * event["fraction"]))  # At 0, QGIS shows no progress.
            if event["message"] != self.stage:
                self.stage = event["message"]
                self.feedback.setProgressText(self.stage)
        elif kind == "warning":
            self.feedback.pushWarning(self._in_toolbox_words(event["message"]))
        elif kind == "error":
            self.errors.append(self._in_toolbox_words(event["message"]))
        elif kind == "result":
            self.result = event
            for sentence in event["summary"]:
                self.feedback.pushInfo(sentence)

    def _in_toolbox_words(self, message: str) -> str:
        """Name the dialog's parameters where the engine names command-line flags, or copies of layers."""
        for flag, path in self.copies:
            message = message.replace(path, self.labels[flag])
        return re.sub(r"(?<!\S)--[a-z-]+", lambda flag: self.labels.get(flag[0], flag[0]), message)
