"""The Accuracy dock's buttons that make and open evaluations."""

from __future__ import annotations

from pathlib import Path

from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QFileDialog, QWidget

from ifma.errors import InputError

from .. import RESOURCES
from ..translation import tr
from .catalogue import Catalogue
from .error_layers import show_error_map
from .launching import open_algorithm, open_page
from .results import benchmark_in, evaluation_in
from .widgets import button, qgis_icon, row_of


class EvaluationButtons(QWidget):
    told = pyqtSignal(str)
    benchmark_opened = pyqtSignal(object, object)  # Its folder and its report.

    def __init__(self, iface: QgisInterface, catalogue: Catalogue) -> None:
        super().__init__()
        self._iface, self._catalogue = iface, catalogue
        icon = QIcon(str(RESOURCES / "accuracy.svg"))
        evaluate = button(
            tr("Compare with a reference…"), icon, tr("Score a DSM or a disparity"), self._open_dialog
        )
        hint = tr("Open an evaluation's or a benchmark's folder")
        browse = button("", qgis_icon("mActionFileOpen"), hint, self._browse)
        self._map = button(
            "", qgis_icon("mActionAddRasterLayer"), tr("Show the error map"), self._show_error_map
        )
        self._report = button("", qgis_icon("mActionAddHtml"), tr("Open the HTML report"), self._open_report)
        self.setLayout(row_of(evaluate, browse, self._map, self._report))
        self.layout().setContentsMargins(0, 0, 0, 0)

    def set_scored(self, is_scored: bool) -> None:
        self._map.setEnabled(is_scored)
        self._report.setEnabled(is_scored)

    def open_folder(self, folder: Path) -> None:
        try:
            benchmark, result = benchmark_in(folder), evaluation_in(folder)
        except (InputError, OSError) as error:
            self.told.emit(str(error))
            return
        if benchmark:
            self.benchmark_opened.emit(folder, benchmark)
        elif result:
            self._iface.setActiveLayer(show_error_map(result))
            self._iface.zoomToActiveLayer()
        else:
            self.told.emit(
                tr("{} holds no evaluation or benchmark. Choose the folder with its report.json.").format(
                    folder
                )
            )

    def _open_dialog(self) -> None:
        result = self._catalogue.current
        open_algorithm("ifma:evaluate", {"PREDICTION": str(result.path)} if result else {})

    def _browse(self) -> None:
        if folder := QFileDialog.getExistingDirectory(self, tr("Open an evaluation or a benchmark")):
            self.open_folder(Path(folder))

    def _show_error_map(self) -> None:
        if self._catalogue.current:
            show_error_map(self._catalogue.current)

    def _open_report(self) -> None:
        if self._catalogue.current:
            open_page(self._catalogue.current.folder / "report.html", self.told.emit)
