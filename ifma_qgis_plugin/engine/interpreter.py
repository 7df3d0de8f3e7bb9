"""Which Python runs the engine."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from qgis.core import QgsProcessingException, QgsSettings
from qgis.PyQt.QtCore import QStandardPaths

from .. import PLUGIN_FOLDER
from .installation import install_commands, venv_interpreter
from .process import printable

VARIABLE = "IFMA_PYTHON"
SETTING_NAME = "IFMA_ENGINE_PYTHON"
SETTING_LABEL = "Engine's Python interpreter"
SETTING_PLACE = f"Settings ▸ Options ▸ Processing ▸ Providers ▸ IFMA Stereo ▸ {SETTING_LABEL}"


def user_folder() -> Path:
    """For what must last: outside the plugin's folder, which upgrades replace."""
    data_folder = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.GenericDataLocation)
    return Path(data_folder) / "ifma-stereo"


def user_venv() -> Path:
    return user_folder() / "engine"


def chosen_interpreter() -> tuple[str, str] | None:
    """The interpreter that the user named, and where they named it."""
    setting = QgsSettings().value(f"Processing/Configuration/{SETTING_NAME}", "", type=str)
    for value, origin in ((os.environ.get(VARIABLE), f"The variable {VARIABLE}"), (setting, SETTING_PLACE)):
        if value:
            return value, origin
    return None


def find_interpreter() -> Path:
    """Raise QgsProcessingException, with the remedy, when there is no engine or the chosen one is absent."""
    chosen = chosen_interpreter()
    if chosen is not None:
        value, origin = chosen
        program = shutil.which(str(Path(value).expanduser()))
        if program is None:
            raise QgsProcessingException(
                f"{origin} names {value}, which is not a program. "
                "Give the Python interpreter of the engine's environment, or leave it empty."
            )
        return Path(program)
    for venv in (user_venv(), PLUGIN_FOLDER / ".dev" / "engine"):
        if venv_interpreter(venv).exists():
            return venv_interpreter(venv)
    raise QgsProcessingException(f"IFMA Stereo's engine is not set up. {_how_to_get_an_engine()}")


def _how_to_get_an_engine() -> str:
    commands = install_commands("python" if os.name == "nt" else "python3", user_venv())
    return "\n".join(
        [
            "Run “Set up the engine” in the Processing toolbox (qgis_process run ifma:setup), "
            "or type this in a terminal, with Python 3.10 or newer:",
            *map(printable, commands),
            f"To use another environment, set {VARIABLE} or {SETTING_PLACE}.",
        ]
    )
