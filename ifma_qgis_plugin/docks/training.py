"""The Training dock: starts, stops and resumes a run, and says how it stands."""

from __future__ import annotations

from datetime import timedelta
from pathlib import Path
from typing import Any

from qgis.core import QgsSettings, QgsTask
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QSize, Qt
from qgis.PyQt.QtWidgets import QProgressBar, QVBoxLayout, QWidget

from ..training.live import LiveRun, run_in
from ..training.models import remember_model
from ..training.state import RunState
from ..translation import tr
from .catalogue import Catalogue
from .export import plots_export_button
from .launching import open_algorithm, start_algorithm
from .run_view import RunView
from .run_watcher import RunWatcher
from .theme import FAILURE_COLOUR
from .training_form import TrainingForm
from .widgets import GAP_PX, button, plain_label, qgis_icon, row_of

_LAST_FOLDER, _LAST_MACHINE = "IFMA/lastRunFolder", "IFMA/lastRunMachine"
# A checkpoint does not record these, since a run may carry on with others.
_MACHINE_PARAMETERS = ("DEVICE", "THREADS")
_WARNINGS_SHOWN = 2


class TrainingPanel(QWidget):
    def __init__(self, iface: QgisInterface, catalogue: Catalogue) -> None:
        super().__init__()
        self.run: LiveRun | None = None
        self._waiting_task: QgsTask | None = None
        self._shown = RunState()
        self.form, self.view, self.watcher = TrainingForm(), RunView(), RunWatcher(self)
        self.progress, self.status, self.failure = QProgressBar(), plain_label(), plain_label()
        self.failure.setStyleSheet(f"color: {FAILURE_COLOUR}")
        self.failure.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self._start = button(
            tr("Start"), qgis_icon("mActionStart"), tr("Train in the background"), self._on_start
        )
        self._resume = button(
            tr("Resume"), qgis_icon("mActionStart"), tr("Carry on from the checkpoint"), self._on_start
        )
        self._stop = button(
            tr("Stop"), qgis_icon("mActionStop"), tr("The last checkpoint is kept"), self._on_stop
        )
        self._new = button(
            tr("New run"), qgis_icon("mActionFileNew"), tr("This run stays in its folder"), self._on_new
        )
        self._more = button(
            tr("All options…"), qgis_icon("mActionOptions"), tr("Open the dialog"), self._open_dialog
        )
        plots = {tr("Loss"): self.view.loss, "EPE": self.view.epe, "D1": self.view.d1}
        self._export = plots_export_button(self, plots)
        self._lay_out()
        self.form.folder.box.editTextChanged.connect(self._on_folder)
        self.watcher.looked.connect(self._refresh)
        self.form.folder.set_value(QgsSettings().value(_LAST_FOLDER, "", type=str))
        self._refresh()

    def set_open(self, is_open: bool) -> None:
        """A closed dock reads nothing. Its run goes on."""
        self.watcher.watch(is_open)

    def follow(self, run: LiveRun) -> None:
        self._waiting_task = None
        self.form.folder.set_value(str(run.folder))
        self.form.show_command(run.command)
        self.run = run
        machine = {name: run.parameters[name] for name in _MACHINE_PARAMETERS if run.parameters.get(name)}
        QgsSettings().setValue(_LAST_MACHINE, {str(run.folder): machine})
        self._refresh()

    def shut_down(self) -> None:
        if self._waiting_task is not None:
            self._waiting_task.cancel()

    def sizeHint(self) -> QSize:
        return QSize(28, 45) * self.fontMetrics().height()

    def _lay_out(self) -> None:
        column = QVBoxLayout(self, spacing=GAP_PX)
        column.setContentsMargins(GAP_PX, GAP_PX, GAP_PX, GAP_PX)
        column.addWidget(self.form)
        column.addLayout(
            row_of(self._start, self._resume, self._stop, self._new, None, self._more, self._export)
        )
        for part in (self.progress, self.status, self.failure):
            column.addWidget(part)
        column.addWidget(self.view, 1)
        column.addStretch()

    @property
    def _is_starting(self) -> bool:
        return self._waiting_task is not None

    @property
    def _stopped_early(self) -> LiveRun | None:
        """A run that was stopped before its first checkpoint, so that its folder lacks its options."""
        return self.run if self.run and self.run.stopping.is_set() and not self._shown.notes else None

    def _parameters(self) -> dict[str, Any]:
        if run := self._stopped_early:
            return {**run.parameters, "OUTPUT": str(run.folder), "OVERWRITE": False}
        chosen = self.form.parameters()
        if not self._shown.notes:
            return chosen
        machine = QgsSettings().value(_LAST_MACHINE, {}).get(chosen["OUTPUT"], {})
        movable = {name: chosen[name] for name in ("DATASET", "OUTPUT") if name in chosen}
        return {**self._shown.parameters, **machine, **movable}

    def _on_folder(self) -> None:
        folder = self.form.chosen_folder
        if folder != self.watcher.folder:
            QgsSettings().setValue(_LAST_FOLDER, str(folder or ""))
            self.run = None
            self.watcher.turn_to(folder)
            self._refresh()

    def _on_start(self) -> None:
        self._waiting_task = start_algorithm(f"ifma:{self.form.command}", self._parameters())
        self._waiting_task.executed.connect(self._on_task_end)
        self._refresh()

    def _on_task_end(self) -> None:
        self._waiting_task = None  # A task that is cancelled while it waits never announces its run.

    def _on_stop(self) -> None:
        if self.run:
            self.run.stopping.set()
        self._refresh()

    def _on_new(self) -> None:
        self.form.folder.set_value("")

    def _open_dialog(self) -> None:
        open_algorithm(f"ifma:{self.form.command}", self._parameters())

    def _refresh(self) -> None:
        live = run_in(self.watcher.folder)  # Asked once, since it may end at any moment.
        self.run = live or self.run
        state, is_busy = self.watcher.state or RunState(), self._is_starting or live is not None
        if state.notes and (not self._shown.notes or state.parameters != self._shown.parameters):
            self.form.show_run(state)
        if state.report and not self._shown.report and self.watcher.folder:
            remember_model(self.watcher.folder / Path(state.report["outputs"]["model"]).name)
        if state != self._shown:
            self.view.show_state(state)
        self._shown = state
        is_new = not (state.notes or state.report or self._stopped_early)
        self.form.allow(not (is_busy or self._stopped_early), is_new)
        self._start.setVisible(is_new and not is_busy)
        self._start.setEnabled(self.watcher.state is not None)
        self._resume.setVisible(not (is_new or is_busy or state.report))
        self._stop.setVisible(is_busy)
        self._stop.setEnabled(live is not None and not live.stopping.is_set())
        self._new.setEnabled(self.watcher.folder is not None and not is_busy)
        self._export.setEnabled(bool(state.lines))
        self.view.setVisible(bool(state.lines))
        self.progress.setVisible(is_busy or not is_new)
        self.progress.setMaximum(0 if is_new else 1000)  # With no maximum, the bar shows only activity.
        self.progress.setValue(round(1000 * state.progress))
        warnings = live.warnings if live else state.report.get("warnings", [])
        self.status.setText("\n".join([self._standing(state, live), *_latest(warnings)]))
        failure = (self.run.error if self.run and not is_busy else "") or self.watcher.problem
        self.failure.setText(failure)
        self.failure.setVisible(bool(failure))

    def _standing(self, state: RunState, live: LiveRun | None) -> str:
        step, left_s = state.lines[-1]["step"] if state.lines else 0, state.seconds_left
        left = "" if left_s is None else tr(" · about {} left").format(timedelta(seconds=round(left_s)))
        if self._is_starting:
            return tr("Starting…")
        if live:
            if live.stopping.is_set():
                return tr("Stopping…")
            return tr("{} · step {:,}").format(live.stage, step) + left if state.lines else f"{live.stage}…"
        if state.report:
            finished = tr("Finished after {:,} steps. The model is now in the model lists.").format(step)
            return (
                f"{finished} {state.report['summary'][-1]}"
                if state.report.get("verdict") == "better"
                else finished
            )
        if state.notes:
            return tr("Unfinished, with a checkpoint at step {:,}").format(state.notes["step"]) + left
        if self._stopped_early:
            return tr("Stopped before the first checkpoint. Resume keeps what has been prepared.")
        if self.watcher.folder and self.watcher.state and not self.watcher.problem:
            return tr("This folder holds no run. Start begins one there.")
        return tr("Choose the data and press Start, or choose the folder of an earlier run.")


def _latest(warnings: list[str]) -> list[str]:
    more = len(warnings) - _WARNINGS_SHOWN
    return [
        *warnings[-_WARNINGS_SHOWN:],
        *([tr("And {} more, which the report lists.").format(more)] if more > 0 else []),
    ]
