"""ifma:benchmark"""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingFeedback

from ifma.evaluation.scales import FIGURE_LABELS
from ifma.options import COMMANDS

from ..news import NEWS
from .base import LEARNING_GROUP, OUTPUT, EngineAlgorithm
from .outputs import REPORT, SECONDS, file, number, page, text

_TABLES = {"models": "model", "regions": "region", "iterations": "iteration", "gsd": "GSD", "pairs": "pair"}
_DSM_TABLES = {"dsm_sets": "test set", "dsm_areas": "area", "dsm_pairs": "pair"}
_DSM_FIGURES = {
    "dsm_mae": "DSM MAE (m)",
    "dsm_deviation": "deviation of the DSM MAE over areas (m)",
    "dsm_rmse": "DSM RMSE (m)",
    "dsm_completeness": "DSM completeness (%)",
    "dsm_unregistered_mae": "unregistered DSM MAE (m)",
    "dsm_shift_m": "DSM's horizontal shift (m)",
}


class BenchmarkAlgorithm(EngineAlgorithm):
    command = COMMANDS["benchmark"]
    toolbox_group = LEARNING_GROUP
    makes_layers = False
    outputs = (
        *(file(f"{key.upper()}_CSV", f"Figures by {row}", key) for key, row in _TABLES.items()),
        *(file(f"{key.upper()}_CSV", f"DSM figures by {row}", key) for key, row in _DSM_TABLES.items()),
        REPORT,
        page("HTML", "Benchmark report", "html"),
        *(
            number(key.upper(), f"First model: {FIGURE_LABELS[key]}", key)
            for key in ("epe", "d1", "completeness")
        ),
        *(number(key.upper(), f"First model: {label}", key) for key, label in _DSM_FIGURES.items()),
        number("MILLISECONDS", "First model: time for a pair (ms)", "models", 0, "milliseconds"),
        number("PAIR_COUNT", "Pairs scored", "pair_count"),
        text("SPLIT_USED", "Part of the data set scored", "split"),
        SECONDS,
    )

    def tags(self) -> list[str]:
        return [*super().tags(), "benchmark", "accuracy", "network"]

    def run_command(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        results = super().run_command(parameters, context, feedback)
        NEWS.benchmark_ended.emit(Path(results[OUTPUT]).absolute())
        return results
