"""Outputs that appear whole or not at all."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ifma.errors import InputError

_staging_folders: set[Path] = set()


def discard_unfinished() -> None:
    """For a process that is about to end without unwinding."""
    for folder in list(_staging_folders):
        shutil.rmtree(folder, ignore_errors=True)


def raster_and_companions(output: str | os.PathLike, *companions: str) -> dict[str, Path]:
    """`X.tif` as 'output', with `X_NAME.tif` for each companion and `X_report.json`."""
    path = Path(output).absolute()
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise InputError(f"{output} is not a GeoTIFF's name. Give an output that ends in .tif.")
    rasters = {name: path.with_name(f"{path.stem}_{name}.tif") for name in companions}
    return {"output": path, **rasters, "report": path.with_name(f"{path.stem}_report.json")}


def write_json(path: Path, content: dict) -> None:
    path.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


@contextmanager
def staged(outputs: dict[str, Path], inputs: Iterable[Path], overwrite: bool) -> Iterator[dict[str, Path]]:
    """Check the outputs, which share a folder, and give temporary paths to write under the same names.

    They are renamed when the block succeeds, the first of them last.
    """
    main = next(iter(outputs.values()))
    # The nearest folder that exists, so that a failed run creates none.
    home = next(folder for folder in main.parents if os.path.lexists(folder))
    key = hashlib.sha256(os.fsencode(os.path.normcase(main.resolve()))).hexdigest()[:16]
    staging = home / f".ifma-{key}"
    try:
        with FileLock(user_cache_path("ifma-stereo", ensure_exists=True) / "locks" / key, timeout=0):
            _check(outputs.values(), list(inputs), overwrite)
            shutil.rmtree(staging, ignore_errors=True)
            _staging_folders.add(staging)
            try:
                staging.mkdir()
                temporary = {name: staging / f"{name}.partial" for name in outputs}
                yield temporary
                main.parent.mkdir(parents=True, exist_ok=True)
                for name, path in reversed(outputs.items()):
                    temporary[name].replace(path)
                    _drop_stale_sidecars(path)
            finally:
                shutil.rmtree(staging, ignore_errors=True)
                _staging_folders.discard(staging)
    except Timeout as error:
        raise InputError(
            f"{main} is being written by another run. Wait for it, or choose another name."
        ) from error
    except OSError as error:
        if error.filename is None and error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise InputError(
            f"{main} cannot be written ({error.strerror}). Choose a folder that you can write to "
            "and that has space, and close any program that has the file open."
        ) from error


def _check(outputs: Iterable[Path], inputs: list[Path], overwrite: bool) -> None:
    existing = [path for path in outputs if path.exists()]
    for path in existing:
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{path} is an input, so it cannot be an output. Choose another name.")
    for path in existing:
        if not overwrite:
            raise InputError(f"{path} already exists. Choose another name, or replace it with --overwrite.")
        # Fails for a folder, a read-only file, or a layer that Windows has locked.
        path.open("r+b").close()


def _drop_stale_sidecars(path: Path) -> None:
    """GDAL would show the replaced file's statistics and overviews."""
    for suffix in (".aux.xml", ".ovr"):
        with suppress(FileNotFoundError):
            path.with_name(path.name + suffix).unlink()
