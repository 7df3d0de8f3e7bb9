"""Writing one small file."""

from __future__ import annotations

from pathlib import Path


def replace_whole(path: Path, content: bytes) -> None:
    """A stop or a full disk leaves the file as it was."""
    unfinished = path.with_suffix(f".partial{path.suffix}")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
