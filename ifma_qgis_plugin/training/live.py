"""The runs under way in this QGIS, whoever started them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event
from typing import Any

from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsProcessingMultiStepFeedback

from ifma.errors import InputError

from ..news import NEWS
from ..translation import tr
from .metrics import MetricsLog, having

_STOPPING_S = 5
_under_way: set[LiveRun] = set()


class LiveRun:
    """Written by the algorithm's thread, and read by any."""

    def __init__(self, command: str, folder: Path, parameters: dict[str, Any]) -> None:
        self.command, self.folder, self.parameters = command, folder, parameters
        self.stage = self.error = ""
        self.warnings: list[str] = []
        self.stopping, self.ended = Event(), Event()


@contextmanager
def watched(run: LiveRun, feedback: QgsProcessingFeedback) -> Iterator[QgsProcessingFeedback]:
    """Announce `run`, and give the feedback to do it with."""
    _under_way.add(run)
    try:
        NEWS.training_began.emit(run)
        yield _RunFeedback(run, feedback)
    except QgsProcessingException as error:
        if run.stopping.is_set():
            raise QgsProcessingException(
                tr(
                    "Stopped. To carry on, run the same options on {}, or resume in the Training dock."
                ).format(run.folder)
            ) from None
        run.error = str(error)
        raise
    finally:
        _under_way.discard(run)
        run.ended.set()


def run_in(folder: Path | None) -> LiveRun | None:
    return next((run for run in _under_way.copy() if run.folder == folder), None)


def stop_all() -> None:
    for run in _under_way.copy():
        run.stopping.set()
        run.ended.wait(_STOPPING_S)


class _RunFeedback(QgsProcessingMultiStepFeedback):
    """Passes everything on, adds each validation to the log, and keeps `run` up to date."""

    def __init__(self, run: LiveRun, caller: QgsProcessingFeedback) -> None:
        super().__init__(1, caller)
        self._run, self._caller, self._log = run, caller, MetricsLog(run.folder)
        self._told = self._validations()
        self.progressChanged.connect(self._tell_validations)

    def isCanceled(self) -> bool:
        if self._caller.isCanceled():
            self._run.stopping.set()
        return self._run.stopping.is_set()

    def setProgressText(self, text: str) -> None:
        self._tell_validations()
        # What follows a colon is the best figure so far, which the validations' lines already give.
        stage = text.partition(":")[0]
        if stage != self._run.stage:
            self._run.stage = stage
            self._caller.setProgressText(stage)

    def pushWarning(self, warning: str) -> None:
        self._run.warnings.append(warning)
        self._caller.pushWarning(warning)

    def _validations(self) -> list[dict]:
        with suppress(InputError, OSError):  # The engine replaces such a log, or fails on it.
            return having("epe", self._log.read())
        return []

    def _tell_validations(self) -> None:
        for line in self._validations():
            if line not in self._told:
                self._told.append(line)
                self._caller.pushInfo(
                    tr("Step {step:,}: validation EPE {epe:.3f} px, D1 {d1:.2f}%").format(**line)
                )
