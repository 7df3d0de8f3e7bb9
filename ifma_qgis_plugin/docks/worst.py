"""Where the largest errors gather."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from qgis.core import QgsGeometry, QgsPointXY

from ifma.evaluation.regions import Region
from ifma.geometry.box import Box

from .areas import Query
from .background import Job
from .rasters import step_for

_SAMPLE_CELLS, _SIDE, _LEAST_SAMPLES_A_SIDE, _MOST_AREAS = 2_000_000, 32, 8, 25


@dataclass(frozen=True)
class WorstArea:
    outline: QgsGeometry
    worst_point: QgsPointXY
    mean_error: float


def find_worst(query: Query, region: Region) -> Job:
    """Squares that do not touch, ranked by their summed error so that a lone bad cell does not lead."""
    area = query.areas()[0]
    if not area.box.area:
        yield []
        return
    step = step_for(area.box, _SAMPLE_CELLS)
    errors, side = area.errors_in(region, area.box, step), max(_SIDE // step, _LEAST_SAMPLES_A_SIDE)
    padded = np.pad(np.nan_to_num(errors), [(0, -length % side) for length in errors.shape])
    sums = padded.reshape(padded.shape[0] // side, side, -1, side).sum((1, 3))
    found: list[WorstArea] = []
    while len(found) < _MOST_AREAS and sums.max() > 0:
        yield None
        row, column = divmod(int(sums.argmax()), sums.shape[1])
        sums[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2] = 0
        left, top = (
            round(index * side * cells / samples)
            for index, cells, samples in zip((column, row), area.box.shape[::-1], errors.shape[::-1])
        )
        box = (
            Box(left, top, left + side * step, top + side * step).moved(area.box.left, area.box.top)
            & area.box
        )
        exact = area.errors_in(region, box, 1)
        if np.isfinite(exact).any():
            down, across = divmod(int(np.nanargmax(exact)), box.width)
            (point,) = area.grid.to_map(np.array([[box.left + across, box.top + down]]))
            found.append(WorstArea(area.grid.outline(box), point, float(np.nanmean(exact))))
    yield found
