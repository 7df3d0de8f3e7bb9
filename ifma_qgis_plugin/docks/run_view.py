"""A training run's figures, curves and sample error maps."""

from __future__ import annotations

from qgis.PyQt.QtWidgets import QVBoxLayout, QWidget

from ifma.evaluation.scales import FIGURE_LABELS

from ..training.metrics import having
from ..training.state import RunState
from ..translation import tr
from .curve_plot import Chart, Curve, CurvePlot
from .samples import SamplesView
from .theme import MARK_COLOUR, RESULT_COLOURS
from .widgets import GAP_PX, Card, Cards, row_of


class RunView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.cards, self.samples = Cards(), SamplesView()
        self.loss, self.epe, self.d1 = CurvePlot(), CurvePlot(), CurvePlot()
        validations = row_of(self.epe, self.d1)
        validations.setSpacing(GAP_PX)
        column = QVBoxLayout(self, spacing=GAP_PX)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(self.cards)
        column.addWidget(self.loss, 3)
        column.addLayout(validations, 4)
        column.addWidget(self.samples, 6)

    def show_state(self, state: RunState) -> None:
        validations, best = state.validations, state.best
        losses = Curve(_points("loss", having("loss", state.lines)), RESULT_COLOURS[1])
        self.loss.show_chart(
            Chart(tr("Training loss"), tr("Step"), [losses], absence=tr("No step yet"), has_dots=False)
        )
        for figure, plot in (("epe", self.epe), ("d1", self.d1)):
            curve = Curve(_points(figure, validations), RESULT_COLOURS[0])
            mark = (best["step"], best[figure]) if best else None
            plot.show_chart(
                Chart(tr("Validation {}").format(FIGURE_LABELS[figure]), tr("Step"), [curve], mark)
            )
        self.samples.show_png(state.samples)
        self.cards.show_cards(_cards(validations[0], best) if best else [])


def _points(figure: str, lines: list[dict]) -> list[tuple[float, float]]:
    return [(line["step"], line[figure]) for line in lines]


def _cards(first: dict, best: dict) -> list[Card]:
    return [
        Card(tr("First EPE (px)"), [(f"{first['epe']:.3f}", None)]),
        Card(tr("Best EPE (px)"), [(f"{best['epe']:.3f}", MARK_COLOUR)]),
        Card(tr("Its D1 (%)"), [(f"{best['d1']:.2f}", None)]),
        Card(tr("Its step"), [(f"{best['step']:,}", None)]),
    ]
