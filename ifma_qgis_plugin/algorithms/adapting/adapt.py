"""ifma:adapt"""

from __future__ import annotations

from ifma.options import COMMANDS

from ..outputs import number, text
from ..training_base import TrainingAlgorithm
from .curate import CURATION_FILES


class AdaptAlgorithm(TrainingAlgorithm):
    command = COMMANDS["adapt"]
    outputs = (
        *TrainingAlgorithm.outputs,
        *CURATION_FILES,
        text("VERDICT", "The new model is: better, no different or worse", "verdict"),
        number("DISAGREEMENT", "Disagreement on the pairs kept aside", "disagreement"),
        number("FIRST_DISAGREEMENT", "The starting model's disagreement", "first_disagreement"),
    )

    def tags(self) -> list[str]:
        return [*super().tags(), "seasonstereo", "self-supervised", "multi-date"]
