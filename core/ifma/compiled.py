"""The one way in which this package compiles loops, and where it keeps them."""

from __future__ import annotations

import hashlib
import os
import re
import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, config
from platformdirs import user_cache_path

_PACKAGES = Path(__file__).parents[1]
_OWN_IMPORT = re.compile(r"^from (ifma[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_choosing = threading.Lock()


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use and cache on disk. The result releases the GIL, so tiles run in threads."""
    with _choosing:
        usual = config.CACHE_LOCATOR_CLASSES  # type: ignore[attr-defined]
        config.CACHE_LOCATOR_CLASSES = f"{__name__}.{ContentLocator.__name__}"  # type: ignore[attr-defined]
        try:
            return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
        finally:
            config.CACHE_LOCATOR_CLASSES = usual  # type: ignore[attr-defined]


def cache_folder() -> Path:
    """Not the plugin's own folder, which may be read-only and which upgrades replace."""
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("ifma-stereo") / "numba")


class ContentLocator(caching.InTreeCacheLocator):
    """Files a loop under its source and all that this imports.

    Numba goes by the path, so each copy of the package would compile anew, and by the one file, so a loop
    would keep an old version of what it calls.
    """

    def get_source_stamp(self) -> str:
        return _digest(Path(self._py_file))

    def get_cache_path(self) -> str:
        return str(cache_folder() / f"{Path(self._py_file).stem}-{self.get_source_stamp()}")


@cache
def _digest(path: Path) -> str:
    source = path.read_text(encoding="utf-8")
    digest = hashlib.sha256(source.encode())
    for module, names in _OWN_IMPORT.findall(source):
        place = _PACKAGES.joinpath(*module.split("."))
        for imported in (place, *(place / name for name in re.findall(r"\w+", names))):
            if imported.with_suffix(".py").is_file():
                digest.update(_digest(imported.with_suffix(".py")).encode())
    return digest.hexdigest()[:16]
