"""An algorithm that a dialog runs in the background."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis.core import QgsProcessingFeedback
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..docks.launching import start_algorithm
from ..feedback import Tee


class Job(QObject):
    """Its signals arrive on the main thread."""

    logged = pyqtSignal(str)
    staged = pyqtSignal(str)
    progressed = pyqtSignal(float)
    # The results, or None after a failure, whose message is then in `error`.
    ended = pyqtSignal(object)

    def __init__(self) -> None:
        super().__init__()
        self.error = ""
        self._feedback: QgsProcessingFeedback | None = None

    @property
    def is_running(self) -> bool:
        return self._feedback is not None

    def start(self, algorithm: str, parameters: dict[str, Any]) -> None:
        self.error = ""
        self._feedback = _Feedback(self.logged.emit, self.staged.emit, self._keep_error)
        self._feedback.progressChanged.connect(self.progressed)
        start_algorithm(algorithm, parameters, self._feedback).executed.connect(self._on_end)

    def cancel(self) -> None:
        if self._feedback is not None:
            self._feedback.cancel()

    def _keep_error(self, error: str) -> None:
        self.error = self.error or error

    def _on_end(self, succeeded: bool, results: dict[str, Any]) -> None:
        self._feedback = None
        self.ended.emit(results if succeeded else None)


class _Feedback(Tee):
    def __init__(self, *handlers: Callable[[str], None]) -> None:
        on_line, self._on_stage, self._on_error = handlers
        super().__init__(QgsProcessingFeedback(False), on_line)

    def setProgressText(self, text: str) -> None:
        self._on_stage(text)
        super().setProgressText(text)

    def reportError(self, error: str, fatalError: bool = False) -> None:
        self._on_error(error)
