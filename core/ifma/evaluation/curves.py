"""A benchmark's iterations as curves. QGIS imports this too."""

from __future__ import annotations

CURVE_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#999999")


def curves_of(iterations: list[dict], figure: str) -> dict[str, list[tuple[float, float]]]:
    """(step, figure) points by output. The final one follows the last step.

    The first estimate and the aligned monocular map are left to the table: they would flatten the rest.
    """
    last = max((row["step"] or 0 for row in iterations), default=0)
    curves: dict[str, list[tuple[float, float]]] = {}
    for row in iterations:
        if row[figure] is not None and (row["step"] or row["output"] == "final"):
            curves.setdefault(row["output"], []).append((row["step"] or last + 1, row[figure]))
    return curves
