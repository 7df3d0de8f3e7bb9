"""What the engine needs, as pyproject.toml lists it."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable

from .. import PLUGIN_FOLDER


def requirements_of(name: str) -> list[str]:
    """`name` is 'dependencies' or an extra."""
    # Older QGIS has no TOML reader, and these arrays are also Python's lists.
    text = (PLUGIN_FOLDER / "pyproject.toml").read_text(encoding="utf-8")
    (array,) = re.findall(rf"^{name} = (\[.*?\])$", text, re.DOTALL | re.MULTILINE)
    return ast.literal_eval(array)


def requirements_with(extras: Iterable[str]) -> list[str]:
    return [requirement for name in ("dependencies", *extras) for requirement in requirements_of(name)]
