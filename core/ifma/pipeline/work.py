"""Matching every tile of every pair, here or on a cluster, so that none is lost or done twice."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ifma.errors import IfmaError, InputError
from ifma.geometry.map_grid import MapGrid
from ifma.io.areas import Area
from ifma.matching.matcher import Matcher
from ifma.pipeline.store import TileStore, encode
from ifma.pipeline.surfaces import Gridder, PlacedPiece
from ifma.pipeline.survey import Survey
from ifma.pipeline.tiles import Tile, plan_tiles, process_tile
from ifma.progress import Progress, in_threads


@dataclass(frozen=True)
class TileTask:
    """All that matching one tile needs, but the matcher. It can be pickled."""

    pair: int
    survey: Survey
    tile: Tile
    gridder: Gridder
    is_masked: bool

    @cached_property
    def name(self) -> str:
        """The same for the same pixels under the same cameras."""
        placing = np.vstack(
            [self.tile.outline, *(camera.pixel_offset for camera in self.survey.pair.cameras)]
        )
        return f"{self.pair}_{hashlib.sha256((placing.round(2) + 0).tobytes()).hexdigest()[:16]}"

    @property
    def place(self) -> list[float]:
        ground = self.survey.pair.cameras[0].localise(
            self.tile.outline.mean(0), sum(self.survey.terrain_m) / 2
        )
        return ground[:2].round(5).tolist()

    def run(self, matcher: Callable[[], Matcher]) -> bytes | Exception:
        if self.is_masked:
            return encode(self.tile.left_out())
        try:
            return encode(process_tile(self.survey, self.tile, matcher, self.gridder))
        except Exception as error:
            return error


class Runner(Protocol):
    """Where tiles are matched. `model` is the matcher's name or file there."""

    model: str

    def run(self, tasks: Sequence[TileTask]) -> Iterator[tuple[TileTask, bytes | Exception]]:
        """Each task with its outcome, in any order."""

    def used(self) -> tuple[str, Sequence[str]]:
        """The devices that matched, and the matcher's notices."""


@dataclass
class LocalRunner:
    model: str
    matcher: Callable[[], Matcher]
    threads: int

    def run(self, tasks: Sequence[TileTask]) -> Iterator[tuple[TileTask, bytes | Exception]]:
        return in_threads(lambda task: (task, task.run(self.matcher)), tasks, self.threads)

    def used(self) -> tuple[str, Sequence[str]]:
        return self.matcher().device, self.matcher().notices


def plan_tasks(surveys: Sequence[Survey], grid: MapGrid, fill: bool, masks: Sequence[Area]) -> list[TileTask]:
    def is_masked(survey: Survey, tile: Tile) -> bool:
        return any(mask.holds(survey.pair.ground_under(tile.outline)) for mask in masks)

    return [
        TileTask(index, survey, tile, Gridder(survey.pair.cameras, grid, fill), is_masked(survey, tile))
        for index, survey in enumerate(surveys)
        for tile in plan_tiles(survey)
    ]


def run_tasks(
    tasks: list[TileTask], runner: Runner, store: TileStore, progress: Progress
) -> tuple[list[PlacedPiece], dict]:
    """The pieces in the tasks' order, and how many tiles ended which way. The first failure ends the run."""
    pieces = {task.name: store.get(task.name, task.pair) for task in tasks}
    remaining = [task for task in tasks if pieces[task.name] is None]
    reused = len(tasks) - len(remaining)
    progress.report(0.1 + 0.8 * reused / len(tasks), "Matching")
    with closing(runner.run(remaining)) as outcomes:  # type: ignore[type-var]
        for done, (task, outcome) in enumerate(outcomes, reused + 1):
            kept = (
                f"The {done - 1} finished tiles of {len(tasks)} are kept in {store.folder}, and the same "
                "command carries on."
            )
            if isinstance(outcome, InputError):  # A network drive that drops out looks like a damaged file.
                raise InputError(f"{outcome} {kept}" if done > 1 else str(outcome)) from outcome
            if isinstance(outcome, Exception):
                cause = str(outcome) if isinstance(outcome, IfmaError) else repr(outcome)
                store.record(
                    {"tiles": _tally(pieces, reused, 1), "failure": {"place": task.place, "cause": cause}}
                )
                raise IfmaError(
                    f"The tile of {task.survey.pair.names} at {task.place} failed: {cause}. {kept}"
                ) from outcome
            store.put(task.name, outcome)
            pieces[task.name] = store.get(task.name, task.pair)
            progress.report(0.1 + 0.8 * done / len(tasks), "Matching")
    if lost := sum(piece is None for piece in pieces.values()):
        raise IfmaError(f"{lost} tiles could not be read back from {store.folder}. Repeat the command.")
    return list(filter(None, pieces.values())), _tally(pieces, reused, 0)


def _tally(pieces: dict[str, PlacedPiece | None], reused: int, failed: int) -> dict:
    ends = [piece.counts.outcome for piece in pieces.values() if piece]
    counts = {name: ends.count(name) for name in ("matched", "no_texture", "outside_overlap")}
    return {"total": len(pieces), **counts, "failed": failed, "reused": reused}
