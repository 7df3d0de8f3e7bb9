"""Satellite stereo images to a surface model.

Commands load on first use, so that QGIS can import `ifma.options` without the engine's dependencies.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

from ifma.errors import IfmaError, InputError
from ifma.options import COMMANDS

__version__ = "0.1.0"
__all__ = ["IfmaError", "InputError"]
__all__ += list(COMMANDS)


def __getattr__(name: str) -> Any:
    if name in COMMANDS:
        return getattr(import_module(f"ifma.jobs.{name}"), name)
    raise AttributeError(f"module 'ifma' has no attribute {name!r}")
