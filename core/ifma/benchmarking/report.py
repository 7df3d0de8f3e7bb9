"""A benchmark's tables, as CSV and as a page."""

from __future__ import annotations

from pathlib import Path

from ifma.benchmarking.dsm_standing import HEADLINE
from ifma.datasets.pairs import WHOLE_SET
from ifma.evaluation import page, plots
from ifma.evaluation.curves import curves_of
from ifma.evaluation.scales import FIGURE_LABELS
from ifma.evaluation.tables import write_csv

TABLES = ("models", "regions", "iterations", "gsd", "pairs", "dsm_sets", "dsm_areas", "dsm_pairs")
_OVERALL = ("epe", "d1", "completeness", "milliseconds", "height_rmse", "height_mae", *HEADLINE)
_LABELS = FIGURE_LABELS | {
    "milliseconds": "Time (ms)",
    "pairs_worse_epe": "Pairs worse in EPE (%)",
    "pairs_worse_d1": "Pairs worse in D1 (%)",
    "factor": "Pixels coarser by",
    "test_set": "Test set",
    "deviation": "Deviation (m)",
    "unregistered_mae": "Unregistered MAE (m)",
    "shift_m": "Shift (m)",
    "east_m": "East (m)",
    "north_m": "North (m)",
    "up_m": "Up (m)",
    "blanked": "Water and trees (%)",
}
_LABELS |= {name: f"DSM: {_LABELS[name.removeprefix('dsm_')]}" for name in HEADLINE}
_DSM_PROTOCOL = (
    "SeasonStereo's protocol: each pair's DSM is registered to the reference by whole cells and its mean "
    "height. An area has the median of its pairs, and a test set the mean and sample deviation of its areas. "
    "East, north and up are how far the DSM lay from the reference."
)


def rows_of(result: dict, table: str) -> list[dict]:
    if table == "models":
        return [{name: own[name] for name in ("model", "device", *_OVERALL)} for own in result["models"]]
    return [{"model": own["model"], **row} for own in result["models"] for row in own[table]]


def dsm_sentences(model: dict) -> list[str]:
    """For the summary: each test set, and their mean if there are several."""
    scored = [row for row in model["dsm_sets"] if row["mae"] is not None]
    sentences = []
    for row in scored:
        who = model["model"] + ("" if row["test_set"] == WHOLE_SET else f" on {row['test_set']}")
        spread = "" if row["deviation"] is None else f" +/- {row['deviation']:.2f}"
        before = "" if row["unregistered_mae"] is None else f"; {row['unregistered_mae']:.2f} m unregistered"
        sentences.append(
            f"{who}: DSM MAE {row['mae']:.2f}{spread} m over {row['areas']} area(s) and {row['pairs']} "
            f"pair(s), {row['completeness']:.1f}% complete, shifted {row['shift_m']:.2f} m{before}."
        )
    if len(scored) > 1:
        sentences.append(f"{model['model']}: DSM MAE {model['dsm_mae']:.2f} m, the mean of the test sets.")
    return sentences


def write_tables(paths: dict[str, Path], result: dict) -> None:
    for table in TABLES:
        rows = rows_of(result, table)
        write_csv(paths[table], list(rows[0]) if rows else ["model"], [list(row.values()) for row in rows])
    paths["html"].write_text(
        page.page(f"Benchmark on {result['layout']}", _parts(result)), encoding="utf-8", errors="replace"
    )


def _parts(result: dict) -> list[str]:
    models = result["models"]
    parts = [
        *(page.paragraph(warning, is_warning=True) for warning in result["warnings"]),
        page.paragraph(result["summary"][0]),
        _table(rows_of(result, "models")),
        page.paragraph("The time is the median for a pair, without aligning its rows or finding its range."),
    ]
    if models[0]["dsm_pairs"]:
        parts += [page.heading("DSM accuracy"), page.paragraph(_DSM_PROTOCOL)]
        parts += [_table(rows_of(result, table)) for table in ("dsm_sets", "dsm_areas", "dsm_pairs")]
    if not models[0]["reference_pixels"]:
        return parts
    parts += [
        page.heading("Hard regions"),
        page.side_by_side(
            {
                name: plots.bars(
                    [(row["region"], row["epe"]) for row in own["regions"] if row["pixels"]], "EPE (px)"
                )
                for name, own in _by_name(models).items()
            }
        ),
        _table(rows_of(result, "regions")),
    ]
    for name, own in _by_name(models).items():
        if own["iterations"]:
            charts = {
                _LABELS[figure]: plots.lines(curves_of(own["iterations"], figure), "Step")
                for figure in ("epe", "d1")
            }
            parts += [
                page.heading(f"Iterations of {name}"),
                page.side_by_side(charts),
                page.paragraph("A pair is worse when it is worse than after the last plain step."),
                _table(own["iterations"]),
            ]
    if models[0]["gsd"]:
        charts = {
            _LABELS[figure]: plots.lines(
                {
                    name: [(row["factor"], row[figure]) for row in own["gsd"] if row[figure] is not None]
                    for name, own in _by_name(models).items()
                },
                _LABELS["factor"],
            )
            for figure in ("epe", "d1")
        }
        parts += [page.heading("Coarser images"), page.side_by_side(charts), _table(rows_of(result, "gsd"))]
    return parts


def _by_name(models: list[dict]) -> dict[str, dict]:
    return {own["model"]: own for own in models}


def _table(rows: list[dict]) -> str:
    names = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    return page.table(
        [_LABELS.get(name, name.capitalize()) for name in names],
        [[row[name] for name in names] for row in rows],
    )
