"""The window “Set up the engine”, in front of ifma:setup."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingException
from qgis.gui import QgsCollapsibleGroupBoxBasic, QgsFileWidget
from qgis.PyQt.QtGui import QFontDatabase
from qgis.PyQt.QtWidgets import (
    QCheckBox,
    QComboBox,
    QDialog,
    QFormLayout,
    QMessageBox,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from ifma.extras import EXTRAS

from ..algorithms.setup import BASE_PYTHON, BUILD, INSTALL, PYQTGRAPH, REMOVE, REPAIR, WHEELS
from ..docks.launching import open_algorithm
from ..docks.widgets import plain_label, row_of
from ..engine.environment import Record
from ..engine.interpreter import NotSetUpError, chosen_interpreter, find_interpreter, managed_environment
from ..engine.plan import Plan, plan_for
from ..translation import tr
from .job import Job


class SetupDialog(QDialog):
    """Closing it leaves a set-up going, among QGIS's tasks."""

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, windowTitle=tr("Set up IFMA Stereo's engine"))
        self.job, self._action = Job(), INSTALL
        self.status, self.plan, self.stage = plain_label(), plain_label(), plain_label()
        font = self.status.font()
        font.setBold(True)
        self.status.setFont(font)
        self.progress, self.log = QProgressBar(), QPlainTextEdit(readOnly=True)
        self.log.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        self.log.setPlaceholderText(tr("The log appears here."))
        self._options = self._make_options()
        self._install = QPushButton(tr("Set up engine"), default=True, clicked=lambda: self.start(INSTALL))
        self._repair = QPushButton(tr("Repair"), clicked=lambda: self._start_if_sure(REPAIR))
        self._remove = QPushButton(tr("Remove"), clicked=lambda: self._start_if_sure(REMOVE))
        self._cancel = QPushButton(tr("Cancel"), clicked=lambda: self.job.cancel())
        self._sample = QPushButton(tr("Try it on a sample scene…"), clicked=lambda: self._try_sample())
        close = QPushButton(tr("Close"), clicked=lambda: self.close())
        layout = QVBoxLayout(self)
        for part in (self.status, self.plan, self._options):
            layout.addWidget(part)
        layout.addLayout(row_of(self._install, self._cancel, None, self._repair, self._remove))
        for part in (self.progress, self.stage):
            layout.addWidget(part)
        layout.addWidget(self.log, 1)
        layout.addLayout(row_of(self._sample, None, close))
        self.resize(44 * self.fontMetrics().height(), 30 * self.fontMetrics().height())
        self.job.logged.connect(self.log.appendPlainText)
        self.job.staged.connect(self.stage.setText)
        self.job.progressed.connect(self._show_progress)
        self.job.ended.connect(self._on_end)

    def open_with(self, extra: str = "") -> None:
        if extra:
            self.extras[extra].setChecked(True)
            self._options.setCollapsed(False)
        self._refresh()
        self.show()
        self.raise_()

    def start(self, action: str) -> None:
        if self.job.is_running:
            return
        self._action = action
        self.log.clear()
        self.progress.reset()
        parameters = {
            "ACTION": action,
            "BUILD": self.build.currentText(),
            "EXTRAS": ",".join(self._ticked()),
            "BASE_PYTHON": self.base_python.filePath() or None,
            "WHEELS": self.wheels.filePath() or None,
        }
        self.job.start("ifma:setup", parameters)
        self._refresh()

    def _make_options(self) -> QgsCollapsibleGroupBoxBasic:
        box = QgsCollapsibleGroupBoxBasic(tr("Options"))
        form = QFormLayout(box)
        self.build, self.base_python, self.wheels = QComboBox(), QgsFileWidget(), QgsFileWidget()
        self.build.addItems(BUILD.suggestions)
        self.build.currentTextChanged.connect(self._refresh)
        self.wheels.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        for option, field in ((BUILD, self.build), (BASE_PYTHON, self.base_python), (WHEELS, self.wheels)):
            field.setToolTip(f"<qt>{tr(option.help)}</qt>")
            form.addRow(tr(option.label), field)
        for field in (self.base_python, self.wheels):
            field.fileChanged.connect(self._refresh)
        self.extras = {name: QCheckBox(f"{name}: {tr(extra.purpose)}") for name, extra in EXTRAS.items()}
        for index, tick in enumerate(self.extras.values()):
            tick.clicked.connect(self._refresh)
            form.addRow("" if index else tr("Extras"), tick)
        box.setCollapsed(True)
        return box

    def _ticked(self) -> list[str]:
        return [name for name, tick in self.extras.items() if tick.isChecked()]

    def _plan(self, afresh: bool) -> Plan:
        afresh = afresh or bool(self.base_python.filePath())
        return plan_for(
            managed_environment(), self.build.currentText(), self._ticked(), self.wheels.filePath(), afresh
        )

    def _refresh(self) -> None:
        is_idle, is_ready, record = not self.job.is_running, False, None
        try:
            python, is_ready = find_interpreter(), True
            own = tr("The engine runs in your own interpreter, {}.").format(python)
            status = own if chosen_interpreter() else tr("The engine is ready.")
        except QgsProcessingException as error:
            status = error.fault if isinstance(error, NotSetUpError) else str(error)
        try:
            record = managed_environment().record()
            if is_idle:
                self.plan.setText(self._plan(afresh=False).describe())
        except QgsProcessingException as error:
            self.plan.setText(str(error))
        self.status.setText(status if is_idle else tr("Working. You can close this window meanwhile."))
        for name, tick in self.extras.items():
            is_installed = record is not None and record.is_finished and name in record.extras
            tick.setChecked(tick.isChecked() or is_installed)
            tick.setEnabled(not is_installed)
        for part in (self._install, self._options):
            part.setEnabled(is_idle)
        self._repair.setEnabled(is_idle and bool((record or Record()).build))
        self._remove.setEnabled(is_idle and record is not None)
        self._cancel.setEnabled(not is_idle)
        self._sample.setEnabled(is_idle and is_ready)

    def _start_if_sure(self, action: str) -> None:
        question = tr("This deletes the engine's packages. Your models and runs are kept.")
        try:
            if action == REPAIR:
                question = f"{tr('This makes the engine anew.')} {self._plan(afresh=True).describe()}"
        except QgsProcessingException as error:
            self.stage.setText(str(error))
            return
        buttons = QMessageBox.StandardButton
        box = QMessageBox(
            QMessageBox.Icon.Question, self.windowTitle(), question, buttons.Ok | buttons.Cancel, self
        )
        box.setTextFormat(self.plan.textFormat())
        box.setDefaultButton(buttons.Cancel)
        if box.exec() == buttons.Ok:
            self.start(action)

    def _show_progress(self, percent: float) -> None:
        self.progress.setValue(round(percent))

    def _on_end(self, results: dict[str, Any] | None) -> None:
        if results is None:
            self.progress.reset()
            self.stage.setText(self.job.error or tr("Cancelled."))
        else:
            self.progress.setValue(100)
            self.stage.setText(tr("Done. The log is in {}.").format(results["LOG"]))
        self._refresh()
        if results is not None and self._action == PYQTGRAPH:
            self.close()

    def _try_sample(self) -> None:
        self.close()
        open_algorithm("ifma:sample", {})
