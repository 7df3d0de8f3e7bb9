"""The reports that jobs leave beside their results."""

from __future__ import annotations

import json
from pathlib import Path

from ifma.errors import InputError

REPORT_FORMAT_VERSION = 1


def read_report(path: Path) -> dict:
    """Empty when there is no such file, or it is another tool's."""
    try:
        report = json.loads(path.read_bytes())
        version = report["format_version"] if "ifma_version" in report else None
    except (OSError, ValueError, TypeError, KeyError):
        return {}
    if isinstance(version, int) and version > REPORT_FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer IFMA Stereo. Upgrade to use it.")
    return report if isinstance(version, int) else {}


def companion(result: Path, ending: str) -> Path:
    """`X_ending` for `X.tif`."""
    return result.with_name(f"{result.stem}_{ending}")


def report_of(result: Path) -> dict:
    return read_report(companion(result, "report.json"))


def find_again(recorded: str, written_as: str, report: Path) -> Path:
    """A file that a report names, even if both have moved together since it was `written_as`."""
    path, then, now = Path(recorded), Path(written_as).parent, report.absolute().parent
    for old, new in zip((then, *then.parents), (now, *now.parents)):
        if path.is_relative_to(old):
            moved = new / path.relative_to(old)
            return moved if moved.exists() else path
    return path


def left_over(outputs: dict[str, Path]) -> list[str]:
    """The names of files that an earlier result's report lists, and that these outputs do not replace."""
    earlier = read_report(outputs["report"]).get("outputs", {}) if "report" in outputs else {}
    # A renamed copy of a report lists another result's files.
    if not earlier or Path(earlier["report"]).name != outputs["report"].name:
        return []
    return sorted({Path(path).name for path in earlier.values()} - {path.name for path in outputs.values()})
