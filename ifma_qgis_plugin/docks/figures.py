"""The figures of each region: at once from a sample, then exactly."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from ifma.evaluation.metrics import Scoreboard
from ifma.evaluation.regions import Region
from ifma.evaluation.scales import DSM, FIGURE_LABELS

from ..translation import tr
from .areas import Area, Query
from .background import Job
from .rasters import sampled_shape, step_for, tiles_of
from .results import Result

_SAMPLE_CELLS = 400_000
_CELLS_READ_AT_ONCE = 700_000
# Only the report has these, and so only the whole layer: they cannot be summed a tile at a time.
QUANTILES = ("median", "nmad", "le90")
_COUNTS = ("pixels", "reference_pixels", "within_3px")


@dataclass(frozen=True)
class Row:
    """`figures` has an entry for each result, empty where that result lacks the region."""

    region: Region
    figures: tuple[dict, ...]


@dataclass(frozen=True)
class Figures:
    """The rows are the first result's regions, of which the first is All."""

    results: tuple[Result, ...]
    rows: list[Row]
    is_sample: bool

    @property
    def remarks(self) -> list[str]:
        """What a reader must know of these figures."""
        first = self.results[0]
        references = {
            Path(own.evaluation["inputs"]["reference"]).name for own in self.results if own.evaluation
        }
        is_registered = any(own.evaluation.get("registration", {}).get("applied") for own in self.results)
        remarks = {
            tr("predicted by the matcher, with no reference"): first.is_predicted,
            tr("against {}").format(tr(" and ").join(sorted(references))): bool(references),
            tr("registered"): is_registered,
            tr("where both lie"): len(self.results) > 1,
            tr("reduced sample…") if self.is_sample else tr("every pixel"): True,
            **{
                tr("{} has changed since it was evaluated").format(own.name): own.is_outdated
                for own in self.results
            },
        }
        return [remark for remark, applies in remarks.items() if applies]

    @property
    def labels(self) -> dict[str, str]:
        """The figures that mean something for these results, the main ones first."""
        scale = self.results[0].scale
        if not self.results[0].is_predicted:
            share = "within_1m" if scale is DSM else "within_3px"
            quantiles = [name for name in QUANTILES if name in self.rows[0].figures[0] and scale is DSM]
            names = (*scale.headline, share, "completeness", "pixels", *quantiles)
            return {name: FIGURE_LABELS[name] for name in names}
        # Of an expected error, the mean is an expected MAE; its root mean square is no expected RMSE.
        mean, limit = scale.headline[0], f"{scale.threshold:g} {scale.unit} (%)"
        tail = (
            {"within_1m": tr("Predicted within {}").format(limit)}
            if scale is DSM
            else {"d1": tr("Predicted over {}").format(limit)}
        )
        return {mean: tr("Predicted {}").format(FIGURE_LABELS[mean]), **tail, "pixels": tr("Pixels")}

    def text(self, figures: dict, name: str) -> str:
        value = figures.get(name)
        if value is None or (name in _COUNTS and not figures["reference_pixels"]):
            return "—"
        if name in _COUNTS:
            return f"≈{value:,}" if self.is_sample else f"{value:,}"
        return f"{value:.1f}" if name in ("within_1m", "completeness") else f"{value:.2f}"


def measure(query: Query) -> Job:
    areas = query.areas()
    if all(_is_in_report(area) for area in areas):
        yield _joined(query, [area.result.evaluation["regions"] for area in areas], False)
        return
    if any(area.box.area > _CELLS_READ_AT_ONCE for area in areas):
        yield _joined(query, [_sampled(area) for area in areas], True)
    boards = [Scoreboard(area.result.scale, area.result.regions) for area in areas]
    for area, board in zip(areas, boards):
        for tile in tiles_of(area.box):
            yield None
            board.add(*area.read(tile))
    yield _joined(query, [board.figures() for board in boards], False)


def _is_in_report(area: Area) -> bool:
    return area.is_whole and not area.result.is_predicted


def _sampled(area: Area) -> list[dict]:
    board, step = Scoreboard(area.result.scale, area.result.regions), step_for(area.box, _SAMPLE_CELLS)
    if not area.box.area:
        return board.figures()
    board.add(*area.read(area.box, step))
    height, width = sampled_shape(area.box, step)
    cells_a_sample = area.box.area / (height * width)
    return [
        {**row, **{name: round(row[name] * cells_a_sample) for name in _COUNTS if name in row}}
        for row in board.figures()
    ]


def _joined(query: Query, figures: list[list[dict]], is_sample: bool) -> Figures:
    others = [
        {(region.group, region.name): row for region, row in zip(result.regions, rows)}
        for result, rows in zip(query.results[1:], figures[1:])
    ]
    rows = [
        Row(region, (own, *(other.get((region.group, region.name), {}) for other in others)))
        for region, own in zip(query.results[0].regions, figures[0])
    ]
    return Figures(query.results, rows, is_sample)
