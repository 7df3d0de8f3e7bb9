"""Colours that read on a light and on a dark theme."""

from __future__ import annotations

from dataclasses import dataclass

from qgis.PyQt.QtGui import QColor, QPalette
from qgis.PyQt.QtWidgets import QWidget

# Told apart with any common colour blindness.
RESULT_COLOURS = ("#2b8fdd", "#ec8a1c")
TRUTH_COLOUR = "#00b386"
MARK_COLOUR = "#ff2d95"
FAILURE_COLOUR = "#e5484d"


def faded(colour: QColor | str, opacity: float) -> QColor:
    copy = QColor(colour)
    copy.setAlphaF(opacity)
    return copy


@dataclass(frozen=True)
class Theme:
    paper: QColor
    ink: QColor

    @classmethod
    def of(cls, widget: QWidget) -> Theme:
        # QGIS's themes leave plain widgets transparent and without a colour for text, but not windows.
        if widget.window().palette().color(QPalette.ColorRole.WindowText).lightnessF() > 0.5:
            return cls(QColor("#242424"), QColor("#e6e6e6"))
        return cls(QColor("white"), QColor("#24292f"))

    @property
    def soft_ink(self) -> QColor:
        return faded(self.ink, 0.68)

    @property
    def rule(self) -> QColor:
        return faded(self.ink, 0.14)
