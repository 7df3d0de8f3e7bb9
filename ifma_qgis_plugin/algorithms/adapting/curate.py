"""ifma:curate"""

from __future__ import annotations

from ifma.options import COMMANDS

from ..base import LEARNING_GROUP, EngineAlgorithm
from ..outputs import DEVICE_USED, REPORT, SECONDS, file, folder, number, optional

CURATION_FILES = (
    file("TABLE", "Table of pairs", "table"),
    file("CONTACT_SHEET", "Contact sheet", "contact_sheet"),
)


class CurateAlgorithm(EngineAlgorithm):
    command = COMMANDS["curate"]
    toolbox_group = LEARNING_GROUP
    makes_layers = False
    outputs = (
        *CURATION_FILES,
        *optional(folder("KEPT_PAIRS", "The kept pairs, with their labels", "kept")),
        number("SCORED", "Pairs scored", "scored"),
        number("KEPT", "Pairs kept", "kept"),
        REPORT,
        DEVICE_USED,
        SECONDS,
    )

    def tags(self) -> list[str]:
        return [*super().tags(), "seasonstereo", "pairs", "multi-date"]
