"""Making a virtual environment with the engine's dependencies."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from .. import PLUGIN_FOLDER
from .process import clean_environment, run_process

TORCH = "torch==2.13.0"  # The release that the shipped weights are tested with.
SUITABILITY_PROBE = "import ensurepip, sys, venv; sys.exit(sys.version_info < (3, 10))"


def venv_interpreter(venv: Path) -> Path:
    return venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install_commands(base_python: str, venv: Path) -> list[list[str]]:
    # An editable install holds the dependencies and only a pointer to the plugin's code.
    pip_install = [str(venv_interpreter(venv)), "-m", "pip", "install"]
    return [
        [base_python, "-m", "venv", str(venv)],
        [*pip_install, TORCH, "--editable", f"{PLUGIN_FOLDER}[all]"],
    ]


def find_base_python(given: str, feedback: QgsProcessingFeedback) -> str:
    """The given interpreter, or else the first on PATH or in QGIS that can make the environment."""
    # Never sys.executable: on Windows and macOS that is QGIS itself.
    usual = ["python3", "python", f"{sys.prefix}/bin/python3", f"{sys.prefix}/python.exe"]
    candidates = [given] if given else usual
    environment = clean_environment()
    for candidate in candidates:
        python = shutil.which(candidate, path=environment.get("PATH"))
        if python and run_process([python, "-c", SUITABILITY_PROBE], environment, feedback).exit_code == 0:
            return python
    raise QgsProcessingException(
        f"Found no Python 3.10 or newer with its venv module (tried {', '.join(candidates)}). "
        "Install one, on Debian and Ubuntu with python3-venv, and give it as “Python interpreter”."
    )


def install(base_python: str, venv: Path, feedback: QgsProcessingFeedback) -> None:
    """Make or update `venv`. A new one that is left unfinished is removed, so that it is never picked."""
    was_there = venv.exists()
    try:
        for command in install_commands(base_python, venv):
            ending = run_process(command, clean_environment(), feedback)
            if ending.exit_code != 0:
                raise QgsProcessingException(f"Setting up {venv} failed:\n{ending.stderr_tail}")
    except QgsProcessingException:
        if not was_there:
            shutil.rmtree(venv, ignore_errors=True)
        raise
