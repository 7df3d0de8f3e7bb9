"""How a job tells its caller what it is doing, and spreads tiles over cores."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import islice
from typing import TypeVar

import cv2

from ifma.options.commands import MOST_DEFAULT_THREADS

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Listener = Callable[[dict], None]


class Progress:
    def __init__(self, listener: Listener | None, threads: int | None = None) -> None:
        self._listener = listener
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.threads = threads or min(cores or 1, MOST_DEFAULT_THREADS)
        self.warnings: list[str] = []

    def report(self, fraction: float, message: str) -> None:
        if self._listener:
            self._listener({"event": "progress", "fraction": round(fraction, 4), "message": message})

    def warn(self, message: str) -> None:
        """Once for each message."""
        if message in self.warnings:
            return
        self.warnings.append(message)
        if self._listener:
            self._listener({"event": "warning", "message": message})

    def map(
        self, work: Callable[[Item], Outcome], items: Sequence[Item], span: tuple[float, float], message: str
    ) -> Iterator[Outcome]:
        """Outcomes in order, one item to a thread, while progress moves across `span`."""
        self.report(span[0], message)
        with closing(in_threads(work, items, self.threads)) as outcomes:
            for done, outcome in enumerate(outcomes, 1):
                self.report(span[0] + (span[1] - span[0]) * done / len(items), message)
                yield outcome


def in_threads(
    work: Callable[[Item], Outcome], items: Iterable[Item], threads: int, ahead: int = 4
) -> Generator[Outcome, None, None]:
    """Outcomes in order. Only `ahead` a thread are started, so that none pile up before a slow reader."""
    opencv_threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    pool = ThreadPoolExecutor(threads)
    try:
        started = (pool.submit(work, item) for item in items)
        waiting = deque(islice(started, ahead * threads))
        while waiting:
            outcome = waiting.popleft().result()
            waiting.extend(islice(started, 1))
            yield outcome
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)
