"""Which Python runs the engine."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from qgis.core import QgsProcessingException
from qgis.PyQt.QtCore import QStandardPaths

from .. import PLUGIN_FOLDER
from ..settings import Settings
from ..translation import tr
from .environment import Environment, Record, venv_interpreter
from .requirements import requirements_with

VARIABLE = "IFMA_PYTHON"


class NotSetUpError(QgsProcessingException):
    def __init__(self, fault: str) -> None:
        super().__init__(f"{fault} {tr('Run “Set up the engine” (qgis_process run ifma:setup).')}")
        self.fault = fault


def user_folder() -> Path:
    """For what must last: outside the plugin's folder, which upgrades replace."""
    data_folder = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(data_folder) / "ifma-stereo"


def managed_environment() -> Environment:
    return Environment(user_folder() / "engine")


def chosen_interpreter() -> tuple[str, str] | None:
    """The interpreter that the user named, and where they named it."""
    if value := os.environ.get(VARIABLE):
        return value, tr("The variable {}").format(VARIABLE)
    if value := Settings.load().interpreter:
        return value, tr("Settings ▸ Options ▸ IFMA Stereo")
    return None


def find_interpreter() -> Path:
    """Raise QgsProcessingException, with the remedy, when there is no engine or the chosen one is absent."""
    if chosen := chosen_interpreter():
        value, origin = chosen
        program = shutil.which(str(Path(value).expanduser()))
        if program is None:
            advice = tr(
                "{} names {}, which is not a program. "
                "Give the Python interpreter of the engine's environment, or leave it empty."
            )
            raise QgsProcessingException(advice.format(origin, value))
        return Path(program)
    managed, in_checkout = managed_environment(), venv_interpreter(PLUGIN_FOLDER / ".dev" / "engine")
    record = managed.record() or Record()
    if not record.build and in_checkout.exists():
        return in_checkout
    if not record.build:
        fault = tr("IFMA Stereo's engine is not set up.")
    elif not record.is_finished:
        fault = tr("The engine's set-up did not finish.")
    elif not managed.python.exists():
        fault = tr("The Python that the engine was made from is gone.")
    elif not set(requirements_with(())) <= set(record.requirements):
        fault = tr("This version of the plugin needs newer packages.")
    else:
        return managed.python
    raise NotSetUpError(fault)


def has_engine() -> bool:
    try:
        find_interpreter()
    except QgsProcessingException:
        return False
    return True
