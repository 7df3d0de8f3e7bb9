"""Sharing a run's minutes between its steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from ifma.progress import Item, Outcome, Progress, in_threads


@dataclass(frozen=True)
class Budget:
    """`clock` gives the seconds that the run has had, in earlier processes too. No `minutes`, no limit."""

    minutes: float | None
    clock: Callable[[], float]
    progress: Progress

    def allows(self, share: float) -> bool:
        return self.minutes is None or self.clock() < share * 60 * self.minutes

    def until(self, share: float, items: Iterable[Item], least: int = 1) -> Iterator[Item]:
        """The first `least` items, and more until this share of the time has gone."""
        for index, item in enumerate(items):
            if index >= least and not self.allows(share):
                return
            yield item

    def map(
        self, work: Callable[[Item], Outcome], items: Sequence[Item], share: float, least: int, message: str
    ) -> Iterator[Outcome]:
        """Outcomes in order, for those items that `until` allows."""
        allowed = self.until(share, items, least)
        with closing(in_threads(work, allowed, self.progress.threads, ahead=1)) as outcomes:
            for done, outcome in enumerate(outcomes, 1):
                self.report(share * done / len(items), message)
                yield outcome

    def report(self, fraction: float, message: str) -> None:
        """Progress is the time spent when that is limited, and else `fraction`."""
        self.progress.report(
            min(self.clock() / (60 * self.minutes), 1) if self.minutes else fraction, message
        )
