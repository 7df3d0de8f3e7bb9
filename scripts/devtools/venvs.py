"""Virtual environments under .dev/, installed once and again when their requirements change."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from devtools import ENVIRONMENTS, ROOT
from devtools.commands import announce, run

TORCH = "torch==2.13.0"  # The release that the shipped weights are tested with.
DEVELOPMENT_TOOLS = ["mypy", "onnx", "py-rattler", "pytest", "pytest-xdist", "ruff"]


def ensure_venv(name: str, *installs: list[str], depends_on: str = "") -> Path:
    """Return the interpreter of .dev/NAME, after one `pip install` for each list of arguments."""
    folder = ENVIRONMENTS / name
    python = folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    stamp = folder / "installed.txt"
    wanted = f"{installs}\n{depends_on}"
    if python.exists() and stamp.exists() and stamp.read_text(encoding="utf-8") == wanted:
        return python
    announce(f"Setting up {folder}")
    if not (python.exists() and stamp.exists()):
        run(sys.executable, "-m", "venv", "--clear", folder)
    for arguments in installs:
        run(python, "-m", "pip", "install", "--quiet", "--no-compile", *arguments)
    stamp.write_text(wanted, encoding="utf-8")
    return python


def ensure_packaging_tools() -> Path:
    """Return the folder of the programs that QGIS's plugin repository and plugin authors use."""
    return ensure_venv("packaging", ["bandit", "detect-secrets", "pb_tool"]).parent


def ensure_engine() -> Path:
    """Return the interpreter that has the engine's dependencies and the development tools."""
    return ensure_venv(
        "engine",
        [TORCH],
        ["--editable", f"{ROOT}[all]", *DEVELOPMENT_TOOLS],
        depends_on=(ROOT / "pyproject.toml").read_text(encoding="utf-8"),
    )
