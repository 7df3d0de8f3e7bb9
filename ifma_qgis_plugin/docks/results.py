"""The results behind a project's layers."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from ifma.errors import InputError
from ifma.evaluation.regions import ALL, FILLED, MEASURED, Region
from ifma.evaluation.scales import DISPARITY, DSM, SCALES, Scale
from ifma.io.reports import companion, find_again, read_report

ABSOLUTE_ERROR, SIGNED_ERROR = "absolute_error.tif", "error.tif"
REGIONS, REFERENCE, ZONES = "regions.tif", "scored_reference.tif", "zones.gpkg"
_MAPS = (ABSOLUTE_ERROR, SIGNED_ERROR, REGIONS, REFERENCE)
_COPYING_SLACK_S = 60


@dataclass(frozen=True)
class Result:
    """A DSM or a disparity. `errors` holds absolute errors: measured, or predicted without an evaluation.

    `stamp` changes when its files do.
    """

    name: str
    path: Path
    errors: Path
    scale: Scale
    stamp: tuple[float, ...]
    regions: list[Region] = field(compare=False)
    evaluation: dict = field(compare=False, default_factory=dict)
    is_outdated: bool = False

    @property
    def is_predicted(self) -> bool:
        return not self.evaluation

    @property
    def folder(self) -> Path:
        return self.errors.parent

    def is_scored_in(self, file: Path) -> bool:
        return not self.is_predicted and file.parent == self.folder and file.name in (*_MAPS, ZONES)

    def is_shown_by(self, file: Path) -> bool:
        return self.is_scored_in(file) or _main_file(file) == self.path


def find_results(layer_names: dict[Path, str]) -> tuple[list[Result], list[str]]:
    """The results of these files, and why others could not be read."""
    found: dict[Path, Result] = {}
    problems = []
    for file in layer_names:
        try:
            if file.name in (*_MAPS, ZONES):
                result = evaluation_in(file.parent)
            else:
                main = _main_file(file)
                result = evaluation_in(companion(main, "evaluation")) or _unevaluated(main)
        except InputError as error:
            problems.append(str(error))
        except OSError:  # It is being replaced, or is gone.
            continue
        else:
            if result:
                found[result.errors] = replace(result, name=layer_names.get(result.path, result.name))
    evaluated = {result.path for result in found.values() if not result.is_predicted}
    results = [result for result in found.values() if not (result.is_predicted and result.path in evaluated)]
    uses = Counter(result.name for result in results)
    return [
        replace(result, name=f"{result.name} ({Path(*result.folder.parts[-2:])})")
        if uses[result.name] > 1
        else result
        for result in results
    ], problems


def evaluation_in(folder: Path) -> Result | None:
    files = [folder / name for name in ("report.json", *_MAPS)]
    if not all(file.is_file() for file in files):
        return None
    stamp = tuple(file.stat().st_mtime for file in files)
    report, regions = _report(files[0], stamp)
    if report.get("command") != "evaluate":
        return None
    path = find_again(report["inputs"]["prediction"], report["outputs"]["report"], files[0])
    is_outdated = path.is_file() and path.stat().st_mtime > stamp[0] + _COPYING_SLACK_S
    scale = SCALES[report["kind"]]
    return Result(path.stem, path, folder / ABSOLUTE_ERROR, scale, stamp, regions, report, is_outdated)


def benchmark_in(folder: Path) -> dict | None:
    report = read_report(folder / "report.json")
    return report if report.get("command") == "benchmark" else None


def _unevaluated(path: Path) -> Result | None:
    files = [companion(path, "report.json"), companion(path, "uncertainty.tif"), path]
    if not all(file.is_file() for file in files):
        return None
    stamp = tuple(file.stat().st_mtime for file in files)
    scale = {"dsm": DSM, "align": DSM, "match": DISPARITY}.get(_report(files[0], stamp)[0].get("command", ""))
    regions = [ALL, MEASURED, FILLED] if companion(path, "filled.tif").is_file() else [ALL]
    return Result(path.stem, path, files[1], scale, stamp, regions) if scale else None


def _main_file(file: Path) -> Path:
    stem = re.sub("_(uncertainty|ortho|filled|pairs|disagreement)$", "", file.stem)
    if stem == file.stem or companion(file, "report.json").is_file():
        return file
    mains = [file.with_name(stem + suffix) for suffix in (file.suffix, ".tiff")]
    return next((main for main in mains if main.is_file()), file)


@lru_cache(maxsize=64)
def _report(path: Path, stamp: tuple[float, ...]) -> tuple[dict, list[Region]]:
    report = read_report(path)
    return report, [Region.from_row(row) for row in report.get("regions", ())]
