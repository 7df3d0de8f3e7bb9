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
from ..news import NEWS
from ..settings import Settings
from ..translation import tr
from .interpreter import managed_environment
from .process import clean_environment, printable, run_process
from .proxy import without_credentials
from .requirements import requirements_of

Result = dict[str, Any]
BAD_INPUT = 2


def engine_environment(python: Path) -> dict[str, str]:
    # The engine has a PROJ of its own, which would not see the geoid grids installed in QGIS.
    grid_folders = [os.environ.get("IFMA_GRIDS", ""), *QgsProjUtils.searchPaths()]
    managed, models_folder = managed_environment(), Settings.load().models_folder
    return {
        **({"NUMBA_CACHE_DIR": str(managed.compiled)} if python == managed.python else {}),
        **clean_environment(),
        **({"HF_HUB_CACHE": str(Path(models_folder, "hub"))} if models_folder else {}),
        "PYTHONPATH": str(CORE_FOLDER),
        "IFMA_WATCH_STDIN": "1",
        "IFMA_GRIDS": os.pathsep.join(filter(None, grid_folders)),
    }


def run_engine(
    python: Path,
    command: Command,
    arguments: list[str],
    feedback: QgsProcessingFeedback,
    secrets: dict[str, str] | None = None,
) -> Result:
    """Return the result event. Raise QgsProcessingException when the run fails or is cancelled.

    `secrets` go into the engine's environment, which is never logged.
    """
    arguments = Settings.load().applied_to(command, arguments)
    events = _Events(command, arguments, feedback)
    feedback.setProgressText(tr("Starting the engine"))
    command_line = [str(python), "-m", "ifma", command.name, *arguments, "--json"]
    ending = run_process(command_line, engine_environment(python) | (secrets or {}), feedback, events.read)
    if events.missing_extra:
        raise QgsProcessingException(_offer(events.missing_extra, python))
    if ending.exit_code == BAD_INPUT and events.errors:
        raise QgsProcessingException("\n".join(events.errors))
    if ending.stderr_tail:
        feedback.pushConsoleInfo(ending.stderr_tail)
    if ending.exit_code < 0:
        raise QgsProcessingException(
            tr("The engine was ended by signal {}. The machine may have run out of memory.").format(
                -ending.exit_code
            )
        )
    if ending.exit_code != 0 or events.result is None:
        cause = "\n".join(events.errors) or ending.stderr_tail.rpartition("\n")[2] or tr("It gave no result.")
        raise QgsProcessingException(
            tr(
                "The engine failed with exit code {code}: {cause}\n"
                "It ran in {python}. If that lacks a dependency, run “Set up the engine” (ifma:setup)."
            ).format(code=ending.exit_code, cause=cause, python=python)
        )
    feedback.setProgress(100)
    return events.result


def _offer(extra: str, python: Path) -> str:
    """The set-up installs only into its own environment."""
    lack = tr("This needs the engine's extra '{}', which is not installed.").format(extra)
    if python != managed_environment().python:
        command = printable([str(python), "-m", "pip", "install", *requirements_of(extra)])
        return f"{lack} {tr('Install it with:')} {command}"
    NEWS.extra_missing.emit(extra)
    remedy = tr(
        "Tick it in “Set up the engine” (qgis_process run ifma:setup --EXTRAS={}), and run this again."
    )
    return f"{lack} {remedy.format(extra)}"


class _Events:
    def __init__(self, command: Command, arguments: list[str], feedback: QgsProcessingFeedback) -> None:
        self.labels = {
            option.flag: f"“{tr(option.label)}” ({option.name.upper()})" for option in command.options
        }
        self.copies = [
            argument.split("=", 1)
            for argument in arguments
            if argument.startswith("--") and argument.endswith(COPY_NAME)
        ]
        self.feedback = feedback
        self.stage = self.missing_extra = ""
        self.errors: list[str] = []
        self.result: Result | None = None

    def read(self, line: str) -> None:
        try:
            event = json.loads(line)
            kind = event["event"]
        except (ValueError, TypeError, KeyError):  # A library printed this line.
            self.feedback.pushConsoleInfo(without_credentials(line))
            return
        if kind == "progress":
            self.feedback.setProgress(max(1, 100 * event["fraction"]))  # At 0, QGIS shows no progress.
            if event["message"] != self.stage:
                self.stage = event["message"]
                self.feedback.setProgressText(self.stage)
        elif kind == "warning":
            self.feedback.pushWarning(self._in_toolbox_words(event["message"]))
        elif kind == "error":
            self.missing_extra = event.get("extra", "")
            self.errors.append(self._in_toolbox_words(event["message"]))
        elif kind == "result":
            self.result = event
            for sentence in event["summary"]:
                self.feedback.pushInfo(sentence)

    def _in_toolbox_words(self, message: str) -> str:
        """Name the dialog's parameters where the engine names command-line flags, or copies of layers."""
        for flag, path in self.copies:
            message = message.replace(path, self.labels[flag])
        return re.sub(
            r"(?<!\S)--[a-z-]+", lambda flag: self.labels.get(flag[0], flag[0]), without_credentials(message)
        )
