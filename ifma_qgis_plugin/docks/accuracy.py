"""The Accuracy dock: puts the user's choices to the workers, and shows their answers."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsPointXY, QgsProject
from qgis.gui import QgisInterface, QgsFilterLineEdit
from qgis.PyQt.QtCore import QSize, Qt, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QCheckBox, QLabel, QSplitter, QTabWidget, QVBoxLayout, QWidget

from ifma.evaluation.regions import ALL
from ifma.evaluation.scales import BINS

from ..translation import tr
from . import error_layers
from .areas import Query
from .background import Worker
from .benchmark_page import BenchmarkPage
from .catalogue import Catalogue, file_layers
from .evaluation_buttons import EvaluationButtons
from .export import export_button, plot_entries
from .figures import Figures, Row, measure
from .grids import Frame
from .histogram import Histogram
from .profiler import Profiler
from .region_table import RegionTable, title_of
from .scopes import VIEW, ScopeBar
from .spotlight import Spotlight
from .theme import RESULT_COLOURS
from .walk import Walk
from .widgets import GAP_PX, Card, Cards, ResultBox, button, plain_label, qgis_icon, row_of
from .wins import Wins, wins_path, write_wins

_SETTLING_MS = 15
_ROWS_WITHOUT_FILTER = 24
_NO_RESULT = tr(
    "There is no result in this project yet.\n\nAdd a DSM or a disparity that IFMA Stereo made, compare "
    "any tool's result with a reference, or open the folder of an evaluation or a benchmark."
)


class AccuracyPanel(QTabWidget):
    pointed = pyqtSignal(QgsPointXY)

    def __init__(self, iface: QgisInterface, catalogue: Catalogue) -> None:
        super().__init__(documentMode=True, tabBarAutoHide=True)
        self._iface, self._canvas, self._catalogue = iface, iface.mapCanvas(), catalogue
        self.figures: Figures | None = None
        self._is_open = False
        self._build()
        self._lay_out()
        self._connect()

    def set_open(self, is_open: bool) -> None:
        """A closed dock computes nothing, and leaves nothing on the map."""
        self._is_open = is_open
        if is_open:
            self._on_results()
        else:
            self.scopes.put_away()
            self.profiler.tool.release_map()
            self._stop()

    def shut_down(self) -> None:
        self._canvas.extentsChanged.disconnect(self._on_view)
        self._canvas.destinationCrsChanged.disconnect(self._ask_again)
        QgsProject.instance().cleared.disconnect(self._forget_places)
        self._iface.projectRead.disconnect(self._on_results)

    def sizeHint(self) -> QSize:
        return QSize(28, 45) * self.fontMetrics().height()

    def _build(self) -> None:
        self.first, self.second = (
            ResultBox.choosing_in(self._catalogue),
            ResultBox(tr("A second result to compare")),
        )
        self.scopes, self.cards, self.table = ScopeBar(self._canvas), Cards(), RegionTable()
        self.histogram, self.profiler = Histogram(), Profiler(self._canvas, self, self._query)
        self.buttons, self.benchmark = EvaluationButtons(self._iface, self._catalogue), BenchmarkPage(self)
        self.status, self.note, self.empty = plain_label(), plain_label(), plain_label()
        self.filter = QgsFilterLineEdit(placeholderText=tr("Find a region"))
        self.colour_blind = QCheckBox(
            tr("Colour-blind"), toolTip=tr("Colour-blind-safe error maps, or the paper's colours")
        )
        self.spotlight, self.walk = Spotlight(self._canvas, self), Walk(self._canvas, self)
        self._measurer, self._comparer = Worker(self, self._show_figures), Worker(self, self._show_wins)
        self._asking = QTimer(self, singleShot=True, interval=_SETTLING_MS, timeout=self._ask)
        self._lighting = QTimer(self, singleShot=True, interval=_SETTLING_MS, timeout=self._light)

        entries = {
            (tr("Table"), "csv"): self.table.regions.save,
            **plot_entries(tr("Plot"), lambda: self.tabs.currentWidget()),
        }
        self._export = export_button(self, entries)
        self._worst = button(
            tr("Go to next worst area"),
            qgis_icon("mActionZoomToSelected"),
            tr("Largest errors first"),
            self._go_to_worst,
        )
        self._wins = button(
            tr("Which wins"),
            qgis_icon("mIconRaster"),
            tr("Add a layer of where each is closer"),
            self._find_wins,
        )
        self._clear = button(
            "", qgis_icon("mActionDeselectAll"), tr("Clear the lights and marks"), self._clear_marks
        )

    def _lay_out(self) -> None:
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(self.histogram, tr("Histogram"))
        self.tabs.addTab(self.profiler.plot, tr("Profile"))
        splitter = QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        splitter.addWidget(self.table)
        splitter.addWidget(self.tabs)
        splitter.setSizes([1000, 1000])
        self._letters = [
            QLabel(f"<b style='color:{colour}'>&nbsp;{letter}&nbsp;</b>")
            for letter, colour in zip("AB", RESULT_COLOURS)
        ]
        self._body = QWidget()
        body = QVBoxLayout(self._body, spacing=GAP_PX)
        body.setContentsMargins(0, 0, 0, 0)
        body.addLayout(row_of(self._letters[0], self.first, self._letters[1], self.second, self._wins))
        for part in (self.scopes, self.cards, self.status, self.filter):
            body.addWidget(part)
        body.addWidget(splitter, 1)
        body.addLayout(row_of(self._worst, self.profiler.button, None, self._clear))
        self.empty.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.addTab(QWidget(), tr("Result"))
        self.tabBar().setDrawBase(False)
        whole = QVBoxLayout(self.widget(0), spacing=GAP_PX)
        whole.setContentsMargins(GAP_PX, GAP_PX, GAP_PX, GAP_PX)
        whole.addLayout(row_of(self.buttons, self._export, None, self.colour_blind))
        whole.addWidget(self._body, 1)
        whole.addWidget(self.empty, 1)
        whole.addWidget(self.note)
        self.note.setMinimumHeight(self.fontMetrics().height())

    def _connect(self) -> None:
        self._catalogue.changed.connect(self._on_results)
        self.second.activated.connect(self._on_results)
        self.scopes.changed.connect(self._ask_again)
        self.table.region_picked.connect(self._on_region)
        self.histogram.bins_picked.connect(self._on_bins)
        self.filter.textChanged.connect(self.table.regions.filter)
        self.colour_blind.clicked.connect(self._on_palette)
        self.profiler.tool.activated.connect(lambda: self.tabs.setCurrentWidget(self.profiler.plot))
        self.buttons.told.connect(self.note.setText)
        self.buttons.benchmark_opened.connect(self._show_benchmark)
        self.benchmark.closed.connect(self._close_benchmark)
        self.walk.told.connect(self.note.setText)
        self.walk.arrived.connect(self.pointed)
        self._measurer.failed.connect(self._show_failure)
        for worker in (self._comparer, self.profiler.worker, self.spotlight.worker, self.walk.worker):
            worker.failed.connect(self.note.setText)
        self._canvas.extentsChanged.connect(self._on_view)
        self._canvas.destinationCrsChanged.connect(self._ask_again)
        QgsProject.instance().cleared.connect(self._forget_places)
        self._iface.projectRead.connect(self._on_results)

    def _query(self) -> Query:
        results = tuple(result for result in (self.first.chosen, self.second.chosen) if result)
        return Query(results, self.scopes.shapes(), Frame.of(self._canvas))

    @property
    def _palette(self) -> str:
        return error_layers.COLOUR_BLIND if self.colour_blind.isChecked() else error_layers.PAPER

    def _on_results(self) -> None:
        results, current = self._catalogue.results, self._catalogue.current
        if not self._is_open:
            return
        self.first.offer(results, current)
        is_scored = current is not None and not current.is_predicted
        rivals = [
            other
            for other in results
            if current
            and is_scored
            and other != current
            and other.scale is current.scale
            and not other.is_predicted
        ]
        self.second.offer([None, *rivals], self.second.chosen)
        for part in (*self._letters, self._wins):
            part.setVisible(self.second.chosen is not None)
        self.buttons.set_scored(is_scored)
        self.colour_blind.setEnabled(current is not None)
        self._body.setVisible(current is not None)
        self.empty.setVisible(current is None)
        self.empty.setText("\n\n".join([_NO_RESULT, *self._catalogue.problems]))
        self._show_failure(tr("Reading…"))
        self._comparer.cancel()
        if current is None:
            self._forget_places()
            self._stop()
            return
        if self.table.region not in current.regions:
            self.table.pick(ALL)
        self.filter.setVisible(len(current.regions) > _ROWS_WITHOUT_FILTER)
        if self.filter.isHidden():
            self.filter.clear()
        self.colour_blind.setChecked(error_layers.palette_of(current) == error_layers.COLOUR_BLIND)
        error_layers.recolour(results)
        self._ask_again()
        self.profiler.trace()

    def _stop(self) -> None:
        self._asking.stop()
        self._measurer.cancel()
        self._clear_marks()

    def _forget_places(self) -> None:
        self.scopes.put_away()
        self._clear_marks()

    def _on_view(self) -> None:
        if self.scopes.scope == VIEW:
            if not self.walk.is_moving:
                self.walk.forget()
            self._asking.start()
        self._lighting.start()

    def _ask_again(self) -> None:
        self.walk.forget()
        self._measurer.cancel()
        self._asking.start()
        self._lighting.start()

    def _ask(self) -> None:
        if self._is_open and self.first.chosen:
            self._measurer.start(measure(self._query()))

    def _light(self) -> None:
        region, bins = self.table.region, self.histogram.bins
        if self._is_open and self.first.chosen and (region != ALL or bins):
            self.spotlight.show(self._query(), region, bins, self._palette)
        else:
            self.spotlight.clear()

    def _show_figures(self, figures: Figures) -> None:
        self.figures = figures
        self.table.regions.show_figures(figures)
        self._export.setEnabled(True)
        self._show_region()

    def _show_failure(self, message: str) -> None:
        self.figures = None
        self.table.regions.show_figures(Figures((), [], False))
        self._export.setEnabled(False)
        self.cards.show_cards([])
        self.histogram.show_nothing()
        self.status.setText(message)

    def _picked_row(self, figures: Figures) -> Row:
        return next((row for row in figures.rows if row.region == self.table.region), figures.rows[0])

    def _show_region(self) -> None:
        figures = self.figures
        if figures is None:
            return
        row, mark = self._picked_row(figures), "≈" if figures.is_sample else ""
        colours = RESULT_COLOURS if len(figures.results) > 1 else (None,)
        cards = []
        for name, label in list(figures.labels.items())[:4]:
            texts = [figures.text(own, name) for own in row.figures]
            cards.append(
                Card(
                    label, list(zip((mark + text if text[0].isdigit() else text for text in texts), colours))
                )
            )
        self.cards.show_cards(cards)
        self.histogram.show_row(figures, row, self._palette)
        remarks = [title_of(row.region), *figures.remarks, *self._catalogue.problems]
        self.status.setText(self.scopes.advice or " · ".join(remarks))

    def _on_region(self) -> None:
        self.walk.forget()
        self._show_region()
        self._on_bins()

    def _on_bins(self) -> None:
        self._lighting.start()
        bins, figures = self.histogram.bins, self.figures
        if not (figures and (bins or self.table.region != ALL)):
            self.note.clear()
            return
        scale, what = figures.results[0].scale, title_of(self.table.region)
        if bins:
            low, high, unit = bins.start * scale.bin_width, bins.stop * scale.bin_width, scale.unit
            span = (
                tr("{:g} {} or more").format(low, unit)
                if bins.stop == BINS
                else tr("{:g} to {:g} {}").format(low, high, unit)
            )
            what += tr(", errors of {}").format(span)
        self.note.setText(
            tr("Lit on the map: {}").format(what) + (tr(", of A.") if len(figures.results) > 1 else ".")
        )

    def _on_palette(self) -> None:
        error_layers.choose_palette(self._palette)
        error_layers.recolour(self._catalogue.results)
        self._show_region()
        self._lighting.start()

    def _clear_marks(self) -> None:
        self.table.pick(ALL)
        self.histogram.pick(None)
        self.spotlight.clear()
        self.walk.forget()
        self.profiler.clear()
        self.note.clear()

    def _go_to_worst(self) -> None:
        self.walk.go_on(self._query(), self.table.region)

    def _find_wins(self) -> None:
        query = self._query()
        older = [layer.id() for file, layer in file_layers() if file == wins_path(query.results)]
        QgsProject.instance().removeMapLayers(older)
        self.note.setText(tr("Comparing the two…"))
        self._comparer.start(write_wins(Query(query.results, None, query.frame)))

    def _show_wins(self, wins: Wins) -> None:
        error_layers.show_on_top(wins.layer())
        self._clear_marks()

    def _show_benchmark(self, folder: Path, report: dict) -> None:
        self.benchmark.show_benchmark(folder, report)
        self.addTab(self.benchmark, tr("Benchmark"))
        self.setCurrentWidget(self.benchmark)

    def _close_benchmark(self) -> None:
        self.removeTab(self.indexOf(self.benchmark))
