"""A child process that is isolated from QGIS's libraries and stops when the user cancels."""

from __future__ import annotations

import os
import shlex
import subprocess  # nosec B404
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO

from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingFeedback

from ..translation import tr
from .proxy import proxy_variables, without_credentials

# These point at QGIS's own Python, GDAL, PROJ and Qt, and would break the child's.
QGIS_VARIABLE_PREFIXES = ("PYTHON", "PROJ_", "GDAL_", "GEOTIFF_", "QT_", "__PYVENV_LAUNCHER__")
SYSTEM_PREFIXES = (Path("/"), Path("/usr"), Path("/usr/local"))
CANCEL_POLL_S = 0.1
CLEAN_EXIT_WAIT_S = 1.0
STDERR_LINES_KEPT = 20
ANSWER_WAIT_S = 30
_NO_WINDOW = getattr(subprocess, "CREATE_NO_WINDOW", 0)


@dataclass(frozen=True)
class Ending:
    exit_code: int
    stderr_tail: str


def clean_environment() -> dict[str, str]:
    """A copy of the environment without what QGIS added. Proxy, certificate and CUDA settings stay."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(QGIS_VARIABLE_PREFIXES)
    }
    qgis_root = Path(os.environ.get("OSGEO4W_ROOT") or QgsApplication.prefixPath())
    if qgis_root.is_absolute() and qgis_root not in SYSTEM_PREFIXES:
        folders = [folder for folder in os.get_exec_path() if not Path(folder).is_relative_to(qgis_root)]
        environment["PATH"] = os.pathsep.join(folders)
    # On Windows, names that differ only in case are one variable.
    environment |= {name.upper() if os.name == "nt" else name: own for name, own in proxy_variables().items()}
    # The safe path keeps files in QGIS's working folder from shadowing the child's modules.
    return {**environment, "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1", "PYTHONSAFEPATH": "1"}


def printable(command: list[str]) -> str:
    return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)


def answer_of(command: list[str]) -> str | None:
    """What a quick program prints. None when it is absent, fails or hangs."""
    try:
        return subprocess.run(  # nosec B603
            command,
            env=clean_environment(),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=ANSWER_WAIT_S,
            check=True,
            creationflags=_NO_WINDOW,
        ).stdout
    except (OSError, subprocess.SubprocessError):
        return None


def run_process(
    command: list[str],
    environment: dict[str, str],
    feedback: QgsProcessingFeedback,
    on_line: Callable[[str], None] | None = None,
    logs_stderr: bool = False,
) -> Ending:
    """Give each line of stdout to `on_line`, or to the log, on the caller's thread.

    Raises QgsProcessingException when the program cannot start or the user cancels.
    """
    feedback.pushCommandInfo(without_credentials(printable(command)))
    process = _start(command, environment)
    lines: SimpleQueue[tuple[IO[str], str | None]] = SimpleQueue()
    stderr_tail: deque[str] = deque(maxlen=STDERR_LINES_KEPT)
    open_streams = {process.stdout, process.stderr}
    for stream in open_streams:
        Thread(target=_drain, args=(stream, lines), daemon=True).start()
    try:
        while open_streams or process.poll() is None:
            if feedback.isCanceled():
                raise QgsProcessingException(tr("Cancelled."))
            try:
                stream, line = lines.get(timeout=CANCEL_POLL_S)
            except Empty:
                continue
            if line is None:
                open_streams.remove(stream)
            elif stream is process.stderr:
                stderr_tail.append(without_credentials(line))
                if logs_stderr:
                    feedback.pushConsoleInfo(stderr_tail[-1])
            elif on_line is None:
                feedback.pushConsoleInfo(without_credentials(line))
            else:
                on_line(line)
    finally:
        _stop(process)
    return Ending(process.returncode, "\n".join(stderr_tail))


def _start(command: list[str], environment: dict[str, str]) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(  # nosec B603
            command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            creationflags=_NO_WINDOW,
        )
    except OSError as error:
        raise QgsProcessingException(
            tr("{} cannot be started: {}.").format(command[0], error.strerror)
        ) from None


def _drain(stream: IO[str], lines: SimpleQueue[tuple[IO[str], str | None]]) -> None:
    with stream:
        for line in stream:
            lines.put((stream, line.rstrip("\n")))
    lines.put((stream, None))


def _stop(process: subprocess.Popen[str]) -> None:
    """The engine removes its temporary files and exits when its stdin closes."""
    try:
        if process.stdin is not None:
            process.stdin.close()
        process.wait(CLEAN_EXIT_WAIT_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
