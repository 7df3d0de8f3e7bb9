"""Finding a Python that can make a virtual environment.

Never sys.executable: on Windows and macOS that is QGIS itself.
"""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from qgis.core import QgsProcessingException

from ..translation import tr
from .process import answer_of, clean_environment

_MINOR_VERSIONS = range(14, 9, -1)  # Those that PyTorch is built for.
# It also tries an environment, since the Python inside QGIS on Windows and macOS may make ones that fail.
_PROBE = f"""
import ensurepip, os, subprocess, sys, tempfile, venv
assert sys.version_info[1] in {_MINOR_VERSIONS} and sys.maxsize > 2**32
with tempfile.TemporaryDirectory() as folder:
    venv.create(folder, symlinks=os.name != 'nt')
    python = os.path.join(folder, 'Scripts' if os.name == 'nt' else 'bin', 'python')
    subprocess.run([python, '-c', 'import ctypes, sqlite3, ssl'], check=True)
print('suits')
"""


def find_base_python(given: str) -> str:
    """The given interpreter, or else the first on the machine that suits."""
    search_path = clean_environment().get("PATH")
    found = (shutil.which(str(candidate), path=search_path) for candidate in _candidates())
    tried = [given] if given else list(dict.fromkeys(filter(_may_be_tried, filter(None, found))))
    for python in tried:
        if answer_of([python, "-c", _PROBE]) == "suits\n":
            return python
    advice = tr(
        "Found no 64-bit Python 3.10 to 3.14 that can make an environment (tried: {}). On Debian and Ubuntu, "
        "install the package python3-venv; on Windows and macOS, install Python from python.org. "
        "Then try again, or give it as “Python interpreter”."
    )
    raise QgsProcessingException(advice.format(", ".join(tried) or tr("none")))


def _candidates() -> Iterator[str | Path]:
    """QGIS's own comes last, because an upgrade of QGIS would take it away from the environment."""
    if os.name == "nt":
        for variable, folder in (("LOCALAPPDATA", "Programs/Python"), ("PROGRAMFILES", "")):
            root = Path(os.environ.get(variable, ""), folder)
            yield from (root / f"Python3{minor}" / "python.exe" for minor in _MINOR_VERSIONS)
        yield from ("python", Path(sys.base_prefix, "python.exe"))
        return
    names = ["python3", *(f"python3.{minor}" for minor in _MINOR_VERSIONS)]
    yield from names
    if sys.platform == "darwin":  # The Finder starts programs with a bare PATH.
        yield from (
            Path(folder, name) for folder in ("/usr/local/bin", "/opt/homebrew/bin") for name in names
        )
        yield from (Path(sys.executable).parent / name for name in ("python", "bin/python3"))
    yield Path(sys.base_prefix, "bin/python3")


def _may_be_tried(python: str) -> bool:
    """Apple's stub opens an installer.

    The Microsoft Store's Python hides what it writes from other programs.
    """
    return not (sys.platform == "darwin" and python == "/usr/bin/python3") and "WindowsApps" not in python
