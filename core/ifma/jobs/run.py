"""What every job does around its work."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ifma import __version__
from ifma.io.outputs import write_json
from ifma.io.reports import REPORT_FORMAT_VERSION
from ifma.matching.matcher import Matcher, load_matcher
from ifma.progress import Listener, Progress

PathLike = str | os.PathLike


class Run(Progress):
    def __init__(self, command: str, listener: Listener | None, threads: int | None = None) -> None:
        super().__init__(listener, threads)
        self._command, self._started = command, time.perf_counter()

    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def result(
        self, outputs: dict[str, Path], figures: dict, summary: list[str], report: Path | None = None
    ) -> dict:
        """The job's result, also written to `report` when there is one."""
        result = {
            "outputs": {name: str(path) for name, path in outputs.items()},
            **figures,
            "seconds": round(self.seconds(), 2),
            "warnings": self.warnings,
            "summary": summary,
        }
        if report:
            about = {
                "format_version": REPORT_FORMAT_VERSION,
                "ifma_version": __version__,
                "command": self._command,
            }
            write_json(report, about | result)
        return result


def load_in_background(model: PathLike, device: str, foundation: PathLike | None) -> Callable[[], Matcher]:
    """Importing torch takes a second or two, in which the tie points can be found."""
    pool = ThreadPoolExecutor(1)
    loading = pool.submit(
        load_matcher, os.fspath(model), device, os.fspath(foundation) if foundation else None
    )
    pool.shutdown(wait=False)
    return loading.result


def matcher_figures(name: str, device: str, notices: Iterable[str], progress: Progress) -> tuple[dict, str]:
    """What matched and where, as figures and a sentence. Passes on the matcher's notices."""
    for notice in notices:
        progress.warn(notice)
    return {"model": name, "device": device}, f"Matched with '{name}' on {device}."
