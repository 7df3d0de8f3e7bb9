"""A benchmark's tables, as CSV and as a page."""

from __future__ import annotations

from pathlib import Path

from ifma.evaluation import page, plots
from ifma.evaluation.curves import curves_of
from ifma.evaluation.scales import FIGURE_LABELS
from ifma.evaluation.tables import write_csv

TABLES = ("models", "regions", "iterations", "gsd", "pairs")
_OVERALL = ("epe", "d1", "completeness", "milliseconds", "height_rmse", "height_mae")
_LABELS = FIGURE_LABELS | {
    "milliseconds": "Time (ms)",
    "pairs_worse_epe": "Pairs worse in EPE (%)",
    "pairs_worse_d1": "Pairs worse in D1 (%)",
    "factor": "Pixels coarser by",
}


def rows_of(result: dict, table: str) -> list[dict]:
    if table == "models":
        return [{name: own[name] for name in ("model", "device", *_OVERALL)} for own in result["models"]]
    return [{"model": own["model"], **row} for own in result["models"] for row in own[table]]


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
