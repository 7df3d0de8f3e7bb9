"""Tables for spreadsheets."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

_STARTS_A_FORMULA = ("=", "+", "-", "@")


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """None and NaN are empty cells. The byte-order mark tells Excel that the text is UTF-8."""
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([_as_text(cell) for cell in row] for row in (header, *rows))


def _as_text(cell: object) -> object:
    if cell != cell:
        return None
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_STARTS_A_FORMULA) else cell
