"""Sets up what a task needs under .dev/, then does the task. Needs only Python 3.10 or newer."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
from pathlib import Path

from devtools import ENVIRONMENTS, ROOT
from devtools.commands import announce, run
from devtools.desktop import profile_with_plugin
from devtools.package import build_plugin_zip, build_wheel
from devtools.qgis_installation import ensure_pyqtgraph, ensure_pytest_qgis, ensure_qgis
from devtools.venvs import ensure_engine

TYPED_SOURCE = ["__init__.py", "ifma_qgis_plugin", "core/ifma", "scripts", "benchmarks"]
# A file's tests share costly fixtures, so they stay in one process.
IN_TWO_PROCESSES = ["--numprocesses=2", "--dist=loadfile"]


def checked_engine() -> Path:
    python = ensure_engine()
    announce("Checking the engine")
    run(python, "-m", "ifma", "doctor")
    return python


def demo(arguments: argparse.Namespace) -> None:
    """Render a scene, make its DSM through the plugin, and open it in QGIS when there is a display."""
    python = checked_engine()
    qgis = ensure_qgis(python)
    folder = ROOT / "demo"
    folder.mkdir(exist_ok=True)
    profile = {"QGIS_CUSTOM_CONFIG_PATH": str(ENVIRONMENTS / "profile")}
    headless = qgis.variables_with(ROOT, ROOT / "scripts", QT_QPA_PLATFORM="offscreen", **profile)
    run(qgis.python, "-m", "devtools.demo", folder, variables=headless)
    has_display = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if has_display and not arguments.no_open:
        announce("Opening QGIS. The algorithms are under IFMA Stereo in the Processing toolbox")
        opening: list[str | Path] = [
            "--project",
            folder / "demo.qgz",
            "--code",
            ROOT / "scripts/devtools/open_docks.py",
        ]
        run(qgis.program("qgis"), *opening, variables=profile_with_plugin(qgis, python, ENVIRONMENTS))


def test(arguments: argparse.Namespace) -> None:
    """Run the engine's and the CUDA tests in the engine's environment, and the plugin's in QGIS."""
    if arguments.k and not arguments.suite:  # pytest fails on a suite in which nothing is selected.
        raise SystemExit("-k needs a suite: engine, cuda or plugin.")
    python = checked_engine()
    pytest = ["-m", "pytest", "-ra", *(["-k", arguments.k] if arguments.k else [])]
    spread = [] if arguments.k else IN_TWO_PROCESSES
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Idle threads would spin on the other's core.
    if arguments.suite in (None, "engine"):
        announce("Testing the engine")
        run(python, *pytest, *spread, "tests/engine")
    if arguments.suite in (None, "cuda"):
        announce("Testing the CUDA code")
        # A process of its own, because these tests set a variable that Triton reads on import.
        run(python, *pytest, "--confcutdir=tests/cuda", "tests/cuda")
    if arguments.suite in (None, "plugin"):
        qgis = ensure_qgis(python)
        folders = (ROOT, ROOT / "scripts", ensure_pytest_qgis(qgis, python), ensure_pyqtgraph(qgis, python))
        announce("Testing the plugin")
        variables = qgis.variables_with(*folders, QT_QPA_PLATFORM="offscreen")
        # QGIS lacks the packages that the engine's conftest imports.
        run(qgis.python, *pytest, *spread, "--confcutdir=tests/plugin", "tests/plugin", variables=variables)


def lint(arguments: argparse.Namespace) -> None:
    """Check style, formatting and types."""
    python = ensure_engine()
    run(python, "-m", "ruff", "check")
    run(python, "-m", "ruff", "format", "--check")
    run(python, "-m", "mypy", *TYPED_SOURCE)


def package(arguments: argparse.Namespace) -> None:
    """Write the plugin zip and the engine's wheel to dist/."""
    folder = ROOT / "dist"
    announce(f"Wrote {build_plugin_zip(folder)}")
    build_wheel(folder)
    announce(f"Wrote the wheel to {folder}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(required=True, metavar="TASK")
    tasks = {}
    for task in (demo, test, lint, package):
        tasks[task] = subparsers.add_parser(task.__name__, help=task.__doc__, description=task.__doc__)
        tasks[task].set_defaults(task=task)
    tasks[demo].add_argument("--no-open", action="store_true", help="do not open QGIS on the result")
    tasks[test].add_argument(
        "suite", nargs="?", choices=["engine", "cuda", "plugin"], help="run one suite only"
    )
    tasks[test].add_argument("-k", metavar="EXPRESSION", help="pytest's selection of tests by name")
    arguments = parser.parse_args()
    try:
        arguments.task(arguments)
    except subprocess.CalledProcessError as error:
        raise SystemExit(f"Failed with exit code {error.returncode}: {' '.join(error.cmd)}") from None


if __name__ == "__main__":
    main()
