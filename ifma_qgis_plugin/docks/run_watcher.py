"""Keeps up with one run's folder."""

from __future__ import annotations

from pathlib import Path

from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..training.state import RunReader, RunState
from .background import Job, Worker

_POLL_MS = 500


class RunWatcher(QObject):
    """`state` is None until the folder has been read. `problem` says why it cannot be."""

    looked = pyqtSignal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._worker = Worker(self, self._adopt)
        self._worker.failed.connect(lambda problem: self._adopt(RunState(), problem))
        self._timer = QTimer(self, interval=_POLL_MS, timeout=self._look)
        self.turn_to(None)

    def watch(self, is_wanted: bool) -> None:
        if is_wanted:
            self._timer.start()
            self._look()
        else:
            self._timer.stop()
            self._worker.cancel()

    def turn_to(self, folder: Path | None) -> None:
        self.folder, self._reader, self.problem = folder, RunReader(folder) if folder else None, ""
        self.state = None if folder else RunState()
        self._worker.cancel()
        self.watch(self._timer.isActive())

    def _look(self) -> None:
        def read(reader: RunReader | None) -> Job:
            yield reader.read() if reader else RunState()

        if not self._worker.is_busy:
            self._worker.start(read(self._reader))

    def _adopt(self, state: RunState, problem: str = "") -> None:
        self.state, self.problem = state, problem
        self.looked.emit()
