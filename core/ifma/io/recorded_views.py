"""The views that a DSM was made from, as its report records them."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ifma.geometry.rpc import Rpc
from ifma.io.images import Image
from ifma.io.reports import find_again, report_of
from ifma.io.views import Source, View


def recorded_source(source: Source) -> dict:
    return {
        "path": str(source.path),
        "rpc": source.rpc and str(source.rpc),
        "band": source.band,
        "masks": [str(mask) for mask in source.masks],
        "vendor_masks": source.vendor_masks,
    }


class _AdjustedView(View):
    def __init__(self, source: Source, shift_px: list[float], drift_px: list | float) -> None:
        self._adjustment: tuple = np.zeros(2), 0
        super().__init__(source)
        self._adjustment = np.array(shift_px), np.array(drift_px)

    def camera(self) -> Rpc:
        return super().camera().shifted(*self._adjustment)


def open_recorded_images(result: Path, files: ExitStack) -> list[Image]:
    """The left and right image of one of our own results, as it used them; none for another tool's.

    Raises InputError if they are gone.
    """
    report = report_of(result)
    if "views" in report:
        return [*open_recorded_views(result, files, report["pairs"][0]["views"])]
    paths = (find_again(path, report["outputs"]["report"], result) for path in report.get("images", []))
    return [files.enter_context(Image(path)) for path in paths]


def open_recorded_views(result: Path, files: ExitStack, indices: list[int] | None = None) -> list[View]:
    """Those of a DSM's views, or all, with their adjusted cameras. Raises InputError if they are gone."""
    report, views = report_of(result), list[View]()

    def again(path: str) -> Path:
        return find_again(path, report["outputs"]["report"], result)

    for own in [report["views"][index] for index in indices] if indices else report.get("views", []):
        paths = again(own["path"]), own["rpc"] and again(own["rpc"])
        source = Source(*paths, own["band"], tuple(map(again, own["masks"])), own["vendor_masks"])
        views.append(files.enter_context(_AdjustedView(source, own["shift_px"], own.get("drift_px", 0))))
    return views
