"""The report to attach to a bug report. It holds no password, and not the user's home folder."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import numpy as np
from osgeo import gdal
from qgis.core import Qgis, QgsProcessingException
from qgis.PyQt.QtCore import QT_VERSION_STR

from ifma import __version__

from . import PLUGIN_FOLDER
from .engine.builds import describe_card
from .engine.interpreter import find_interpreter, managed_environment
from .engine.process import clean_environment
from .engine.proxy import without_credentials
from .settings import Settings

_LOG_LINES, _LOG_LINE_CHARACTERS = 15, 200


def diagnostics(from_engine: Iterable[str] = ()) -> str:
    """In English, for whoever reads the bug report."""
    variables, pyqtgraph = clean_environment(), sys.modules.get("pyqtgraph")
    lines = [
        f"IFMA Stereo {__version__} in {PLUGIN_FOLDER}",
        f"QGIS {Qgis.version()}, Qt {QT_VERSION_STR}, Python {platform.python_version()}, "
        f"GDAL {gdal.__version__}, NumPy {np.__version__}",
        f"pyqtgraph: {f'{pyqtgraph.__version__} in {pyqtgraph.__path__[0]}' if pyqtgraph else 'not loaded'}",
        f"System: {platform.platform()}, {os.cpu_count()} cores. {describe_card()}",
        f"Proxy: {variables.get('https_proxy') or variables.get('HTTPS_PROXY') or 'none given'}",
        f"Settings: {', '.join(f'{name}={value!s}' for name, value in asdict(Settings.load()).items())}",
        *_about_engine(),
        *from_engine,
        *_end_of_log(),
    ]
    report = without_credentials("\n".join(lines))
    home = Path.home()
    # The log has it as an address, and quoted for a shell, too.
    for spelling in (home.as_uri(), str(home), str(home).replace("'", "'\"'\"'")):
        report = report.replace(f"{spelling}/", "~/").replace(f"{spelling}\\", "~\\")
    return report


def _about_engine() -> list[str]:
    try:
        python, managed = find_interpreter(), managed_environment()
        record = managed.record() if python == managed.python else None
    except QgsProcessingException as error:
        return [f"Engine: {error}"]
    return [f"Engine: {python}", *([f"Set up with the build '{record.build}'"] if record else [])]


def _end_of_log() -> list[str]:
    log = managed_environment().log
    with suppress(OSError):
        lines = log.read_text(encoding="utf-8", errors="replace").splitlines()[-_LOG_LINES:]
        return ["", f"The end of {log}:", *(line[:_LOG_LINE_CHARACTERS] for line in lines)]
    return []
