"""The change in each polygon, gathered a tile at a time."""

from __future__ import annotations

import numpy as np
import shapely

from ifma.evaluation.regions import FIRST_LABEL_BAND
from ifma.evaluation.spread import Spreads
from ifma.evaluation.zones import Zones
from ifma.finishing.change import Change, ChangeTile
from ifma.io.vectors import Polygons

_CELLS, _MEASURED, _CHANGE, _ERROR, _LOWERED, _RAISED, _LOST, _GAINED = range(8)
_SIGMAS_95 = 1.96
# Of a polygon, the share that must be measured for a verdict; and of that, the share that must have changed.
_LEAST_MEASURED, _LEAST_CHANGED = 0.25, 0.25
Gathered = tuple[np.ndarray, np.ndarray, dict[int, np.ndarray]]


class ChangeZones:
    def __init__(self, polygons: Polygons, change: Change, offset_error_m: float) -> None:
        self._change, self._offset_error_m, grid = change, offset_error_m, change.grid
        self._zones = Zones(polygons, grid, grid.box, FIRST_LABEL_BAND)
        self._spreads = Spreads(self._zones.regions, self._zones.bottoms, grid.box.area, 0)
        self._sums = np.zeros((len(polygons.names), 8))
        shapes = shapely.transform(
            polygons.shapes,
            lambda points: np.nan_to_num(grid.from_map(points, polygons.crs), posinf=0, neginf=0),
        )
        outline = shapely.box(-0.5, -0.5, grid.box.width - 0.5, grid.box.height - 0.5)
        crossing = ~shapely.covers(outline, shapely.envelope(shapes))
        outside = shapely.area(shapely.difference(shapely.make_valid(shapes[crossing]), outline))
        self._cells_outside = np.bincount(polygons.owners[crossing], outside, len(polygons.names))

    def gather(self, tile: ChangeTile) -> Gathered:
        """The slow half of `add`, which threads may call at once."""
        labels = self._zones.labels(tile.box)
        bands, rows, columns = np.nonzero(labels)
        present, owners = np.unique(labels[bands, rows, columns], return_inverse=True)
        change, error, detected = (
            layer[rows, columns] for layer in (tile.change_m, tile.error_m, tile.detected_m)
        )
        parts = [
            None,
            np.isfinite(change),
            *np.nan_to_num([change, error]),
            detected < 0,
            detected > 0,
            np.fmin(detected, 0),
            np.fmax(detected, 0),
        ]
        sums = np.column_stack([np.bincount(owners, part, len(present)) for part in parts])
        in_any = labels.any(0)
        codes = np.pad(labels[:, in_any], ((FIRST_LABEL_BAND - 1, 0), (0, 0)))
        return present.astype(int) - 1, sums, self._spreads.split(tile.change_m[in_any], codes)

    def add(self, gathered: Gathered, row: int) -> None:
        """Tiles come from the top down, and `row` is this one's first."""
        self._sums[gathered[0]] += gathered[1]
        self._spreads.add(gathered[2], row)

    def fields(self) -> dict[str, np.ndarray]:
        """A figure that has no measured cell behind it is NaN."""
        sums, cell_m2 = self._sums.T, self._change.grid.cell_m**2
        cells = sums[_CELLS] + self._cells_outside
        measured = np.where(sums[_MEASURED] > 0, sums[_MEASURED], np.nan)
        share = sums[_MEASURED] / np.maximum(cells, 1e-9)
        error = np.hypot(
            sums[_ERROR] * self._change.error_of_mean(sums[_MEASURED]), measured * self._offset_error_m
        )
        lowered, raised = sums[_LOWERED] / measured, sums[_RAISED] / measured
        verdict = np.select(
            [share < _LEAST_MEASURED, lowered + raised < _LEAST_CHANGED, lowered >= raised],
            ["not measured", "unchanged", "lowered"],
            "raised",
        )
        nothing = 0 * measured
        return {
            "verdict": verdict.astype(object),
            "median_change_m": np.array([figures["median"] for figures in self._spreads.figures()], float),
            "mean_change_m": sums[_CHANGE] / measured,
            "volume_m3": cell_m2 * sums[_CHANGE] + nothing,
            "volume_error_m3": _SIGMAS_95 * cell_m2 * error,
            "measured_percent": 100 * share,
            "area_m2": cell_m2 * cells,
            "scaled_volume_m3": cell_m2 * cells * sums[_CHANGE] / measured,
            "lowered_percent": 100 * lowered,
            "raised_percent": 100 * raised,
            "loss_m3": nothing - cell_m2 * sums[_LOST],
            "gain_m3": nothing + cell_m2 * sums[_GAINED],
        }
