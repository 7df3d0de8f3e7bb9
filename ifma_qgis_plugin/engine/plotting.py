"""The private copy of pyqtgraph, for a QGIS that has none that works."""

from __future__ import annotations

import sys
from importlib import import_module, invalidate_caches
from pathlib import Path
from types import ModuleType

import numpy as np
from qgis.PyQt.QtCore import QT_VERSION_STR

from .interpreter import managed_environment

# Without NumPy: QGIS's GDAL is built for QGIS's own.
PACKAGES_BY_QGIS = {
    "qt6": ["pyqtgraph==0.14.0", "colorama"],
    "qt5": ["pyqtgraph==0.13.7"],
    "qt5-old-numpy": ["pyqtgraph==0.13.3"],
}


def kind_of_qgis() -> str:
    if not QT_VERSION_STR.startswith("5"):
        return "qt6"
    return "qt5" if np.lib.NumpyVersion(np.__version__) >= "1.22.0" else "qt5-old-numpy"


def private_folder() -> Path:
    """One for each kind of QGIS, since several may share the engine."""
    return managed_environment().for_qgis / kind_of_qgis()


def import_pyqtgraph() -> ModuleType:
    """QGIS's own comes first, because other plugins may count on it."""
    invalidate_caches()
    try:
        return import_module("pyqtgraph")
    except Exception:  # One that is too old for NumPy fails in other ways than ImportError.
        if not private_folder().is_dir():
            raise
    for name in [name for name in sys.modules if name.partition(".")[0] == "pyqtgraph"]:
        del sys.modules[name]
    sys.path.insert(0, str(private_folder()))
    try:
        return import_module("pyqtgraph")
    finally:
        sys.path.remove(str(private_folder()))
