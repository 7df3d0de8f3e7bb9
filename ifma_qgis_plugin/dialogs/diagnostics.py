"""The window that shows the diagnostics report."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtGui import QFontDatabase
from qgis.PyQt.QtWidgets import QApplication, QDialog, QPlainTextEdit, QPushButton, QVBoxLayout, QWidget

from ..diagnostics import diagnostics
from ..docks.widgets import row_of
from ..translation import tr
from .job import Job


class DiagnosticsDialog(QDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, windowTitle=tr("IFMA Stereo's diagnostics"))
        self.job, self.report = Job(), QPlainTextEdit(readOnly=True)
        self.report.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        copy = QPushButton(tr("Copy"), default=True, clicked=lambda: self._copy())
        layout = QVBoxLayout(self)
        layout.addWidget(self.report)
        layout.addLayout(row_of(copy, None, QPushButton(tr("Close"), clicked=lambda: self.close())))
        self.resize(50 * self.fontMetrics().height(), 28 * self.fontMetrics().height())
        self.job.ended.connect(self._on_end)

    def check(self) -> None:
        """Show what QGIS knows at once, and the engine's part when it comes."""
        self.report.setPlainText(diagnostics([tr("Testing the engine…")]))
        self.show()
        self.raise_()
        if not self.job.is_running:
            self.job.start("ifma:doctor", {})

    def _on_end(self, results: dict[str, Any] | None) -> None:
        self.report.setPlainText(diagnostics([results["SUMMARY"] if results else self.job.error]))

    def _copy(self) -> None:
        QApplication.clipboard().setText(self.report.toPlainText())
