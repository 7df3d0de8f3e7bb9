"""What `adapt` has prepared to train on, kept in its folder so that a stopped run carries on."""

from __future__ import annotations

import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ifma.adaptation.candidates import Candidate, Window
from ifma.adaptation.labelling import Labelled
from ifma.adaptation.patches import SEASONS
from ifma.errors import InputError
from ifma.files import replace_whole
from ifma.io.derived import image_of
from ifma.io.images import Image

FORMAT_VERSION = 1
REAL = "real"


@dataclass(frozen=True)
class Lesson:
    candidate: Candidate
    teaches: bool
    is_fused: bool


class LessonStore:
    """Every file appears whole, and a record only after the arrays that it stands for."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def recall(self, name: str) -> Any:
        """None if there is no such record."""
        path = self.folder / f"{name}.json"
        if not path.exists():
            return None
        try:
            record = json.loads(path.read_bytes())
            if record["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer IFMA Stereo. Upgrade to use it.")
            return record["content"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{path} is damaged ({error}). Start afresh with --overwrite.") from error

    def note(self, name: str, content: object) -> None:
        self._write(
            f"{name}.json", json.dumps({"format_version": FORMAT_VERSION, "content": content}).encode()
        )

    def clear(self) -> None:
        """If stopped, it leaves a folder that is still known as ours, and that no run carries on with."""
        for path in [self.folder / "run.json", *self.folder.glob("*")]:
            if path.name != "curation.json":
                path.unlink(missing_ok=True)

    def put_site(self, site: int, pairs: list[Labelled]) -> None:
        for pair in pairs:
            self._put(f"{pair.candidate.key}_labels", pair.disparity)
            self._put(f"{pair.candidate.key}_difficulty", pair.difficulty)
        self.note(f"site_{site}", [[own.candidate.record(), own.teaches, own.is_fused] for own in pairs])

    def site(self, site: int) -> list[Lesson] | None:
        records = self.recall(f"site_{site}")
        return records and [Lesson(Candidate.from_record(pair), *flags) for pair, *flags in records]

    def surface_path(self, site: int) -> Path:
        return self.folder / f"site_{site}_dsm.tif"

    def labels(self, candidate: Candidate) -> np.ndarray:
        return self._get(f"{candidate.key}_labels")

    def difficulty(self, candidate: Candidate) -> np.ndarray:
        return self._get(f"{candidate.key}_difficulty")

    def put_look(self, window: Window, look: str, pixels: np.ndarray) -> None:
        """In half precision, which is enough once the values are scaled."""
        largest = np.fmax.reduce(np.abs(pixels), None)
        self._put(
            f"{window.name}_{look}", (pixels / (largest / 100 if largest > 0 else 1)).astype(np.float16)
        )

    def looks(self, window: Window) -> list[str]:
        """The real image, and those of its variants that passed."""
        outcomes = self.recall(f"{window.name}_seasons") or {}
        return [REAL, *(season for season in SEASONS if season in outcomes and not outcomes[season][0])]

    def look(self, window: Window, look: str) -> Image:
        return image_of(window.source.path, self._get(f"{window.name}_{look}"))

    def put_cover(self, window: Window, cover: np.ndarray) -> None:
        self._put(f"{window.name}_cover", cover)

    def has_cover(self, window: Window) -> bool:
        return (self.folder / f"{window.name}_cover.npy").exists()

    def cover(self, window: Window) -> np.ndarray:
        return self._get(f"{window.name}_cover")

    def _put(self, name: str, array: np.ndarray) -> None:
        np.save(content := io.BytesIO(), array)
        self._write(f"{name}.npy", content.getvalue())

    def _get(self, name: str) -> np.ndarray:
        path = self.folder / f"{name}.npy"
        try:
            return np.lib.format.open_memmap(path, "r")
        except (OSError, ValueError) as error:
            raise InputError(
                f"{path} is missing or damaged ({error}). Start afresh with --overwrite."
            ) from error

    def _write(self, name: str, content: bytes) -> None:
        self.folder.mkdir(exist_ok=True)
        replace_whole(self.folder / name, content)
