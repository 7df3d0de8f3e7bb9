"""The Match inspector dock: why the matcher gave a pixel its value."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from qgis.core import QgsPointXY
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtGui import QIcon, QResizeEvent
from qgis.PyQt.QtWidgets import QBoxLayout, QVBoxLayout, QWidget

from ifma.errors import InputError
from ifma.evaluation.scales import SCALES

from .. import RESOURCES
from ..translation import tr
from .catalogue import Catalogue, file_of
from .export import plots_export_button
from .grids import Frame, Grid
from .inspector_engine import InspectorEngine
from .map_tools import PointTool, Sketch
from .match_plots import MATCH_COLOUR, ScorePlot, StepPlot
from .patches import PatchView
from .results import Result
from .theme import TRUTH_COLOUR
from .widgets import GAP_PX, Card, Cards, ResultBox, button, plain_label, row_of

_INVITATION = tr("While Pick is on, click a pixel on the map to see how it was matched.")
_NO_RESULT = tr("Add a DSM or a disparity that IFMA Stereo made, or any result's error map.")
_WIDE_LINES = 38


class InspectorPanel(QWidget):
    def __init__(self, iface: QgisInterface, catalogue: Catalogue) -> None:
        super().__init__()
        self._canvas, self._catalogue = iface.mapCanvas(), catalogue
        self.match: dict = {}
        self._result: Result | None = None
        self._is_open = False
        self.engine, self.tool = InspectorEngine(self), PointTool(self._canvas, self)
        self.marker = Sketch(self._canvas, self)
        self.results, self.cards, self.status = ResultBox.choosing_in(catalogue), Cards(), plain_label()
        self.left, self.right = PatchView(tr("Left image")), PatchView(tr("Right image"))
        self.scores, self.steps = ScorePlot(), StepPlot()
        icon = QIcon(str(RESOURCES / "inspector.svg"))
        self._pick = button(tr("Pick"), icon, tr("Click a pixel on the map"), self._toggle_tool)
        self._pick.setCheckable(True)
        self.tool.setButton(self._pick)
        self._export = plots_export_button(self, {tr("Scores"): self.scores, tr("Steps"): self.steps})
        self._lay_out()
        catalogue.changed.connect(self._on_results)
        self.tool.pointed.connect(self.inspect)
        self.engine.answered.connect(self._on_answer)
        self.scores.hovered.connect(self._follow_scores)

    def set_open(self, is_open: bool) -> None:
        self._is_open, self._result = is_open, None
        if is_open:
            self._on_results()
            self.tool.take_map()
        else:
            self.tool.release_map()
            self._forget()

    def inspect(self, point: QgsPointXY) -> None:
        if not (self._is_open and self._result):
            return
        raster = self._raster_on_top(self._result)
        try:
            column, row = np.floor(Grid(raster, Frame.of(self._canvas)).to_cells([point])[0] + 0.5).tolist()
        except InputError as error:
            self._show({}, str(error))
            return
        self.marker.show(point)
        self.status.setText(tr("Matching…"))
        self.engine.ask({**_request(self._result, raster), "column": column, "row": row})

    def resizeEvent(self, event: QResizeEvent) -> None:
        is_wide = self.width() > max(self.height(), _WIDE_LINES * self.fontMetrics().height())
        direction = QBoxLayout.Direction.LeftToRight if is_wide else QBoxLayout.Direction.TopToBottom
        self._flow.setDirection(direction)
        self._plots.setDirection(direction)
        self._flow.setStretch(0, 2 if is_wide else 0)

    def sizeHint(self) -> QSize:
        """The same before the first click as after it, so that the map does not jump."""
        return QSize(26, 19) * self.fontMetrics().height()

    def _lay_out(self) -> None:
        self._patches = QWidget()
        self._patches.setLayout(row_of(self.left, self.right))
        self._patches.layout().setContentsMargins(0, 0, 0, 0)
        images, reasons = QVBoxLayout(spacing=GAP_PX), QVBoxLayout(spacing=GAP_PX)
        images.addLayout(row_of(self._pick, self.results, self._export, None))
        images.addWidget(self._patches, 100)
        images.addWidget(self.status, 1)
        self._plots = row_of(self.scores, self.steps)
        self._plots.setSpacing(GAP_PX)
        reasons.addWidget(self.cards)
        reasons.addLayout(self._plots)
        self._flow = QBoxLayout(QBoxLayout.Direction.LeftToRight, self)
        self._flow.setContentsMargins(GAP_PX, GAP_PX, GAP_PX, GAP_PX)
        self._flow.addLayout(images, 2)
        self._flow.addLayout(reasons, 3)
        self.setMinimumWidth(22 * self.fontMetrics().height())  # Or a row could never become a column.

    def _raster_on_top(self, result: Result) -> Path:
        """Registration moves a DSM's error map against the DSM, so a click is on the one that shows."""
        files = filter(None, map(file_of, self._canvas.layers()))
        top = next((file for file in files if result.is_shown_by(file)), result.errors)
        return result.errors if result.is_scored_in(top) else result.path

    def _on_results(self) -> None:
        if not self._is_open:
            return
        current = self._catalogue.current
        self.results.offer(self._catalogue.results, current)
        if current is None or current != self._result:
            self._result = current
            self._forget()
            if current:
                self.status.setText(tr("Starting the engine…"))
                self.engine.ask(_request(current, current.errors))

    def _forget(self) -> None:
        self.engine.forget()
        self.marker.clear()
        self._show({}, _NO_RESULT)

    def _toggle_tool(self) -> None:
        if self._canvas.mapTool() is self.tool:
            self.tool.release_map()
        else:
            self.tool.take_map()

    def _on_answer(self, answer: dict) -> None:
        if answer["event"] == "match":
            self._show(answer, " ".join(_remarks(answer)))
        else:
            self._show({}, answer.get("message", _INVITATION))

    def _show(self, match: dict, status: str) -> None:
        self.match = match
        self.status.setText(status)
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop if match else Qt.AlignmentFlag.AlignCenter)
        self._export.setEnabled(bool(match))
        for part in (self.cards, self._patches, self.scores, self.steps):
            part.setVisible(bool(match))
        if match:
            self.cards.show_cards(_cards(match))
            marks = {MATCH_COLOUR: match["right"].get("match"), TRUTH_COLOUR: match["right"].get("truth")}
            self.left.show_patch(match["left"], {MATCH_COLOUR: match["left"]["column"]})
            self.right.show_patch(match["right"], {key: at for key, at in marks.items() if at is not None})
            self.scores.show_match(match)
            self.steps.show_match(match)

    def _follow_scores(self, value: float | None) -> None:
        if value is None or not self.match:
            self.right.point_at(None)
            return
        candidates, columns = zip(*sorted(zip(self.match["candidates"], self.match["candidate_columns"])))
        self.right.point_at(float(np.interp(value, candidates, columns)))


def _request(result: Result, raster: Path) -> dict:
    return {"raster": str(raster), "evaluation": None if result.is_predicted else str(result.folder)}


def _cards(match: dict) -> list[Card]:
    value, truth = match["value"], match["truth"]
    error = None if value is None or truth is None else value - truth

    def card(label: str, number: float | None, form: str, colour: str | None = None) -> Card:
        return Card(label, [("—" if number is None else f"{form.format(number)} {match['unit']}", colour)])

    return [
        card(tr("Result"), value, "{:.2f}", MATCH_COLOUR),
        card(tr("Truth"), truth, "{:.2f}", TRUTH_COLOUR),
        card(tr("Predicted error"), match["uncertainty"], "±{:.2f}"),
        card(tr("True error"), error, "{:+.2f}"),
    ]


def _remarks(match: dict) -> list[str]:
    remarks = []
    if match["value"] is None:
        remarks.append(tr("The {} has no value here.").format(SCALES[match["kind"]].title))
    elif match["filled"]:
        remarks.append(tr("This height was filled in, not matched: the left image may show what hides it."))
    if match["is_own_result"]:
        return [
            *remarks,
            tr("The curves are from matching this spot again, so they may differ a little from the result."),
        ]
    return [*remarks, tr("Another tool made this result; the curves are those of our default model.")]
