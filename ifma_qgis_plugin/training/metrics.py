"""A run's metrics.jsonl, read while it grows."""

from __future__ import annotations

import json
from pathlib import Path

from ifma.errors import InputError

from ..translation import tr


class MetricsLog:
    def __init__(self, folder: Path) -> None:
        self._path, self._parsed = folder / "metrics.jsonl", b""
        self._lines: list[dict] = []

    def read(self) -> list[dict]:
        """The whole lines. Only new ones are parsed, unless a resumed run has dropped some."""
        content = self._path.read_bytes() if self._path.is_file() else b""
        content = content[: content.rfind(b"\n") + 1]
        if not content.startswith(self._parsed):
            self._parsed, self._lines = b"", []
        try:
            new = [json.loads(line) for line in content[len(self._parsed) :].splitlines()]
        except ValueError:
            raise InputError(tr("{} is damaged.").format(self._path)) from None
        self._parsed, self._lines = content, self._lines + new
        return self._lines


def having(figure: str, lines: list[dict]) -> list[dict]:
    """Validations have 'epe' and 'd1'; the other lines have 'loss'."""
    return [line for line in lines if figure in line]
