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
    def __init__(self, source: Source, shift_px: list[float]) -> None:
        self._shift_px = np.zeros(2)
        super().__init__(source)
        self._shift_px = np.array(shift_px)

    def camera(self) -> Rpc:
        return super().camera().shifted(self._shift_px)


def open_recorded_images(result: Path, files: ExitStack) -> list[Image]:
    """The left and right image of one of our own results, as it used them; none for another tool's.

    Raises InputError if they are gone.
    """
    report = report_of(result)

    def again(path: str) -> Path:
        return find_again(path, report["outputs"]["report"], result)

    if "views" not in report:
        return [files.enter_context(Image(again(path))) for path in report.get("images", [])]
    views: list[Image] = []
    for own in (report["views"][index] for index in report["pairs"][0]["views"]):
        paths = again(own["path"]), own["rpc"] and again(own["rpc"])
        source = Source(*paths, own["band"], tuple(map(again, own["masks"])), own["vendor_masks"])
        views.append(files.enter_context(_AdjustedView(source, own["shift_px"])))
    return views
