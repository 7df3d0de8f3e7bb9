"""A feedback that also hands each line of its log to a function."""

from __future__ import annotations

from collections.abc import Callable

from qgis.core import QgsProcessingFeedback, QgsProcessingMultiStepFeedback


class Tee(QgsProcessingMultiStepFeedback):
    def __init__(self, inner: QgsProcessingFeedback, on_line: Callable[[str], object]) -> None:
        super().__init__(1, inner)
        self._inner, self._on_line = inner, on_line

    def setProgressText(self, text: str) -> None:
        self._on_line(text)
        self._inner.setProgressText(text)

    def pushInfo(self, info: str) -> None:
        self._on_line(info)
        self._inner.pushInfo(info)

    def pushCommandInfo(self, info: str) -> None:
        self._on_line(info)
        self._inner.pushCommandInfo(info)

    def pushConsoleInfo(self, info: str) -> None:
        self._on_line(info)
        self._inner.pushConsoleInfo(info)

    def pushWarning(self, warning: str) -> None:
        self._on_line(warning)
        self._inner.pushWarning(warning)
