"""Outputs that appear whole or not at all."""

from __future__ import annotations

import errno
import hashlib
import json
import os
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from ifma.errors import InputError

_staging_folders: set[Path] = set()
_renaming = threading.Lock()


def discard_unfinished() -> None:
    """For a process that is about to end without unwinding. Lets renaming finish, and none begin."""
    _renaming.acquire()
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
def staged(
    outputs: dict[str, Path], inputs: Iterable[Path], overwrite: bool, superseded: Iterable[str] = ()
) -> Iterator[dict[str, Path]]:
    """Check the outputs, which share a folder, and give temporary paths to write under the same names.

    They are renamed when the block succeeds, the first of them last. When that one replaces a file, the
    files named in `superseded`, which belonged with it, are removed.
    """
    outputs = {name: path.parent.resolve() / path.name for name, path in outputs.items()}
    main, sources = next(iter(outputs.values())), [source for source in inputs if source.exists()]
    try:
        check_outputs(outputs.values(), sources, overwrite)
        with _staging_folder(main) as staging:
            temporary = {name: staging / f"{name}.partial" for name in outputs}
            yield temporary
            with _renaming:
                check_outputs(outputs.values(), sources, overwrite)
                stale = [main.with_name(name) for name in superseded if main.exists()]
                # GDAL would show the replaced files' statistics and overviews.
                stale += [Path(f"{path}{end}") for path in outputs.values() for end in (".aux.xml", ".ovr")]
                main.parent.mkdir(parents=True, exist_ok=True)
                for path in stale:
                    if path.is_file() and not any(map(path.samefile, sources)):
                        path.unlink()
                for name, path in reversed(outputs.items()):
                    temporary[name].replace(path)
    except Timeout as error:
        raise InputError(
            f"{main} is being written by another run. Wait for it, or choose another name."
        ) from error
    except OSError as error:
        if error.filename is None and error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise _unwritable(main, error) from error


@contextmanager
def _staging_folder(main: Path) -> Iterator[Path]:
    """One run's folder for this output. It starts empty, whatever a killed run left."""
    name = f".ifma-{hashlib.sha256(os.fsencode(os.path.normcase(main))).hexdigest()[:16]}"
    # In the nearest folder that exists, so that a failed run creates none; unless a run began further up.
    places = [folder / name for folder in main.parents if os.path.lexists(folder)]
    staging = next(filter(os.path.isdir, places), places[0])
    staging.mkdir(exist_ok=True)
    lock = FileLock(staging / "lock", timeout=0)
    lock.acquire()
    _staging_folders.add(staging)
    try:
        for path in set(staging.iterdir()) - {staging / "lock"}:
            (shutil.rmtree if path.is_dir() else os.remove)(path)
        yield staging
    finally:
        lock.release()
        shutil.rmtree(staging, ignore_errors=True)
        _staging_folders.discard(staging)


def check_outputs(outputs: Iterable[Path], inputs: list[Path], overwrite: bool) -> None:
    existing = [path for path in outputs if path.exists()]
    for path in existing:
        if any(path.samefile(source) for source in inputs if source.exists()):
            raise InputError(f"{path} is an input, so it cannot be an output. Choose another name.")
    for path in existing:
        if not overwrite:
            raise InputError(f"{path} already exists. Choose another name, or replace it with --overwrite.")
        # The first fails for a folder or a read-only file; the second for a layer that is open on Windows.
        try:
            path.open("r+b").close()
            path.rename(path)
        except OSError as error:
            raise _unwritable(path, error) from error


def _unwritable(path: Path, error: OSError) -> InputError:
    return InputError(
        f"{path} cannot be written ({error}). Choose a folder that you can write to "
        "and that has space, and close any program that has the file open."
    )
