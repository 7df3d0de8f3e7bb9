"""What a run's folder holds at one moment."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ifma.errors import InputError
from ifma.io.reports import read_report

from ..translation import tr
from .metrics import MetricsLog, having

CHECKPOINT = "checkpoint.safetensors"
_LENGTH_BYTES, _LONGEST_HEADER = 8, 100_000_000
_PACE_LINES = 200


@dataclass(frozen=True)
class RunState:
    """`notes` are the checkpoint's, `samples` is a PNG, and only a finished run has a `report`."""

    lines: list[dict] = field(default_factory=list)
    notes: dict = field(default_factory=dict)
    samples: bytes = b""
    report: dict = field(default_factory=dict)

    @property
    def validations(self) -> list[dict]:
        return having("epe", self.lines)

    @property
    def best(self) -> dict | None:
        return min(self.validations, key=lambda line: line["epe"], default=None)

    @property
    def command(self) -> str:
        return self.notes.get("command", "train")

    @property
    def parameters(self) -> dict[str, Any]:
        """Those of its algorithm that carry on with this run."""
        options = {**self.notes["request"], **self.notes.get("sources", {})}
        if bounds := options.get("aoi"):
            options["aoi"] = "{0},{2},{1},{3} [EPSG:4326]".format(*bounds)
        return {name.upper(): value for name, value in options.items() if name != "processes"}

    @property
    def progress(self) -> float:
        if self.report or not (self.notes and self.lines):
            return float(bool(self.report))
        steps, minutes, last = *self._budget, self.lines[-1]
        by_time = last["seconds"] / (60 * minutes) if minutes else 0
        return min(max(last["step"] / steps if steps else 0, by_time), 1)

    @property
    def seconds_left(self) -> float | None:
        """At the recent pace, or to the end of the time budget if that comes first."""
        if self.report or not (self.notes and self.lines):
            return None
        (steps, minutes), last, earlier = self._budget, self.lines[-1], self.lines[-_PACE_LINES:][0]
        ends = [60 * minutes - last["seconds"]] if minutes else []
        if steps and last["step"] > earlier["step"]:
            step_s = (last["seconds"] - earlier["seconds"]) / (last["step"] - earlier["step"])
            ends.append((steps - last["step"]) * step_s)
        return max(min(ends), 0) if ends else None

    @property
    def _budget(self) -> tuple[int | None, float | None]:
        return self.notes["recipe"]["steps"], self.notes["recipe"]["minutes"]


class RunReader:
    def __init__(self, folder: Path) -> None:
        self._folder, self._log = folder, MetricsLog(folder)
        self._latest: dict[Path, tuple[int, Any]] = {}

    def read(self) -> RunState:
        """Raises InputError for a damaged file."""
        report = self._if_changed("report.json", read_report) or {}
        return RunState(
            self._log.read(),
            self._if_changed(CHECKPOINT, _notes_of) or {},
            self._if_changed("samples.png", Path.read_bytes) or b"",
            report if report.get("command") in ("train", "adapt") else {},
        )

    def _if_changed(self, name: str, read: Callable[[Path], Any]) -> Any:
        """On Windows, the engine cannot replace a file while it is being read."""
        path = self._folder / name
        try:
            stamp = path.stat().st_mtime_ns
            if path not in self._latest or self._latest[path][0] != stamp:
                self._latest[path] = stamp, read(path)
        except FileNotFoundError:
            return None
        return self._latest[path][1]


def _notes_of(checkpoint: Path) -> dict:
    """QGIS's Python has no safetensors, whose files begin with a length and that much JSON."""
    with checkpoint.open("rb") as file:
        length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
        header = file.read(length) if length <= _LONGEST_HEADER else b""
    try:
        notes = json.loads(json.loads(header)["__metadata__"]["ifma_stereo"])["notes"]
    except (ValueError, KeyError, TypeError):
        notes = {}
    if not {"request", "recipe"} <= set(notes):
        raise InputError(tr("{} is not a checkpoint of IFMA Stereo.").format(checkpoint))
    return notes
