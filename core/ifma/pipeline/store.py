"""Finished tiles on disk, so that memory stays bounded and a stopped run can carry on."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple
from io import BytesIO
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ifma import __version__
from ifma.errors import IfmaError, InputError
from ifma.files import replace_whole
from ifma.geometry.box import Box
from ifma.geometry.gridding import FILLED, GREY, HEIGHT, UNCERTAINTY, WEIGHT, Surface
from ifma.pipeline.surfaces import Counts, Piece, PlacedPiece

FORMAT_VERSION = 1
_STATISTICS = re.compile(rb'<Histograms>.*?</Histograms>|<MDI key="STATISTICS_[^<]*</MDI>', re.DOTALL)
_SUFFIX = ".tile"
_DAMAGED = OSError, ValueError, EOFError, KeyError, BadZipFile
_TYPES = {HEIGHT: np.float32, UNCERTAINTY: np.float16, GREY: np.float32, FILLED: np.bool_, WEIGHT: np.float16}
# Per pixel of a pair.
BYTES_PER_PIXEL = 14


def job_key(files: Iterable[Path], settings: object) -> str:
    """Changes with any input file, any setting and the release."""
    stamps = [stamp for path in files if path.exists() and (stamp := _stamp(path))]
    return hashlib.sha256(ascii((__version__, FORMAT_VERSION, stamps, settings)).encode()).hexdigest()


def _stamp(path: Path) -> object:
    if path.name.endswith(".aux.xml"):
        # QGIS stores statistics here just for having shown a raster.
        return re.findall(rb">\s*([^<\s][^<]*)<", _STATISTICS.sub(b"", path.read_bytes()))
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def encode(piece: Piece) -> bytes:
    """Only the cells that have a height, since a turned tile fills half of its box."""
    arrays, content = {"counts": np.array(piece.counts)}, BytesIO()
    if surface := piece.surface:
        known = np.isfinite(surface.layers[HEIGHT])
        arrays |= {"box": np.array(astuple(surface.box)), "flags": np.packbits([known, surface.hidden])}
        arrays |= {
            f"layer_{layer}": surface.layers[layer][known].astype(kind) for layer, kind in _TYPES.items()
        }
    np.savez(content, **arrays)  # type: ignore[arg-type]
    return content.getvalue()


class TileStore:
    """Tiles are named by the caller. Those of a job with another `key` are never used.

    They are removed only when this job has a tile to keep, so that a mistyped command loses none.
    """

    def __init__(self, folder: Path, key: str) -> None:
        self.folder, self._key, self._record = folder, key, folder / "job.json"
        self._new_folders = [path for path in (folder, *folder.parents) if not path.exists()]
        self._is_current = False

    @contextmanager
    def opened(self) -> Iterator[TileStore]:
        """Kept after a stop or a failure, unless the folder is this run's and its tiles are of no use."""
        self._is_current = self._recorded().get("key") == self._key
        if self.folder.is_file() or (not self._is_current and {*self.folder.glob("*")} - {*self._files()}):
            raise InputError(
                f"{self.folder} is needed for this run's tiles. Move it, or choose another output."
            )
        try:
            yield self
        except InputError as error:
            # One with a cause is a file that could not be read, and perhaps only for now.
            if self._new_folders and not error.__cause__:
                self.discard()
            raise

    def discard(self) -> None:
        self._remove_files()
        for folder in self._new_folders or [self.folder]:
            with suppress(OSError):
                folder.rmdir()

    def put(self, name: str, content: bytes) -> None:
        if not self._is_current:
            self.record({})
        replace_whole(self.folder / f"{name}{_SUFFIX}", content)

    def record(self, figures: dict) -> None:
        if not self._is_current:
            self._remove_files()
        self.folder.mkdir(parents=True, exist_ok=True)
        content = {"format_version": FORMAT_VERSION, "ifma_version": __version__, "key": self._key, **figures}
        replace_whole(self._record, json.dumps(content, indent=2).encode())
        self._is_current = True

    def get(self, name: str, pair: int) -> PlacedPiece | None:
        """None unless the tile is finished."""
        if not self._is_current:
            return None
        path = self.folder / f"{name}{_SUFFIX}"
        try:
            with np.load(path) as arrays:
                box = Box(*arrays["box"].tolist()) if "box" in arrays else None
                return PlacedPiece(pair, box, Counts(*arrays["counts"].tolist()), lambda: _read_surface(path))
        except _DAMAGED:
            return None

    def _recorded(self) -> dict:
        try:
            return dict(json.loads(self._record.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _files(self) -> list[Path]:
        """The record comes last, so that a stop while removing them leaves no tile without it."""
        record = [self._record] if "key" in self._recorded() else []
        return [*self.folder.glob(f"*{_SUFFIX}"), *self.folder.glob("job.partial.json"), *record]

    def _remove_files(self) -> None:
        for path in self._files():
            path.unlink()


def _read_surface(path: Path) -> Surface:
    try:
        with np.load(path) as arrays:
            surface = Surface.empty(Box(*arrays["box"].tolist()))
            flags = np.unpackbits(arrays["flags"], count=2 * surface.box.area).view(bool)
            known, surface.hidden[:] = flags.reshape(2, *surface.box.shape)
            for layer in _TYPES:
                surface.layers[layer][known] = arrays[f"layer_{layer}"]
            return surface
    except _DAMAGED as error:
        path.unlink(missing_ok=True)
        raise IfmaError(
            f"The finished tile {path} was damaged ({error}). Repeat the command to make it again."
        ) from error
