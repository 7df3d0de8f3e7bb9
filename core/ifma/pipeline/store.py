"""Finished tiles on disk, so that memory stays bounded and a stopped run can carry on."""

from __future__ import annotations

import hashlib
import json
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
_SUFFIX = ".tile"
_TYPES = {HEIGHT: np.float32, UNCERTAINTY: np.float16, GREY: np.float32, FILLED: np.bool_, WEIGHT: np.float16}
# Per pixel of a pair.
BYTES_PER_PIXEL = 14


def job_key(files: Iterable[Path], settings: object) -> str:
    """Changes with any input file, any setting and the release."""
    stamps = [
        (str(path.resolve()), (own := path.stat()).st_size, own.st_mtime_ns, own.st_ctime_ns)
        for path in files
        if path.exists()
    ]
    return hashlib.sha256(ascii((__version__, FORMAT_VERSION, stamps, settings)).encode()).hexdigest()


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
    """Tiles are named by the caller. Those of a job with another `key` are removed, never used."""

    def __init__(self, folder: Path, key: str) -> None:
        self.folder, self._key, self._record = folder, key, folder / "job.json"
        self._new_folders = [path for path in (folder, *folder.parents) if not path.exists()]

    @contextmanager
    def opened(self) -> Iterator[TileStore]:
        """Kept after a stop or a failure, unless the input was at fault and the folder is this run's."""
        if self.folder.exists() and self._recorded().get("key") != self._key:
            self._remove_files()
            if self.folder.is_file() or any(self.folder.iterdir()):
                raise InputError(
                    f"{self.folder} is needed for this run's tiles. Move it, or choose another output."
                )
        try:
            yield self
        except InputError:
            if self._new_folders:
                self.discard()
            raise

    def discard(self) -> None:
        self._remove_files()
        for folder in self._new_folders or [self.folder]:
            with suppress(OSError):
                folder.rmdir()

    def put(self, name: str, content: bytes) -> None:
        if not self._record.exists():
            self.record({})
        replace_whole(self.folder / f"{name}{_SUFFIX}", content)

    def record(self, figures: dict) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        content = {"format_version": FORMAT_VERSION, "ifma_version": __version__, "key": self._key, **figures}
        replace_whole(self._record, json.dumps(content, indent=2).encode())

    def get(self, name: str, pair: int) -> PlacedPiece | None:
        """None unless the tile is finished."""
        path = self.folder / f"{name}{_SUFFIX}"
        try:
            with np.load(path) as arrays:
                box = Box(*arrays["box"].tolist()) if "box" in arrays else None
                return PlacedPiece(pair, box, Counts(*arrays["counts"].tolist()), lambda: _read_surface(path))
        except (OSError, ValueError, EOFError, KeyError, BadZipFile):
            return None

    def _recorded(self) -> dict:
        try:
            return dict(json.loads(self._record.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def _remove_files(self) -> None:
        for path in (*self.folder.glob(f"*{_SUFFIX}"), *self.folder.glob("job.partial.json")):
            path.unlink()
        if "key" in self._recorded():
            self._record.unlink()


def _read_surface(path: Path) -> Surface:
    try:
        with np.load(path) as arrays:
            surface = Surface.empty(Box(*arrays["box"].tolist()))
            known, surface.hidden[:] = (
                np.unpackbits(arrays["flags"], count=2 * surface.box.area)
                .view(bool)
                .reshape(2, *surface.box.shape)
            )
            for layer in _TYPES:
                surface.layers[layer][known] = arrays[f"layer_{layer}"]
            return surface
    except (OSError, ValueError, EOFError, KeyError, BadZipFile) as error:
        path.unlink(missing_ok=True)
        raise IfmaError(
            f"The finished tile {path} was damaged ({error}). Repeat the command to make it again."
        ) from error
