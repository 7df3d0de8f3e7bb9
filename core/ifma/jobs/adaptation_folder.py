"""The folder of an `adapt` run: whether it holds this run, and how much of its time has gone."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from ifma.adaptation.contact_sheet import contact_sheet, write_table
from ifma.adaptation.curation import Scored
from ifma.adaptation.lessons import LessonStore
from ifma.errors import InputError
from ifma.files import replace_whole
from ifma.io.outputs import check_outputs
from ifma.jobs.curation_inputs import curation_files
from ifma.jobs.run import Run
from ifma.jobs.training_runs import as_recorded, check_same_request
from ifma.options import COMMANDS, Kind
from ifma.training.run_folder import RunFolder

# A run may carry on with others of these.
_INCIDENTAL = ("output", "device", "threads", "overwrite", "on_event", "most_uploads")
_PACKAGE = Path(__file__).parents[1]
_CHOICES = {option.name for option in COMMANDS["adapt"].options if option.kind is Kind.CHOICE}
_NOT_IN_LESSONS = ("steps", "preset", "subset", "loss", "batch_size", "crop_height", "crop_width", "rate")


class AdaptationFolder(RunFolder):
    """`request` is what makes a run the same run."""

    def __init__(self, options: dict, run: Run) -> None:
        super().__init__(Path(options["output"]).absolute())
        self.store, self.curation = LessonStore(self.path / "lessons"), curation_files(self.path)
        self.request: dict = {
            name: value if name in _CHOICES else _recorded(value)
            for name, value in options.items()
            if name not in _INCIDENTAL
        }
        self._run, self._overwrite, self._earlier_s, self._data = run, options["overwrite"], 0.0, ""

    def seconds(self) -> float:
        return self._earlier_s + self._run.seconds()

    def earlier_curation(self, inputs: list[Path]) -> list[Scored] | None:
        """None if the run is to begin. Raises InputError if it can neither begin nor carry on."""
        # The shipped models move with every upgrade.
        given = [path for path in inputs if path.exists() and not path.is_relative_to(_PACKAGE)]
        stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in given]
        self._data = hashlib.sha256(ascii(stamps).encode()).hexdigest()[:24]
        if self._overwrite or not (earlier := self.store.recall("run")):
            lessons = self.store.folder
            if lessons.exists() and any(lessons.iterdir()) and not (lessons / "curation.json").exists():
                raise InputError(f"{lessons} is not from an earlier run. Move it, or choose another folder.")
            check_outputs([*self.curation.values(), *self.files.values()], inputs, self._overwrite)
            return None
        check_same_request(self, earlier["request"], self._lessons_request)
        if earlier["data"] != self._data:
            raise InputError(
                f"The files that {self.path} was begun with have changed. Choose another folder, or start "
                "afresh with --overwrite."
            )
        self._earlier_s = earlier["seconds"]
        return [Scored.from_record(record) for record in self.store.recall("curation")]

    def begin(self, pairs: list[Scored]) -> None:
        """Only now, with something to teach from, is an earlier run discarded."""
        self.store.clear()
        for path in self.files.values():
            path.unlink(missing_ok=True)
        self.store.note("curation", [pair.record() for pair in pairs])
        write_table(self.curation["table"], pairs)
        replace_whole(self.curation["contact_sheet"], contact_sheet(pairs))
        self.mark_time()

    def mark_time(self) -> None:
        self.store.note(
            "run", {"request": self._lessons_request, "data": self._data, "seconds": self.seconds()}
        )

    @property
    def _lessons_request(self) -> dict:
        return {name: value for name, value in self.request.items() if name not in _NOT_IN_LESSONS}


def _recorded(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_recorded(part) for part in value]
    return as_recorded(value) if isinstance(value, str | os.PathLike) else value
