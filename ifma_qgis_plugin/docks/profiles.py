"""Results and their reference along a line."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from qgis.core import QgsDistanceArea, QgsGeometry, QgsPointXY

from ifma.evaluation.scales import DSM

from ..translation import tr
from .areas import Query
from .background import Job
from .grids import Grid
from .plots import Plot, pg, value_label
from .rasters import read_at
from .results import REFERENCE, SIGNED_ERROR, Result
from .theme import RESULT_COLOURS, TRUTH_COLOUR, faded

_MOST_SAMPLES = 2000


@dataclass(frozen=True)
class Profile:
    """It has either a `reference` or the predicted `uncertainty`."""

    results: tuple[Result, ...]
    points: list[QgsPointXY]
    distances: np.ndarray
    distance_unit: str
    values: list[np.ndarray]
    reference: np.ndarray | None
    uncertainty: np.ndarray | None


def trace(query: Query, line: QgsGeometry) -> Job:
    """Evaluated results are taken as they were scored: registered, and on the reference's grid."""
    first, grids = query.results[0], [Grid(result.errors, query.frame) for result in query.results]
    ends = line.asPolyline()
    length = float(np.linalg.norm(np.diff(grids[0].to_cells(ends), axis=0)))
    count = int(np.clip(np.ceil(length) + 1, 2, _MOST_SAMPLES))
    start, end = (np.array([point.x(), point.y()]) for point in ends)
    points = [QgsPointXY(*place) for place in np.linspace(start, end, count).tolist()]
    unit = "px"
    if first.scale is DSM and grids[0].crs.isValid() and query.frame.crs.isValid():
        ruler = QgsDistanceArea()
        ruler.setSourceCrs(query.frame.crs, query.frame.context)
        ruler.setEllipsoid("WGS84")
        length, unit = ruler.measureLine(*ends), "m"
    values, companions = [], []
    for result, grid in zip(query.results, grids):
        files = (result.path, result.errors)
        if not result.is_predicted:
            files = (result.folder / SIGNED_ERROR, result.folder / REFERENCE)
        own, other = (read_at(file, grid.box, grid.to_cells(points)) for file in files)
        values.append(own if result.is_predicted else own + other)
        companions.append(other)
        yield None
    reference, uncertainty = (None, companions[0]) if first.is_predicted else (companions[0], None)
    yield Profile(query.results, points, np.linspace(0, length, count), unit, values, reference, uncertainty)


class ProfilePlot(Plot):
    def __init__(self) -> None:
        super().__init__()
        self.profile: Profile | None = None

    def show_profile(self, profile: Profile | None) -> None:
        self.profile = profile
        self.redraw()

    def draw(self) -> None:
        profile = self.profile
        known = [] if profile is None else [*profile.values, profile.reference]
        is_empty = not any(values is not None and np.isfinite(values).any() for values in known)
        for side in ("left", "bottom"):
            self.showAxis(side, not is_empty)
        if profile is None or is_empty:
            self.name("", "", "")
            self.setRange(xRange=(0, 1), yRange=(0, 1))
            advice = (
                tr("The line crosses no data.")
                if profile
                else tr("Press Profile, then drag a line on the map.")
            )
            self.write(advice, 0.5, 0.5, (0.5, 0.5))
            return
        scale, along = profile.results[0].scale, profile.distances
        title = (
            tr("Result against reference")
            if profile.uncertainty is None
            else tr("Result with its predicted error")
        )
        self.name(title, tr("Distance ({})").format(profile.distance_unit), value_label(scale))
        self.place_legend(1, 0)
        if profile.reference is not None:
            self.curve(along, profile.reference, TRUTH_COLOUR, tr("Reference"))
        if profile.uncertainty is not None:
            at = np.isfinite(profile.values[0] + profile.uncertainty)
            bars = {"x": along[at], "y": profile.values[0][at], "height": 2 * profile.uncertainty[at]}
            self.addItem(pg.ErrorBarItem(pen=self.pen(faded(RESULT_COLOURS[0], 0.3), 2), **bars))
        for result, values, colour in zip(profile.results, profile.values, RESULT_COLOURS):
            if np.isfinite(values).any():
                self.curve(along, values, colour, result.name, width=1.5)
        drawn = np.concatenate([values for values in known if values is not None])
        low, high = float(np.nanmin(drawn)), float(np.nanmax(drawn))
        span = max(high - low, scale.threshold)
        self.setRange(xRange=(0, along[-1]), yRange=(low - 0.08 * span, low + 1.5 * span), padding=0)
