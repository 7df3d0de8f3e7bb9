"""Options that take one path or several."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ifma.jobs.run import PathLike

Paths = Sequence[PathLike] | PathLike | None


def as_list(paths: Paths) -> list[PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())
