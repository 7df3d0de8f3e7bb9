"""Tiles of one size that wait for a GPU at the same time are matched together."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Generic, TypeVar

Tile = TypeVar("Tile")
Outcome = TypeVar("Outcome")


class Batcher(Generic[Tile, Outcome]):
    """Threads call this with one tile each. Whoever gets the device runs those that are like its own."""

    def __init__(self, run: Callable[[list[Tile]], list[Outcome]]) -> None:
        self._run, self._device, self._queue = run, threading.Lock(), threading.Lock()
        self._waiting: list[tuple[Hashable, Tile, Future[Outcome]]] = []

    def __call__(self, tile: Tile, kind: Hashable, most: int) -> Outcome:
        own: Future[Outcome] = Future()
        with self._queue:
            self._waiting.append((kind, tile, own))
        with self._device:
            if not own.done():
                self._run_with(own, kind, most)
        return own.result()

    def _run_with(self, own: Future[Outcome], kind: Hashable, most: int) -> None:
        with self._queue:
            alike = sorted(
                (entry for entry in self._waiting if entry[0] == kind), key=lambda entry: entry[2] is not own
            )
            batch = {future: tile for _, tile, future in alike[: max(most, 1)]}
            self._waiting = [entry for entry in self._waiting if entry[2] not in batch]
        try:
            for future, outcome in zip(batch, self._run(list(batch.values())), strict=True):
                future.set_result(outcome)
        except BaseException as error:
            for future in batch:
                future.set_exception(error)
