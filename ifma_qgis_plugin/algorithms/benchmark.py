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


class BenchmarkAlgorithm(EngineAlgorithm):
    command = COMMANDS["benchmark"]
    toolbox_group = LEARNING_GROUP
    makes_layers = False
    outputs = (
        *(file(f"{key.upper()}_CSV", f"Figures by {row}", key) for key, row in _TABLES.items()),
        REPORT,
        page("HTML", "Benchmark report", "html"),
        *(
            number(key.upper(), f"First model: {FIGURE_LABELS[key]}", key)
            for key in ("epe", "d1", "completeness")
        ),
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
