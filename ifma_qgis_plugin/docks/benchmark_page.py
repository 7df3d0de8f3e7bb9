"""The Accuracy dock's page for a benchmark: what each iteration of a network gains."""

from __future__ import annotations

from itertools import cycle
from pathlib import Path

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QVBoxLayout, QWidget

from ifma.evaluation.curves import CURVE_COLOURS, curves_of
from ifma.evaluation.scales import FIGURE_LABELS

from ..translation import tr
from .curve_plot import Chart, Curve, CurvePlot
from .export import plots_export_button
from .launching import open_page
from .widgets import GAP_PX, Card, Cards, button, plain_label, qgis_icon, row_of

# The outputs that have a figure but no curve.
_CARDS = {"initial": tr("First estimate"), "aligned mono": tr("Aligned mono")}
_DECIMALS = {"epe": 3, "d1": 2}


class BenchmarkPage(QWidget):
    closed = pyqtSignal()

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, visible=False)
        self._folder = Path()
        self._models: list[dict] = []
        self.model, self.figure = QComboBox(minimumContentsLength=8), QComboBox()
        self.model.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        for figure in _DECIMALS:
            self.figure.addItem(FIGURE_LABELS[figure], figure)
        self.cards, self.status = Cards(), plain_label()
        self.errors, self.worse = CurvePlot(), CurvePlot()
        choices = row_of(
            self.model,
            self.figure,
            button("", qgis_icon("mActionAddHtml"), tr("Open the benchmark's report"), self._open_report),
            plots_export_button(self, {tr("Iterations"): self.errors, tr("Worse pairs"): self.worse}),
            button("", qgis_icon("mIconClose"), tr("Close the benchmark"), self.closed.emit),
        )
        choices.setStretch(0, 1)
        column = QVBoxLayout(self, spacing=GAP_PX)
        column.setContentsMargins(GAP_PX, GAP_PX, GAP_PX, GAP_PX)
        column.addLayout(choices)
        column.addWidget(self.cards)
        column.addWidget(self.status)
        column.addWidget(self.errors, 1)
        column.addWidget(self.worse, 1)
        self.model.activated.connect(self._show_choice)
        self.figure.activated.connect(self._show_choice)

    def show_benchmark(self, folder: Path, report: dict) -> None:
        self._folder, self._models = folder, report["models"]
        self.status.setText(f"{folder.name}: {report['summary'][0]}")
        self.model.clear()
        # Every run's model has the same file name, so its folder tells them apart.
        self.model.addItems([str(Path(*Path(own["model"]).parts[-2:])) for own in self._models])
        self._show_choice()

    def _show_choice(self) -> None:
        model, figure = self._models[self.model.currentIndex()], self.figure.currentData()
        rows, label = model["iterations"], FIGURE_LABELS[figure]
        scored = {_CARDS[row["output"]]: row for row in rows if row["output"] in _CARDS} | {
            tr("Final"): model
        }
        cards = [Card(name, [(_text(row[figure], figure), None)]) for name, row in scored.items()]
        if model.get("dsm_mae") is not None:
            spread = "" if model["dsm_deviation"] is None else f" ± {model['dsm_deviation']:.2f}"
            cards.append(Card(tr("DSM MAE"), [(f"{model['dsm_mae']:.2f}{spread} m", None)]))
        self.cards.show_cards([*cards, Card(tr("Time (ms)"), [(f"{model['milliseconds']:,.0f}", None)])])
        absence = (
            tr("No true disparity was scored.")
            if model["epe"] is None
            else tr("This matcher has no iterations.")
        )
        for plot, title, key in (
            (self.errors, tr("{} after each iteration").format(label), figure),
            (self.worse, tr("Pairs worse than after the last plain iteration (%)"), f"pairs_worse_{figure}"),
        ):
            named = zip(curves_of(rows, key).items(), cycle(CURVE_COLOURS))
            curves = [Curve(points, colour, name) for (name, points), colour in named]
            plot.show_chart(Chart(title, tr("Iteration"), curves, absence=absence))

    def _open_report(self) -> None:
        open_page(self._folder / "report.html", self.status.setText)


def _text(value: float | None, figure: str) -> str:
    return "—" if value is None else f"{value:.{_DECIMALS[figure]}f} {'px' if figure == 'epe' else '%'}"
