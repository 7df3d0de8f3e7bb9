"""The one way in which this package compiles loops."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numba
from platformdirs import user_cache_path

# The plugin's own folder may be read-only, and upgrades replace it.
numba.config.CACHE_DIR = os.environ.get("NUMBA_CACHE_DIR") or str(user_cache_path("ifma-stereo") / "numba")  # type: ignore[attr-defined]


def compiled(function: Callable[..., Any]) -> Any:
    """Compile on first use and cache on disk. The result releases the GIL, so tiles run in threads."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)
