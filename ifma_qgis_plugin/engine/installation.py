"""The steps of a set-up. The caller holds the environment's lock."""

from __future__ import annotations

import shutil
from dataclasses import replace
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsProcessingMultiStepFeedback

from ifma.options import COMMANDS

from ..translation import tr
from .base_python import find_base_python
from .environment import Environment, Record, delete
from .pip import PIP, Pip
from .plan import Plan
from .plotting import PACKAGES_BY_QGIS, kind_of_qgis, private_folder
from .runner import run_engine

# A source package would need a compiler, and Python compiles what it uses by itself.
_QUICKLY = ("--prefer-binary", "--no-compile")


def install(plan: Plan, given_python: str, feedback: QgsProcessingFeedback) -> None:
    """The record says 'unfinished' from before the first change until the self-test has passed."""
    environment, download_gb = plan.environment, plan.sizes_gb()[0]
    steps = QgsProcessingMultiStepFeedback(2, feedback)
    feedback.pushInfo(plan.describe())
    if plan.kept:
        feedback.setProgressText(tr("Fetching the packages"))
        pip = Pip(environment.python, environment.downloads, plan.wheels, steps)
        # So that a lost connection leaves a working engine as it is.
        _install_pyqtgraph(pip, environment)
        pip.run("install", "--dry-run", *_QUICKLY, *plan.pip_arguments(), download_gb=download_gb)
        environment.write(plan.record(is_finished=False))
    else:
        feedback.setProgressText(tr("Making the environment"))
        base_python = find_base_python(given_python)
        environment.write(plan.record(is_finished=False))
        delete(environment.venv, environment.compiled)
        _check_space(plan)
        pip = Pip.in_new_venv(base_python, environment.venv, environment.downloads, plan.wheels, steps)
        feedback.setProgressText(tr("Fetching the packages"))
        _install_pyqtgraph(pip, environment)
    pip.run("install", *_QUICKLY, *plan.pip_arguments(), download_gb=download_gb)
    steps.setCurrentStep(1)
    devices = run_engine(environment.python, COMMANDS["doctor"], [], steps)["devices"]
    if plan.build.needs_card and not any(device.startswith("cuda") for device in devices):
        raise QgsProcessingException(
            tr("PyTorch's CUDA build finds no card. Update NVIDIA's driver, or choose the build 'cpu'.")
        )
    delete(environment.downloads)
    environment.write(plan.record(is_finished=True))


def install_only_pyqtgraph(
    environment: Environment, given_python: str, wheels: str, feedback: QgsProcessingFeedback
) -> None:
    pip = _passing_pip(environment, given_python, wheels, feedback)
    _install_pyqtgraph(pip, environment)
    delete(environment.downloads)


def download(plan: Plan, given_python: str, feedback: QgsProcessingFeedback) -> None:
    """Fill the plan's folder of wheels, for a like machine that has no connection."""
    online, download_gb = replace(plan, wheels=""), plan.sizes_gb()[0]
    feedback.pushInfo(tr("Downloads about {:.1f} GB into {}.").format(download_gb, plan.wheels))
    pip = _passing_pip(plan.environment, given_python, "", feedback)
    into = ("download", "--dest", plan.wheels, "--only-binary=:all:")
    pip.run(*into, PIP, *online.pip_arguments(), download_gb=download_gb)
    for packages in PACKAGES_BY_QGIS.values():
        pip.run(*into, "--no-deps", *packages)
    delete(plan.environment.downloads)


def _passing_pip(
    environment: Environment, given_python: str, wheels: str, feedback: QgsProcessingFeedback
) -> Pip:
    """In an environment that goes with the downloads."""
    base_python, scratch = find_base_python(given_python), environment.downloads
    environment.write(environment.record() or Record())
    delete(scratch / "venv")
    return Pip.in_new_venv(base_python, scratch / "venv", scratch, wheels, feedback)


def _install_pyqtgraph(pip: Pip, environment: Environment) -> None:
    if private_folder().is_dir():
        return
    draft = environment.downloads / "pyqtgraph"
    delete(draft)
    pip.run("install", *_QUICKLY, "--no-deps", "--target", str(draft), *PACKAGES_BY_QGIS[kind_of_qgis()])
    environment.for_qgis.mkdir(exist_ok=True)
    draft.rename(private_folder())


def _check_space(plan: Plan) -> None:
    folder: Path = plan.environment.folder
    needed_gb, free_gb = sum(plan.sizes_gb()), shutil.disk_usage(folder).free / 1e9
    if free_gb < needed_gb and not plan.wheels:  # A folder's build, and so its size, is not known.
        advice = tr("The set-up needs about {:.1f} GB, and the disk of {} has {:.1f} GB free. Free some.")
        raise QgsProcessingException(advice.format(needed_gb, folder, free_gb))
