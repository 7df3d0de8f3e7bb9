"""Work off the GUI thread, of which only the latest counts."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from qgis.core import QgsMessageLog
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ifma.errors import IfmaError

from ..translation import tr

# A job yields its answers, and None wherever it may be cancelled.
Job = Generator[Any, None, None]


class Worker(QObject):
    """Runs one job at a time. Starting another cancels it, and drops its answers that are on their way."""

    answered = pyqtSignal(object)
    failed = pyqtSignal(str)
    _posted = pyqtSignal(int, object)

    def __init__(self, parent: QObject, on_answer: Callable[[Any], None]) -> None:
        super().__init__(parent)
        self._pool, self._latest = ThreadPoolExecutor(1, "ifma-dock"), 0
        self.is_busy = False
        self._posted.connect(self._deliver)
        self.answered.connect(on_answer)

    def start(self, job: Job) -> None:
        self.cancel()
        self.is_busy = True
        self._pool.submit(self._run, job, self._latest)

    def cancel(self) -> None:
        self._latest += 1
        self.is_busy = False

    def shut_down(self) -> None:
        self.cancel()
        self._pool.shutdown()

    def _run(self, job: Job, number: int) -> None:
        try:
            with closing(job):
                if number != self._latest:
                    return
                for answer in job:
                    if number != self._latest:
                        return
                    if answer is not None:
                        self._posted.emit(number, answer)
        except (IfmaError, OSError) as error:
            self._posted.emit(number, error)
        except Exception as error:
            QgsMessageLog.logMessage(traceback.format_exc(), "IFMA Stereo")
            self._posted.emit(
                number, IfmaError(tr("Failed unexpectedly ({!r}). See the log messages.").format(error))
            )
        self._posted.emit(number, None)

    def _deliver(self, number: int, answer: object) -> None:
        if number != self._latest:
            return
        if answer is None:
            self.is_busy = False
        elif isinstance(answer, Exception):
            self.failed.emit(str(answer))
        else:
            self.answered.emit(answer)
