"""The files of a training run."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ifma.errors import InputError
from ifma.files import replace_whole


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.files = {
            "model": path / "model.safetensors",
            "checkpoint": path / "checkpoint.safetensors",
            "metrics": path / "metrics.jsonl",
            "samples": path / "samples.png",
            "report": path / "report.json",
        }

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """One run at a time. A folder that was made here and stayed empty is removed again."""
        was_there, lock = self.path.exists(), FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout as error:
            raise InputError(
                f"Another run is training in {self.path}. Stop it, or choose another folder."
            ) from error
        except OSError as error:
            raise InputError(
                f"{self.path} cannot be written ({error}). Choose a folder that you can write to."
            ) from error
        try:
            yield
        finally:
            lock.release()
            with suppress(OSError):
                (self.path / ".lock").unlink(missing_ok=True)
                if not was_there:
                    self.path.rmdir()

    def log(self, line: dict) -> None:
        with self.files["metrics"].open("a", encoding="utf-8") as log:
            print(json.dumps(line), file=log)

    def forget_after(self, step: int) -> None:
        """Drop the log's lines for steps that will be taken again, and any that a kill cut short."""
        if self.files["metrics"].exists():
            whole = self.files["metrics"].read_bytes().split(b"\n")[:-1]
            self.replace(
                "metrics", b"".join(line + b"\n" for line in whole if json.loads(line)["step"] <= step)
            )

    def replace(self, name: str, content: bytes) -> None:
        replace_whole(self.files[name], content)
