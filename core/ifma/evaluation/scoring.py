"""One pass over the tiles, which finds each cell's regions and gathers their errors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np

from ifma.evaluation.classes import Classes
from ifma.evaluation.comparison import HEIGHT, MAIN, UNREGISTERED, Comparison
from ifma.evaluation.hard_types import HardTypes
from ifma.evaluation.metrics import Scoreboard
from ifma.evaluation.regions import FIRST_LABEL_BAND, SURFACE_BAND
from ifma.evaluation.scales import DSM
from ifma.evaluation.spread import Spreads
from ifma.evaluation.texture import CONTEXT_PX
from ifma.evaluation.zones import Zones
from ifma.geometry.box import Box
from ifma.io.vectors import Polygons
from ifma.progress import Progress

_TILE_PX = 768


@dataclass(frozen=True)
class ScoredTile:
    """Errors and region bands by series, and how many cells were left out, by the reason."""

    box: Box
    reference: np.ndarray
    errors: dict[str, np.ndarray]
    bands: dict[str, np.ndarray]
    left_out: dict[str, int]


class Scoring:
    def __init__(
        self,
        comparison: Comparison,
        hard_types: HardTypes,
        classes: Classes | None,
        polygons: Polygons | None,
    ) -> None:
        self._comparison, self._hard_types, self._classes = comparison, hard_types, classes
        self.box, self.band_names = comparison.box, ["Hard types", "Surface"]
        self.regions = [comparison.regions[0], *hard_types.regions, *comparison.regions[1:]]
        if classes:
            self.regions += classes.regions(self.box, FIRST_LABEL_BAND)
            self.band_names.append("Classes")
        self._zones = polygons and Zones(polygons, comparison.placement, self.box, len(self.band_names) + 1)
        bottoms = np.full(len(self.regions), np.inf)
        if self._zones:
            self.regions += self._zones.regions
            self.band_names += ["Zones"] * self._zones.bands
            bottoms = np.append(bottoms, self._zones.bottoms)
        self.band_type = np.min_scalar_type(max(region.code for region in self.regions))
        self._boards = {name: Scoreboard(scale, self.regions) for name, scale in comparison.series.items()}
        registration = comparison.figures.get("registration", {})
        centres = {MAIN: 0, UNREGISTERED: registration.get("up_m", 0)} if comparison.scale is DSM else {}
        self._spreads = {
            name: Spreads(self.regions, bottoms, self.box.area, at) for name, at in centres.items()
        }
        self.left_out = Counter({"outside_result": comparison.placement.box.area - self.box.area})

    def run(self, progress: Progress, span: tuple[float, float]) -> Iterator[ScoredTile]:
        def score(box: Box) -> tuple[ScoredTile, dict, dict]:
            tile = self._score(box)
            sums = {
                name: board.sums_of(tile.errors[name], tile.bands[name])
                for name, board in self._boards.items()
            }
            values = {
                name: own.split(tile.errors[name], tile.bands[name]) for name, own in self._spreads.items()
            }
            return tile, sums, values

        for tile, sums, values in progress.map(score, self.box.tiles(_TILE_PX), span, "Scoring"):
            self.left_out.update(tile.left_out)
            for name, board in self._boards.items():
                board.add_sums(sums[name])
            for name, spreads in self._spreads.items():
                spreads.add(values[name], tile.box.top)
            yield tile

    def rows(self) -> list[dict]:
        """Each region with its figures, once `run` has ended."""
        series = {name: board.figures() for name, board in self._boards.items()}
        for name, spreads in self._spreads.items():
            series[name] = [
                sums | spread for sums, spread in zip(series[name], spreads.figures(), strict=True)
            ]
        rows = [asdict(region) | figures for region, figures in zip(self.regions, series[MAIN], strict=True)]
        for row, figures in zip(rows, series.get(UNREGISTERED, ()), strict=False):
            row[UNREGISTERED] = figures
        for row, figures in zip(rows, series.get(HEIGHT, ()), strict=False):
            row |= {"height_mae": figures["mae"], "height_rmse": figures["rmse"]}
        return rows

    def _score(self, box: Box) -> ScoredTile:
        comparison, whole = self._comparison, self._comparison.placement.box
        near = box.grown(CONTEXT_PX) & whole
        columns, rows = (max(margin, CONTEXT_PX) for margin in comparison.context)
        far = Box(box.left - columns, box.top - rows, box.right + columns, box.bottom + rows) & whole
        surroundings = comparison.reference(far)
        around, inner = surroundings[near.within(far)], box.within(near)
        reference, kept = around[inner], self._classes.kept(box) if self._classes else True
        counted = np.isfinite(reference) & kept
        bands = np.zeros((len(self.band_names), *box.shape), self.band_type)
        if counted.any():
            occluded = comparison.occluded(surroundings, self._hard_types.views)[near.within(far)]
            steps = comparison.steps(around)
            bands[0] = self._hard_types.find(near, around, occluded, steps)[inner]
            bands[1] = np.broadcast_to(comparison.relief(around, steps), near.shape)[inner]
            if self._classes:
                bands[2] = self._classes.labels(box)
            if self._zones:
                bands[-self._zones.bands :] = self._zones.labels(box)
        errors, bands_by_series = {}, {}
        for name, (error, bits) in comparison.errors(box, reference).items():
            scored = counted & (bits > 0)
            errors[name] = np.where(scored, error, np.float32(np.nan))
            bands_by_series[name] = bands * scored
            bands_by_series[name][SURFACE_BAND - 1] |= bits * scored
        left_out = {
            "reference_nodata": int(np.isnan(reference).sum()),
            "excluded_classes": int(np.isfinite(reference).sum() - counted.sum()),
            "outside_result": int(counted.sum() - np.count_nonzero(bands_by_series[MAIN][SURFACE_BAND - 1])),
        }
        return ScoredTile(box, reference, errors, bands_by_series, left_out)
