"""The engine process that answers the Match inspector."""

from __future__ import annotations

import json

from qgis.core import QgsMessageLog, QgsProcessingException
from qgis.PyQt.QtCore import QObject, QProcess, QProcessEnvironment, pyqtSignal

from ..engine.interpreter import find_interpreter
from ..engine.runner import engine_environment
from ..translation import tr

_CLEAN_EXIT_MS = 500
_STDERR_KEPT = 4000


class InspectorEngine(QObject):
    """Starts when first asked, and again after it has died. Only the latest request is answered."""

    answered = pyqtSignal(dict)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.process = QProcess(self)
        self._latest: dict | None = None
        self._sent: dict | None = None
        self._count, self._may_retry, self._stderr = 0, False, b""
        self.process.readyReadStandardOutput.connect(self._read)
        self.process.readyReadStandardError.connect(self._keep_stderr)
        self.process.finished.connect(self._on_end)
        self.process.errorOccurred.connect(self._on_error)

    def ask(self, request: dict) -> None:
        self._count += 1
        self._latest, self._may_retry = {**request, "id": self._count}, True
        self._send()

    def forget(self) -> None:
        self._latest = None

    def shut_down(self) -> None:
        self.forget()
        if self.process.state() != QProcess.ProcessState.NotRunning:
            self.process.closeWriteChannel()
            if not self.process.waitForFinished(_CLEAN_EXIT_MS):
                self.process.kill()
                self.process.waitForFinished()

    def _send(self) -> None:
        """One request at a time, so that quick clicks do not queue up."""
        if self._latest is None or self._sent is not None:
            return
        self._sent = self._latest
        if self.process.state() == QProcess.ProcessState.NotRunning:
            self._start()
        if self._sent is not None:
            self.process.write(json.dumps(self._sent).encode() + b"\n")

    def _start(self) -> None:
        try:
            python = find_interpreter()
        except QgsProcessingException as error:
            self._fail(str(error))
            return
        environment = QProcessEnvironment()
        for name, value in engine_environment(python).items():
            environment.insert(name, value)
        self._stderr = b""
        self.process.setProcessEnvironment(environment)
        self.process.start(str(python), ["-m", "ifma.cli.inspector"])

    def _read(self) -> None:
        while self.process.canReadLine():
            line = bytes(self.process.readLine())
            try:
                answer = json.loads(line)
                number = answer["id"]
            except (ValueError, TypeError, KeyError):  # A library printed this line.
                QgsMessageLog.logMessage(line.decode(errors="replace"), "IFMA Stereo")
                continue
            self._sent = None
            if self._latest is not None and number == self._latest["id"]:
                self._latest = None
                self.answered.emit(answer)
            self._send()

    def _keep_stderr(self) -> None:
        self._stderr = (self._stderr + bytes(self.process.readAllStandardError()))[-_STDERR_KEPT:]

    def _on_end(self) -> None:
        self._sent = None
        if self._latest is None:
            return
        if self._may_retry:
            self._may_retry = False
            self._send()
            return
        said = self._stderr.decode(errors="replace").strip()
        QgsMessageLog.logMessage(said, "IFMA Stereo")
        cause = said.rpartition("\n")[2] or tr("it gave no reason")
        self._fail(
            tr("The engine stopped: {}. Run “Check the installation” in the Processing toolbox.").format(
                cause
            )
        )

    def _on_error(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self._fail(
                tr("{} cannot be started: {}.").format(self.process.program(), self.process.errorString())
            )

    def _fail(self, message: str) -> None:
        self._latest = self._sent = None
        self.answered.emit({"event": "error", "message": message})
