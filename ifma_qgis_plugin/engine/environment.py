"""The folder that the set-up makes, and the record of how far it got."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from qgis.core import QgsProcessingException
from qgis.PyQt.QtCore import QLockFile

from ..translation import tr

RECORD_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Record:
    is_finished: bool = False
    build: str = ""
    extras: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)


def venv_interpreter(venv: Path) -> Path:
    return venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


class Environment:
    """The record is written before any part, so parts without a record are somebody else's."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._record = folder, folder / "ifma-engine.json"
        self.venv, self.compiled = folder / "venv", folder / "compiled"
        self.downloads, self.for_qgis = folder / "downloads", folder / "for-qgis"
        self._parts = (self.venv, self.compiled, self.downloads, self.for_qgis)
        self.python, self.log = venv_interpreter(self.venv), folder.with_name("setup.log")

    def record(self) -> Record | None:
        try:
            stored = json.loads(self._record.read_bytes())
            if stored.pop("format_version") > RECORD_FORMAT_VERSION:
                advice = tr("A newer IFMA Stereo made {}. Upgrade the plugin, or delete that folder.")
                raise QgsProcessingException(advice.format(self.folder))
            return Record(**stored)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, TypeError, KeyError, AttributeError):
            return Record()  # Damaged, so nothing vouches for the rest.

    def write(self, record: Record) -> None:
        self._refuse_foreign_parts()
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self._record.with_suffix(".part")
        stored = {"format_version": RECORD_FORMAT_VERSION, **asdict(record)}
        draft.write_text(json.dumps(stored, indent=1), encoding="utf-8")
        draft.replace(self._record)

    def remove(self) -> None:
        """Only the set-up's own parts go. The folder stays if anything else is in it."""
        self.write(Record())
        delete(*self._parts)
        self._record.unlink()
        with suppress(OSError):
            self.folder.rmdir()

    @contextmanager
    def replacing_venv(self, meanwhile: Record) -> Iterator[None]:
        """Clear the way for a new one. If that fails, one that was finished comes back."""
        earlier, aside = self.record(), self.downloads / "earlier"
        self.write(meanwhile)
        delete(aside)
        if earlier is None or not earlier.is_finished or not self.venv.exists():
            delete(self.venv)
            yield
            return
        try:
            self.downloads.mkdir(exist_ok=True)
            self.venv.rename(aside)
            yield
        except Exception:
            if aside.exists():
                delete(self.venv)
                aside.rename(self.venv)
            self.write(earlier)
            raise

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        lock = QLockFile(str(self.folder.with_name("setup.lock")))
        lock.setStaleLockTime(0)  # A set-up takes long, so only its process's death frees the lock.
        if not lock.tryLock(0):
            if lock.error() == QLockFile.LockError.LockFailedError:
                raise QgsProcessingException(tr("Another set-up is working on {}.").format(self.folder))
            raise QgsProcessingException(tr("{} cannot be written.").format(self.folder.parent))
        try:
            yield
        finally:
            lock.unlock()

    def _refuse_foreign_parts(self) -> None:
        foreign = [part for part in self._parts if os.path.lexists(part)] if self.record() is None else []
        if foreign:
            advice = tr("The set-up did not make {}, and will not touch it. Move it away, and try again.")
            raise QgsProcessingException(advice.format(foreign[0]))


def delete(*folders: Path) -> None:
    """A link goes, and what it leads to stays."""
    for folder in folders:
        if folder.is_symlink():
            folder.unlink()
        elif folder.exists():
            shutil.rmtree(folder)
