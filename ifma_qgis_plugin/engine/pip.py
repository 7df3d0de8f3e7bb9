"""Running pip, with its progress."""

from __future__ import annotations

import re
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingFeedback

from ..translation import tr
from .environment import venv_interpreter
from .process import clean_environment, run_process
from .proxy import without_credentials

# From this version on, pip trusts the system's certificates and prints progress for programs.
PIP = "pip>=24.2"
_PROGRESS = re.compile(r"Progress (\d+) of \d+")
_DOWNLOADS_SHARE = 70
# A user's pip may be set to install elsewhere than in the environment that runs it.
_OWN_SETTINGS = {"PIP_USER": "0", "PIP_REQUIRE_VIRTUALENV": "0", "PIP_NO_INPUT": "1"}


class Pip:
    """Its cache and temporary files go to `scratch`, since the system's may be too small for PyTorch."""

    def __init__(self, python: Path, scratch: Path, wheels: str, feedback: QgsProcessingFeedback) -> None:
        self._python, self._feedback = python, feedback
        self._source = ["--no-index", "--find-links", Path(wheels).absolute().as_uri()] if wheels else []
        scratch.mkdir(parents=True, exist_ok=True)
        places = dict.fromkeys(("TMPDIR", "TEMP", "TMP", "PIP_CACHE_DIR"), str(scratch))
        self._variables = (
            clean_environment() | _OWN_SETTINGS | places | {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        )
        self._expected_bytes = self._done_bytes = self._file_bytes = 0.0

    @classmethod
    def in_new_venv(
        cls, base_python: str, venv: Path, scratch: Path, wheels: str, feedback: QgsProcessingFeedback
    ) -> Pip:
        pip = cls(venv_interpreter(venv), scratch, wheels, feedback)
        pip._run([base_python, "-m", "venv", str(venv)])
        pip.run("install", "--no-compile", PIP)
        return pip

    def run(self, action: str, *arguments: str, download_gb: float = 0) -> None:
        self._expected_bytes, self._done_bytes, self._file_bytes = download_gb * 1e9, 0, 0
        progress = ["--progress-bar=raw"] if download_gb else []
        self._run([str(self._python), "-m", "pip", action, *self._source, *progress, *arguments])

    def _run(self, command: list[str]) -> None:
        ending = run_process(command, self._variables, self._feedback, self._read, logs_stderr=True)
        if ending.exit_code == 0:
            return
        remedy = (
            tr("The folder must hold wheels for this system and version of Python.")
            if self._source
            else tr(
                "Check the connection, and the proxy in Settings ▸ Options ▸ Network. If "
                "download.pytorch.org "
                "is out of reach, choose the build 'pypi', or a folder of wheels."
            )
        )
        cause = "\n".join(ending.stderr_tail.splitlines()[-3:])
        raise QgsProcessingException(f"{tr('The installer failed:')}\n{cause}\n{remedy}")

    def _read(self, line: str) -> None:
        progress = _PROGRESS.fullmatch(line)
        if progress is None:
            self._feedback.pushConsoleInfo(without_credentials(line))
            if line.startswith("Installing collected") and self._expected_bytes:
                self._feedback.setProgress(_DOWNLOADS_SHARE)
                self._feedback.setProgressText(tr("Unpacking the packages"))
        elif self._expected_bytes:
            count = int(progress[1])
            self._done_bytes += count - self._file_bytes if count >= self._file_bytes else count
            self._file_bytes = count
            self._feedback.setProgress(_DOWNLOADS_SHARE * min(1, self._done_bytes / self._expected_bytes))
