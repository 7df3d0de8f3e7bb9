"""The views that a DSM was made from, as its report records them."""

from __future__ import annotations

from pathlib import Path

from ifma.io.reports import find_again, report_of
from ifma.io.views import Source


def recorded_source(source: Source) -> dict:
    return {
        "path": str(source.path),
        "rpc": source.rpc and str(source.rpc),
        "band": source.band,
        "masks": [str(mask) for mask in source.masks],
        "vendor_masks": source.vendor_masks,
    }


def first_pair_of(result: Path) -> list[tuple[Source, list[float]]]:
    """How to open its two views again, and their cameras' shifts. Empty unless `dsm` made the result."""
    report = report_of(result)

    def again(path: str) -> Path:
        return find_again(path, report["outputs"]["report"], result)

    views = [report["views"][index] for index in report["pairs"][0]["views"]] if "views" in report else []
    return [
        (
            Source(
                again(own["path"]),
                own["rpc"] and again(own["rpc"]),
                own["band"],
                tuple(map(again, own["masks"])),
                own["vendor_masks"],
            ),
            own["shift_px"],
        )
        for own in views
    ]
