"""How the matcher decided: its scores along the search range, and its estimate at each step."""

from __future__ import annotations

import numpy as np

from ifma.evaluation.scales import SCALES

from .plots import Plot, value_label
from .theme import RESULT_COLOURS, TRUTH_COLOUR, faded

MATCH_COLOUR = RESULT_COLOURS[0]


class MatchPlot(Plot):
    def __init__(self) -> None:
        super().__init__()
        self.match: dict = {}

    def show_match(self, match: dict) -> None:
        self.match = match
        self.redraw()

    def mark_values(self, angle: int) -> list[float]:
        marks = {TRUTH_COLOUR: self.match["truth"], MATCH_COLOUR: self.match["value"]}
        known = {colour: value for colour, value in marks.items() if value is not None}
        for colour, value in known.items():
            self.guide(value, colour, angle)
        return list(known.values())


class ScorePlot(MatchPlot):
    def draw(self) -> None:
        if not self.match:
            return
        candidates, ((name, scores), *others) = self.match["candidates"], self.match["scores"].items()
        self.name("Score along the search range", value_label(SCALES[self.match["kind"]]), "")
        colour = RESULT_COLOURS[1]
        self.curve(candidates, scores, colour, name, fillLevel=0, brush=faded(colour, 0.25))
        for name, other in others:
            self.curve(candidates, other, self.theme.soft_ink, name, width=1.2)
        shown = [*candidates, *self.mark_values(90)]
        every = np.concatenate(list(self.match["scores"].values()))
        low, high = min(every.min(), 0), max(every.max(), 1)
        self.setRange(xRange=(min(shown), max(shown)), yRange=(low, high + 0.25 * (high - low)), padding=0.02)
        is_peak_on_the_left = candidates[int(np.argmax(scores))] < np.mean(candidates)
        self.place_legend(float(is_peak_on_the_left), 0)


class StepPlot(MatchPlot):
    def draw(self) -> None:
        if not self.match:
            return
        values = [step["value"] for step in self.match["steps"]]
        names = [step["name"].removeprefix("Iteration ") for step in self.match["steps"]]
        self.name("Estimate at each step", "Step, or iteration", value_label(SCALES[self.match["kind"]]))
        self.getAxis("bottom").setTicks([list(enumerate(names))])
        shown = [*values, *self.mark_values(0)]
        self.curve(np.arange(len(values)), values, self.theme.ink)
        self.dots(np.arange(len(values)), values, self.theme.ink)
        # At least one candidate's worth, so that a steady estimate looks steady.
        spacing = abs(self.match["candidates"][1] - self.match["candidates"][0])
        middle, reach = (max(shown) + min(shown)) / 2, 0.6 * max(np.ptp(shown), spacing)
        self.setRange(xRange=(-0.6, len(values) - 0.4), yRange=(middle - reach, middle + reach), padding=0)
