"""A QGIS to run the plugin in: the machine's own when it is usable, else conda-forge's."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from devtools import ENVIRONMENTS, ROOT
from devtools.commands import announce, run

PREFIX = ENVIRONMENTS / "qgis"
ACTIVATION_SCRIPT = "activate.bat" if os.name == "nt" else "activate.sh"
PRINT_VARIABLES = "import json, os; print(json.dumps(dict(os.environ)))"


@dataclass(frozen=True)
class Qgis:
    """QGIS's interpreter, and the environment variables that it and QGIS's programs need."""

    python: Path
    variables: dict[str, str]

    def program(self, name: str) -> str:
        path = shutil.which(name, path=self.variables["PATH"])
        if path is None:
            raise FileNotFoundError(f"The QGIS of {self.python} has no program named {name}.")
        return path

    def is_at_least(self, version: int) -> bool:
        """False too when the interpreter cannot import PyQGIS or GDAL."""
        probe = f"import osgeo.gdal_array, qgis.core; exit(qgis.core.Qgis.QGIS_VERSION_INT < {version})"
        ending = subprocess.run([self.python, "-c", probe], env=self.variables, capture_output=True)
        return ending.returncode == 0

    def variables_with(self, *import_folders: Path, **variables: str) -> dict[str, str]:
        python_path = [*map(str, import_folders), *self.variables.get("PYTHONPATH", "").split(os.pathsep)]
        return {**self.variables, "PYTHONPATH": os.pathsep.join(filter(None, python_path)), **variables}


def ensure_qgis(engine_python: Path) -> Qgis:
    """Return a QGIS whose plugin will run `engine_python`."""
    qgis = None if (PREFIX / ACTIVATION_SCRIPT).exists() else _installed()
    qgis = qgis or from_conda_forge(engine_python, PREFIX)
    announce(f"Using the QGIS of {qgis.python}")
    return Qgis(qgis.python, {**qgis.variables, "IFMA_PYTHON": str(engine_python)})


def ensure_pytest_qgis(qgis: Qgis, engine_python: Path) -> Path:
    """Return a folder with pytest-qgis to import from, so that an installed QGIS is left as it is."""
    packages = ["pytest-qgis"] if qgis.is_at_least(33400) else ["pytest-qgis==2.1.0", "pytest<9"]
    return _ensure_folder("pytest-qgis", [*packages, "pytest-xdist"], qgis, engine_python)


def ensure_pyqtgraph(qgis: Qgis, engine_python: Path) -> Path:
    """Likewise for pyqtgraph. It comes without NumPy, because QGIS's GDAL is built for QGIS's own."""
    version = "0.13.7" if qgis.is_at_least(33400) else "0.13.1"
    return _ensure_folder("pyqtgraph", ["--no-deps", f"pyqtgraph=={version}"], qgis, engine_python)


def _ensure_folder(name: str, packages: list[str], qgis: Qgis, engine_python: Path) -> Path:
    folder = ENVIRONMENTS / name
    stamp = folder / "installed.txt"
    wanted = f"{qgis.python}\n{packages}"
    if not (stamp.exists() and stamp.read_text(encoding="utf-8") == wanted):
        announce(f"Setting up {folder}")
        pip = [str(engine_python), "-m", "pip", "--python", str(qgis.python)]
        shutil.rmtree(folder, ignore_errors=True)
        run(*pip, "install", "--quiet", "--no-compile", "--target", folder, *packages)
        stamp.write_text(wanted, encoding="utf-8")
    return folder


def _installed() -> Qgis | None:
    desktop = shutil.which("qgis")
    command_line = shutil.which("qgis_process")
    if desktop is None or command_line is None:
        return None
    python = Path(desktop).with_name("python3")
    qgis = Qgis(python, dict(os.environ))
    # Debian 12 ships a qgis_process that refuses every command.
    headless = qgis.variables_with(QT_QPA_PLATFORM="offscreen")
    answers = subprocess.run([command_line, "--version"], env=headless, capture_output=True).returncode == 0
    if answers and python.exists() and qgis.is_at_least(32200):
        # The package `processing` lies with QGIS's own plugins, which only its programs put on the path.
        plugins = python.parents[1] / "share/qgis/python/plugins"
        return Qgis(python, qgis.variables_with(plugins))
    announce(f"{desktop} is older than 3.22, or lacks a working qgis_process or PyQGIS")
    return None


def from_conda_forge(engine_python: Path, prefix: Path) -> Qgis:
    script = prefix / ACTIVATION_SCRIPT
    if not script.exists():
        announce(f"Setting up QGIS from conda-forge in {prefix}")
        run(engine_python, ROOT / "scripts/devtools/download_qgis.py", prefix, script)
    if os.name == "nt":
        python = prefix / "python.exe"
        activated = ["cmd", "/c", "call", str(script), "&&"]
    else:
        python = prefix / "bin/python"
        activated = ["bash", "-c", 'source "$0" && exec "$@"', str(script)]
    printed = subprocess.check_output([*activated, str(python), "-c", PRINT_VARIABLES], text=True)
    return Qgis(python, json.loads(printed.splitlines()[-1]))
