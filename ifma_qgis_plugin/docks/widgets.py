"""Small parts that the docks share. Names come from users' files, so no text is taken as markup."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from html import escape

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QRectF, QSize, Qt
from qgis.PyQt.QtGui import QColor, QFont, QFontMetrics, QIcon, QPainter, QPaintEvent
from qgis.PyQt.QtWidgets import QBoxLayout, QComboBox, QHBoxLayout, QLabel, QSizePolicy, QToolButton, QWidget

from ..translation import tr
from .catalogue import Catalogue
from .results import Result
from .theme import Theme

GAP_PX = 6


def plain_label(text: str = "") -> QLabel:
    label = QLabel(text, wordWrap=True)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    return label


def tooltip(text: str) -> str:
    return "<qt>" + escape(text).replace("\n", "<br>") + "</qt>"


def qgis_icon(name: str) -> QIcon:
    return QgsApplication.getThemeIcon(f"/{name}.svg")


def button(text: str, icon: QIcon, hint: str, on_click: Callable[[], object] | None = None) -> QToolButton:
    made = QToolButton(text=text, icon=icon, toolTip=hint, accessibleName=text or hint, autoRaise=not text)
    made.setToolButtonStyle(
        Qt.ToolButtonStyle.ToolButtonTextBesideIcon if text else Qt.ToolButtonStyle.ToolButtonIconOnly
    )
    if on_click:
        made.clicked.connect(lambda: on_click())
    return made


def row_of(*parts: QWidget | None) -> QBoxLayout:
    """None is a stretch."""
    row = QHBoxLayout(spacing=GAP_PX // 2)
    for part in parts:
        if part is None:
            row.addStretch()
        else:
            row.addWidget(part, int(isinstance(part, ResultBox)))
    return row


class ResultBox(QComboBox):
    def __init__(self, hint: str) -> None:
        super().__init__(toolTip=hint, minimumContentsLength=8)
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.setMaximumWidth(24 * self.fontMetrics().height())
        self._choices: Sequence[Result | None] = ()

    @classmethod
    def choosing_in(cls, catalogue: Catalogue) -> ResultBox:
        box = cls(tr("The result to show. It follows the layer that you select."))
        box.activated.connect(lambda index: catalogue.choose(catalogue.results[index]))
        return box

    @property
    def chosen(self) -> Result | None:
        return self._choices[self.currentIndex()] if self._choices else None

    def offer(self, choices: Sequence[Result | None], chosen: Result | None) -> None:
        self._choices = choices
        self.clear()
        self.addItems([choice.name if choice else tr("No second result") for choice in choices])
        errors = [choice and choice.errors for choice in choices]
        self.setCurrentIndex(errors.index(chosen.errors) if chosen and chosen.errors in errors else 0)
        self.setEnabled(any(choices))


@dataclass(frozen=True)
class Card:
    """`values` are texts with their colours; None is the theme's."""

    label: str
    values: Sequence[tuple[str, str | None]]


class Cards(QWidget):
    """Headline figures in large type."""

    _VALUE_SCALE = 1.45

    def __init__(self) -> None:
        super().__init__()
        self.cards: Sequence[Card] = ()
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Fixed)

    def show_cards(self, cards: Sequence[Card]) -> None:
        self.cards = cards
        texts = (f"{card.label}: {', '.join(text for text, _ in card.values)}" for card in cards)
        self.setToolTip(tooltip("\n".join(texts)))
        self.updateGeometry()
        self.update()

    def sizeHint(self) -> QSize:
        line, values = self.fontMetrics().height(), max((len(card.values) for card in self.cards), default=1)
        return QSize(18 * line, round(line * (1.7 + self._VALUE_SCALE * values)))

    def paintEvent(self, event: QPaintEvent) -> None:
        if not self.cards:
            return
        painter, theme, line = QPainter(self), Theme.of(self), self.fontMetrics().height()
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        width = (self.width() + GAP_PX) / len(self.cards)

        def write(text: str, place: QRectF, scale: float, colour: QColor) -> None:
            font = QFont(self.font())
            font.setBold(scale > 1)
            fitting = (place.width() - 2 * GAP_PX) / max(QFontMetrics(font).horizontalAdvance(text), 1)
            font.setPointSizeF(self.fontInfo().pointSizeF() * min(scale, fitting))
            painter.setFont(font)
            painter.setPen(colour)
            painter.drawText(place, Qt.AlignmentFlag.AlignCenter, text)

        for index, card in enumerate(self.cards):
            frame = QRectF(index * width + 0.5, 0.5, width - GAP_PX - 1, self.height() - 1)
            painter.setPen(theme.rule)
            painter.setBrush(theme.paper)
            painter.drawRoundedRect(frame, 5, 5)
            place = QRectF(frame.left(), frame.top() + line / 3, frame.width(), line)
            write(card.label, place, 0.9, theme.soft_ink)
            for text, colour in card.values:
                place = QRectF(frame.left(), place.bottom(), frame.width(), line * self._VALUE_SCALE)
                write(text, place, self._VALUE_SCALE, QColor(colour or theme.ink))
