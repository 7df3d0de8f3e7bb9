"""The steps of a set-up. The caller holds the environment's lock."""

from __future__ import annotations

import shutil
from dataclasses import replace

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
    environment, steps = plan.environment, QgsProcessingMultiStepFeedback(2, feedback)
    feedback.pushInfo(plan.describe())
    if plan.kept:
        pip = Pip(environment.python, environment.downloads, plan.wheels, steps)
        # So that a lost connection leaves a working engine as it is.
        _fetch(pip, plan, steps, "--dry-run")
        environment.write(plan.record(is_finished=False))
        _fetch(pip, plan, steps)
        _test(plan, steps)
    else:
        feedback.setProgressText(tr("Making the environment"))
        base_python = find_base_python(given_python)
        _check_space(plan)
        with environment.replacing_venv(plan.record(is_finished=False)):
            delete(environment.compiled)
            pip = Pip.in_new_venv(base_python, environment.venv, environment.downloads, plan.wheels, steps)
            _fetch(pip, plan, steps)
            _test(plan, steps)
    environment.write(plan.record(is_finished=True))
    delete(environment.downloads)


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


def _fetch(pip: Pip, plan: Plan, feedback: QgsProcessingFeedback, *options: str) -> None:
    feedback.setProgressText(tr("Fetching the packages"))
    if not (plan.kept and private_folder().is_dir()):
        _install_pyqtgraph(pip, plan.environment)
    pip.run("install", *options, *_QUICKLY, *plan.pip_arguments(), download_gb=plan.sizes_gb()[0])


def _test(plan: Plan, steps: QgsProcessingMultiStepFeedback) -> None:
    steps.setCurrentStep(1)
    devices = run_engine(plan.environment.python, COMMANDS["doctor"], [], steps)["devices"]
    if plan.build.needs_card and not any(device.startswith("cuda") for device in devices):
        raise QgsProcessingException(
            tr("PyTorch's CUDA build finds no card. Update NVIDIA's driver, or choose the build 'cpu'.")
        )


def _passing_pip(
    environment: Environment, given_python: str, wheels: str, feedback: QgsProcessingFeedback
) -> Pip:
    """In an environment that goes with the downloads."""
    base_python, scratch = find_base_python(given_python), environment.downloads
    environment.write(environment.record() or Record())
    delete(scratch / "venv")
    return Pip.in_new_venv(base_python, scratch / "venv", scratch, wheels, feedback)


def _install_pyqtgraph(pip: Pip, environment: Environment) -> None:
    draft = environment.downloads / "pyqtgraph"
    delete(draft)
    pip.run("install", *_QUICKLY, "--no-deps", "--target", str(draft), *PACKAGES_BY_QGIS[kind_of_qgis()])
    environment.for_qgis.mkdir(exist_ok=True)
    delete(private_folder())
    draft.rename(private_folder())


def _check_space(plan: Plan) -> None:
    folder = plan.environment.folder if plan.environment.folder.exists() else plan.environment.folder.parent
    needed_gb, free_gb = sum(plan.sizes_gb()), shutil.disk_usage(folder).free / 1e9
    if free_gb < needed_gb and not plan.wheels:  # A folder's build, and so its size, is not known.
        advice = tr("The set-up needs about {:.1f} GB, and the disk of {} has {:.1f} GB free. Free some.")
        raise QgsProcessingException(advice.format(needed_gb, folder, free_gb))
