"""A job's events, as JSON lines for programs or as a progress bar and summary for people."""

from __future__ import annotations

import json
import sys


def print_json(event: dict) -> None:
    print(json.dumps(event), flush=True)


class TextPrinter:
    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        self._bar = Progress(
            *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        )
        self._task = self._bar.add_task("", total=1)
        self._bar.start()

    def __call__(self, event: dict) -> None:
        kind = event["event"]
        if kind == "progress":
            self._bar.update(self._task, completed=event["fraction"], description=event["message"])
            return
        if kind != "warning" and not self._bar.disable:
            self._bar.stop()
        if kind == "result":
            print(*event["summary"], *(f"Wrote {path}" for path in event["outputs"].values()), sep="\n")
        else:
            print(f"{kind}: {event['message']}", file=sys.stderr)
