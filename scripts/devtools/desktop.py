"""Runs a script, written with `driving`, in the real QGIS desktop."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from devtools import ROOT
from devtools.package import build_plugin_zip
from devtools.qgis_installation import Qgis, ensure_pyqtgraph
from devtools.qgis_profile import install_in_profile

TASK_VARIABLE, RECORD_FILE = "IFMA_DESKTOP_TASK", "record.json"
SCREEN_PX = (1720, 1080)
_LIMIT_S = 400


def profile_with_plugin(qgis: Qgis, engine_python: Path, folder: Path) -> dict[str, str]:
    """Variables for a QGIS that has pyqtgraph, and the built plugin in a profile under `folder`."""
    profile = install_in_profile(build_plugin_zip(folder), folder / "profile")
    return qgis.variables_with(ensure_pyqtgraph(qgis, engine_python), **profile)


def run_in_desktop(script: Path, folder: Path, task: dict, variables: dict[str, str], **process: Any) -> dict:
    """Return what the script recorded. Raise RuntimeError when it or QGIS fails.

    `process` goes to subprocess.run.
    """
    variables = {
        **variables,
        TASK_VARIABLE: json.dumps({**task, "folder": str(folder)}),
        "PYTHONPATH": os.pathsep.join([variables["PYTHONPATH"], str(ROOT / "scripts")]),
        "QT_QPA_PLATFORM": "offscreen",
    }
    command = [shutil.which("qgis", path=variables["PATH"]) or "qgis", "--nologo", "--noversioncheck"]
    command += ["--code", str(script)]
    if shutil.which("xvfb-run"):
        variables["QT_QPA_PLATFORM"] = "xcb"
        screen = "-screen 0 {}x{}x24".format(*SCREEN_PX)
        command = ["xvfb-run", "-a", "-s", screen, "timeout", str(_LIMIT_S), *command]
    ending = subprocess.run(command, env=variables, capture_output=True, timeout=_LIMIT_S + 20, **process)
    if ending.returncode:
        raise RuntimeError(
            f"QGIS ended with {ending.returncode}: {os.fsdecode(ending.stdout + ending.stderr)}"
        )
    record = json.loads((folder / RECORD_FILE).read_text(encoding="utf-8"))
    if record["errors"]:
        raise RuntimeError("\n".join([*record["errors"], record.get("log", "")]))
    return record
