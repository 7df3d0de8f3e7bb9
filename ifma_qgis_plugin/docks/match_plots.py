"""How the matcher decided: its scores along the search range, and its estimate at each step."""

from __future__ import annotations

import numpy as np

from ifma.evaluation.scales import SCALES

from ..translation import tr
from .plots import Plot, value_label
from .theme import RESULT_COLOURS, TRUTH_COLOUR, faded

MATCH_COLOUR = RESULT_COLOURS[0]
_MOST_NAMES = 12


class MatchPlot(Plot):
    def __init__(self) -> None:
        super().__init__()
        self.match: dict = {}

    def show_match(self, match: dict) -> None:
        self.match = match
        self.redraw()

    def mark_values(self) -> list[float]:
        marks = {TRUTH_COLOUR: self.match["truth"], MATCH_COLOUR: self.match["value"]}
        known = {colour: value for colour, value in marks.items() if value is not None}
        for colour, value in known.items():
            self.guide(value, colour)
        return list(known.values())


class ScorePlot(MatchPlot):
    def draw(self) -> None:
        if not self.match:
            return
        candidates, ((name, scores), *others) = self.match["candidates"], self.match["scores"].items()
        self.name(tr("Score along the search range"), value_label(SCALES[self.match["kind"]]), "")
        colour = RESULT_COLOURS[1]
        self.curve(candidates, scores, colour, name, fillLevel=0, brush=faded(colour, 0.25))
        for name, other in others:
            self.curve(candidates, other, self.theme.soft_ink, name, width=1.2)
        shown = [*candidates, *self.mark_values()]
        every = np.concatenate(list(self.match["scores"].values()))
        low, high = min(every.min(), 0), max(every.max(), 1)
        self.setRange(xRange=(min(shown), max(shown)), yRange=(low, high + 0.3 * (high - low)), padding=0.02)
        is_peak_on_the_left = candidates[int(np.argmax(scores))] < np.mean(candidates)
        self.place_legend(float(is_peak_on_the_left), 0)


class StepPlot(MatchPlot):
    def draw(self) -> None:
        if not self.match:
            return
        values = [step["value"] for step in self.match["steps"]]
        names, places = [step["name"] for step in self.match["steps"]], np.arange(len(values))
        self.name(tr("Estimate at each step"), value_label(SCALES[self.match["kind"]]), "")
        self.invertY()
        self.getAxis("left").setTicks([list(enumerate(names))[:: -(1 + len(names) // _MOST_NAMES)]])
        shown = [*values, *self.mark_values()]
        self.curve(values, places, self.theme.ink)
        self.dots(values, places, self.theme.ink)
        # At least one candidate's worth, so that a steady estimate looks steady.
        spacing = abs(self.match["candidates"][1] - self.match["candidates"][0])
        middle, reach = (max(shown) + min(shown)) / 2, 0.6 * max(np.ptp(shown), spacing)
        self.setRange(xRange=(middle - reach, middle + reach), yRange=(-0.6, len(values) - 0.4), padding=0)
