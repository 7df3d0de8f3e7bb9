"""Sets up what a task needs under .dev/, then does the task. Needs only Python 3.10 or newer."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from devtools import ENVIRONMENTS, ROOT
from devtools.commands import announce, run
from devtools.desktop import profile_with_plugin, run_in_desktop
from devtools.package import build_plugin_zip, build_wheel
from devtools.qgis_installation import Qgis, ensure_pyqtgraph, ensure_pytest_qgis, ensure_qgis
from devtools.venvs import ensure_engine, ensure_packaging_tools

TYPED_SOURCE = ["__init__.py", "ifma_qgis_plugin", "core/ifma", "scripts", "benchmarks"]
# A file's tests share costly fixtures, so they stay in one process.
IN_TWO_PROCESSES = ["--numprocesses=2", "--dist=loadfile"]


SUITES = ("engine", "install", "cuda", "plugin")


def check_engine(python: Path) -> None:
    announce("Checking the engine")
    run(python, "-m", "ifma", "doctor")


def engine_and_qgis() -> tuple[Path, Qgis]:
    """The engine compiles its loops while QGIS downloads."""
    python = ensure_engine()
    with ThreadPoolExecutor() as pool:
        qgis = pool.submit(ensure_qgis, python)
        check_engine(python)
        return python, qgis.result()


def run_with_plugin(qgis: Qgis, module: str, *arguments: str | Path) -> None:
    """Run a module of devtools in QGIS's Python, with no window."""
    profile = {"QGIS_CUSTOM_CONFIG_PATH": str(ENVIRONMENTS / "profile")}
    headless = qgis.variables_with(ROOT, ROOT / "scripts", QT_QPA_PLATFORM="offscreen", **profile)
    run(qgis.python, "-m", f"devtools.{module}", *arguments, variables=headless)


def demo(arguments: argparse.Namespace) -> None:
    """Render a scene, make its DSM through the plugin, and open it in QGIS when there is a display."""
    python, qgis = engine_and_qgis()
    folder = ROOT / "demo"
    folder.mkdir(exist_ok=True)
    run_with_plugin(qgis, "demo", folder)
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
    """Run the plugin's tests in QGIS, and the others in the engine's environment."""
    if arguments.k and not arguments.suite:  # pytest fails on a suite in which nothing is selected.
        raise SystemExit(f"-k needs a suite: {', '.join(SUITES)}.")
    suites = [arguments.suite] if arguments.suite else SUITES
    if {"install", "plugin"}.isdisjoint(suites):
        check_engine(python := ensure_engine())
    else:
        python, qgis = engine_and_qgis()
    if "install" in suites:
        ensure_packaging_tools()
    pytest = ["-m", "pytest", "-ra", "--durations=5", *(["-k", arguments.k] if arguments.k else [])]
    spread = [] if arguments.k else IN_TWO_PROCESSES
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # Idle threads would spin on the other's core.
    # In one run, so that neither process waits for the other's slow installation.
    if together := [f"tests/{suite}" for suite in ("install", "engine") if suite in suites]:
        announce(f"Running {' and '.join(together)}")
        run(python, *pytest, *spread, *together)
    if "cuda" in suites:
        announce("Testing the CUDA code")
        # A process of its own, because these tests set a variable that Triton reads on import.
        run(python, *pytest, "--confcutdir=tests/cuda", "tests/cuda")
    if "plugin" in suites:
        folders = (ROOT, ROOT / "scripts", ensure_pytest_qgis(qgis, python), ensure_pyqtgraph(qgis, python))
        announce("Testing the plugin")
        variables = qgis.variables_with(*folders, QT_QPA_PLATFORM="offscreen", OMP_WAIT_POLICY="PASSIVE")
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


def reference(arguments: argparse.Namespace) -> None:
    """Write docs/reference.md from the options, the jobs and the algorithms."""
    run_with_plugin(ensure_qgis(ensure_engine()), "reference")


def pictures(arguments: argparse.Namespace) -> None:
    """Take the manual's screenshots in the QGIS desktop."""
    python, qgis = engine_and_qgis()
    with tempfile.TemporaryDirectory() as folder:
        variables = profile_with_plugin(qgis, python, Path(folder)) | {"XDG_DATA_HOME": folder}
        run_in_desktop(ROOT / "scripts/devtools/pictures.py", Path(folder), {}, variables)


def translate(arguments: argparse.Namespace) -> None:
    """Add the plugin's texts to resources/i18n/LOCALE.ts, and compile what is translated there."""
    run_with_plugin(ensure_qgis(ensure_engine()), "translation", arguments.locale)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(required=True, metavar="TASK")
    tasks = {}
    for task in (demo, test, lint, package, reference, pictures, translate):
        tasks[task] = subparsers.add_parser(task.__name__, help=task.__doc__, description=task.__doc__)
        tasks[task].set_defaults(task=task)
    tasks[demo].add_argument("--no-open", action="store_true", help="do not open QGIS on the result")
    tasks[test].add_argument("suite", nargs="?", choices=SUITES, help="run one suite only")
    tasks[test].add_argument("-k", metavar="EXPRESSION", help="pytest's selection of tests by name")
    tasks[translate].add_argument("locale", help="such as fr or pt_BR")
    arguments = parser.parse_args()
    try:
        arguments.task(arguments)
    except subprocess.CalledProcessError as error:
        raise SystemExit(f"Failed with exit code {error.returncode}: {' '.join(error.cmd)}") from None


if __name__ == "__main__":
    main()
