"""ifma:setup"""

from __future__ import annotations

from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingOutputFile,
    QgsProcessingOutputString,
)

from ifma.errors import InputError
from ifma.extras import EXTRAS
from ifma.options import Command, Kind, Option

from ..engine import builds
from ..engine.environment import Environment, Record
from ..engine.installation import download, install, install_only_pyqtgraph
from ..engine.interpreter import chosen_interpreter, managed_environment
from ..engine.plan import Plan, plan_for
from ..feedback import Tee
from ..news import NEWS
from ..translation import tr
from .base import TOOLS_GROUP, IfmaAlgorithm
from .parameters import parameter_name, parameters_for

INSTALL, REPAIR, REMOVE, DOWNLOAD, PYQTGRAPH = "install", "repair", "remove", "download", "pyqtgraph"
ACTION = Option(
    "action",
    Kind.CHOICE,
    "Action",
    "'install' sets up or completes the engine. 'repair' makes it anew, and 'remove' deletes it. 'download' "
    "only fills the folder of wheels. 'pyqtgraph' only fetches what the docks draw with.",
    default=INSTALL,
    suggestions=(INSTALL, REPAIR, REMOVE, DOWNLOAD, PYQTGRAPH),
)
BUILD = Option(
    "build",
    Kind.CHOICE,
    "PyTorch build",
    "'auto' keeps the installed build, or takes 'cuda' when an NVIDIA card suits and 'cpu' otherwise. "
    "'pypi' takes what pip's own index has, which on Linux is a CUDA build.",
    default=builds.AUTO,
    suggestions=builds.CHOICES,
)
EXTRA_NAMES = Option(
    "extras", Kind.TEXT, "Extras", f"Optional packages to add, with commas between: {', '.join(EXTRAS)}."
)
BASE_PYTHON = Option(
    "base_python",
    Kind.FILE,
    "Python interpreter",
    "Python 3.10 to 3.14, to make the environment from. By default, one is looked for.",
    advanced=True,
)
WHEELS = Option(
    "wheels",
    Kind.FOLDER,
    "Folder of wheels",
    "Install from this folder, with no connection. The action 'download' fills it on a like machine.",
    advanced=True,
)


class SetupAlgorithm(IfmaAlgorithm):
    command = Command(
        "setup",
        "Set up the engine",
        "Installs PyTorch and the engine's other dependencies in an environment of their own, compiles the "
        f"engine's loops and tests it. The download is about {builds.CPU_SIZES_GB[0]} GB, or "
        f"{builds.CUDA_SIZES_GB[0]} GB with CUDA. QGIS's Python is not changed.",
        (ACTION, BUILD, EXTRA_NAMES, BASE_PYTHON, WHEELS),
    )
    toolbox_group = TOOLS_GROUP

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for option in self.command.options:
            self.addParameter(*parameters_for(option, self.command))
        # QGIS's own filter, *.*, refuses a program whose name has no dot.
        self.parameterDefinition(parameter_name(BASE_PYTHON)).setFileFilter(f"{tr('All files')} (*)")
        self.addOutput(QgsProcessingOutputString("PYTHON", tr("The engine's interpreter")))
        self.addOutput(QgsProcessingOutputFile("LOG", tr("The full log")))

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        values = {
            option.name: self.parameterAsString(parameters, parameter_name(option), context)
            for option in self.command.options
        }
        environment = managed_environment()
        try:
            self.command.check(**values)
            with environment.locked(), environment.log.open("w", buffering=1, encoding="utf-8") as log:
                try:
                    _act(environment, Tee(feedback, partial(print, file=log)), **values)
                except (QgsProcessingException, OSError) as error:
                    print(error, file=log)
                    raise
        except InputError as error:
            raise QgsProcessingException(str(error)) from None
        except OSError as error:
            advice = tr("{}. End any run of the engine, restart QGIS if need be, and try again.")
            raise QgsProcessingException(advice.format(error)) from None
        finally:
            NEWS.engine_changed.emit()
        is_ready = (environment.record() or Record()).is_finished
        return {"PYTHON": str(environment.python) if is_ready else None, "LOG": str(environment.log)}


def _act(
    environment: Environment,
    feedback: QgsProcessingFeedback,
    action: str,
    build: str,
    extras: str,
    base_python: str,
    wheels: str,
) -> None:
    names = _extras_in(extras)
    if action == DOWNLOAD:
        if not wheels:
            raise QgsProcessingException(tr("Give “Folder of wheels” (WHEELS) to download into."))
        download(Plan(environment, builds.choose_build(build), names, wheels, None), base_python, feedback)
    elif wheels and not Path(wheels).is_dir():
        raise QgsProcessingException(tr("{} is not a folder. Give the folder of wheels.").format(wheels))
    elif action == PYQTGRAPH:
        install_only_pyqtgraph(environment, base_python, wheels, feedback)
    elif action == REMOVE:
        environment.remove()
        feedback.pushInfo(tr("The engine is removed. Your models and runs are kept."))
    else:
        # Another Python needs another environment.
        plan = plan_for(environment, build, names, wheels, afresh=action == REPAIR or bool(base_python))
        install(plan, base_python, feedback)
        if chosen := chosen_interpreter():
            feedback.pushWarning(tr("{1} names {0}. Clear it to use the new engine.").format(*chosen))


def _extras_in(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",") if name.strip()]
    if unknown := [name for name in names if name not in EXTRAS]:
        advice = tr("There is no extra '{}'. Give any of {}.")
        raise QgsProcessingException(advice.format(unknown[0], ", ".join(EXTRAS)))
    return names
