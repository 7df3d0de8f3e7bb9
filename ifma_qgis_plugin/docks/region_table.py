"""The sortable table of regions. Only the rows in sight are ever formatted."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.PyQt.QtCore import QAbstractTableModel, QEvent, QItemSelection, QModelIndex, QRectF, Qt, pyqtSignal
from qgis.PyQt.QtGui import QFont, QPainter
from qgis.PyQt.QtWidgets import (
    QAbstractItemView,
    QHeaderView,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from ifma.evaluation.regions import ALL, CLASS_GROUP, ORDINARY, ZONE_GROUP, Region
from ifma.evaluation.scales import FIGURE_LABELS
from ifma.evaluation.tables import write_csv

from ..translation import tr
from .figures import QUANTILES, Figures, Row
from .theme import RESULT_COLOURS, faded
from .widgets import tooltip

Role = Qt.ItemDataRole
_SHORT_LABELS = {
    FIGURE_LABELS[name]: label
    for name, label in {
        "completeness": tr("Compl. (%)"),
        "pixels": tr("Pixels"),
        "within_3px": tr("Pixels (≤ 3 px)"),
        "within_1m": "≤ 1 m (%)",
    }.items()
}


class RegionModel(QAbstractTableModel):
    """After the name, a column is a figure of one result."""

    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.figures = Figures((), [], False)
        self.rows: list[Row] = []
        self.columns: list[tuple[str, int]] = []
        self.largest = 0.0
        self._order, self._wanted = (-1, Qt.SortOrder.AscendingOrder), ""

    def show_figures(self, figures: Figures) -> None:
        self.figures = figures
        self._arrange()

    def filter(self, text: str) -> None:
        self._wanted = text.casefold()
        self._arrange()

    def sort(self, column: int, order: Qt.SortOrder) -> None:
        self._order = column, order
        self._arrange()

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return 1 + len(self.columns)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        if orientation != Qt.Orientation.Horizontal or role not in (Role.DisplayRole, Role.ToolTipRole):
            return None
        if not 0 < section <= len(self.columns):
            return tr("Region")
        name, owner = self.columns[section - 1]
        label = self.figures.labels[name]
        if role == Role.ToolTipRole:
            return tooltip(tr("{} of {}").format(label, self.figures.results[owner].name))
        words, bracket, unit = (
            _SHORT_LABELS.get(label, label).replace(tr("Predicted"), tr("Pred.")).partition(" (")
        )
        if len(self.figures.results) > 1:
            return f"{words}\n{'AB'[owner]}{bracket}{unit}"
        return f"{words}\n({unit}" if unit else words

    def data(self, index: QModelIndex, role: int = Role.DisplayRole) -> Any:
        row = self.rows[index.row()]
        if index.column() == 0:
            if role == Role.ToolTipRole:
                return tooltip(f"{row.region.group}: {row.region.name}")
            return title_of(row.region) if role == Role.DisplayRole else None
        name, owner = self.columns[index.column() - 1]
        if role == Role.DisplayRole:
            return self.figures.text(row.figures[owner], name)
        if role == Role.TextAlignmentRole:
            return Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        if role == Role.FontRole and self._wins(row, name, owner):
            font = QFont(self.parent().font())
            font.setBold(True)
            return font
        return None

    def save(self, path: Path) -> None:
        """The rows as they are sorted and filtered, with every figure."""
        figures, scale = self.figures, self.figures.results[0].scale
        bins = [f"{label} {scale.unit} (%)" for label in scale.bin_labels]
        header = ["Result", "Group", "Region", "Basis", *figures.labels.values(), *bins]
        basis = ("predicted, " if figures.results[0].is_predicted else "") + (
            "reduced sample" if figures.is_sample else "every pixel"
        )
        lines = [
            [
                result.name,
                row.region.group,
                row.region.name,
                basis,
                *map(own.get, figures.labels),
                *own["histogram"],
            ]
            for row in self.rows
            for result, own in zip(figures.results, row.figures)
            if own
        ]
        write_csv(path, header, lines)

    def _wins(self, row: Row, name: str, owner: int) -> bool:
        values = [own.get(name) for own in row.figures]
        if len(values) < 2 or None in values:
            return False
        lead = row.figures[1 - owner][name] - row.figures[owner][name]
        return lead < 0 if name == "completeness" else lead > 0

    def _arrange(self) -> None:
        self.beginResetModel()
        results, (column, order) = self.figures.results, self._order
        names = list(self.figures.labels) if results else []
        if len(results) > 1:
            names = [*results[0].scale.headline, "completeness"]
        self.columns = [(name, owner) for name in names for owner in range(len(results))]
        rows = [row for row in self.figures.rows if self._wanted in title_of(row.region).casefold()]
        is_descending = order == Qt.SortOrder.DescendingOrder
        if column == 0:
            rows.sort(key=lambda row: title_of(row.region).casefold(), reverse=is_descending)
        elif 0 < column <= len(self.columns):
            (name, owner), sign = self.columns[column - 1], -1 if is_descending else 1
            # Empty regions come last either way.
            rows.sort(
                key=lambda row: (not (own := row.figures[owner]).get("pixels"), sign * (own.get(name) or 0))
            )
        self.rows = rows
        self.largest = max((own.get(names[0]) or 0 for row in rows for own in row.figures), default=0)
        self.endResetModel()


def title_of(region: Region) -> str:
    """A name that needs no heading above it, since rows are sorted."""
    if region == ORDINARY:
        return tr("No hard type")
    return f"{region.group} {region.name}" if region.group in (CLASS_GROUP, ZONE_GROUP) else region.name


class _Bars(QStyledItemDelegate):
    """A bar behind the main figure, so that the worst regions stand out."""

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        super().paint(painter, option, index)
        model = index.model()
        if 0 < index.column() <= len(model.figures.results) and model.largest:
            name, owner = model.columns[index.column() - 1]
            bar = QRectF(option.rect).adjusted(2, 2, -2, -2)
            bar.setWidth(
                bar.width() * (model.rows[index.row()].figures[owner].get(name) or 0) / model.largest
            )
            painter.fillRect(bar, faded(RESULT_COLOURS[owner], 0.3))


class RegionTable(QTableView):
    region_picked = pyqtSignal()

    def __init__(self) -> None:
        super().__init__(
            showGrid=False, wordWrap=False, toolTip=tr("Click a region to light its pixels on the map.")
        )
        self.region = ALL
        self.regions = RegionModel(self)
        self.setModel(self.regions)
        self.setItemDelegate(_Bars(self))
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.setSelectionMode(QAbstractItemView.SelectionMode.SingleSelection)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.verticalHeader().hide()
        self.verticalHeader().setMinimumSectionSize(1)
        self.verticalHeader().setDefaultSectionSize(round(self.fontMetrics().height() * 1.3))
        self.horizontalHeader().setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.setSortingEnabled(True)
        self.regions.modelReset.connect(self._restore)
        self.selectionModel().selectionChanged.connect(self._on_selection)

    def pick(self, region: Region) -> None:
        if region != self.region:
            self.region = region
            self._restore()
            self.region_picked.emit()

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Resize:
            self._fit_columns()
        return super().viewportEvent(event)

    def _on_selection(self, selected: QItemSelection) -> None:
        if selected.indexes():
            self.pick(self.regions.rows[selected.indexes()[0].row()].region)

    def _restore(self) -> None:
        self._fit_columns()
        self.clearSelection()
        for index, row in enumerate(self.regions.rows):
            if self.region != ALL and row.region == self.region:
                self.selectRow(index)

    def _fit_columns(self) -> None:
        """By the headings and the row All, whose counts are the longest; measuring every row is slow."""
        model, metrics = self.regions, self.fontMetrics()
        space, used = metrics.horizontalAdvance("0"), 0
        for column, (name, owner) in enumerate(model.columns, 1):
            texts = model.headerData(column, Qt.Orientation.Horizontal).splitlines()
            texts += ["00.00", model.figures.text(model.figures.rows[0].figures[owner], name)]
            margin = space * (4 if column == self.horizontalHeader().sortIndicatorSection() else 3 / 2)
            self.setColumnWidth(column, max(map(metrics.horizontalAdvance, texts)) + round(margin))
            used += 0 if name in QUANTILES else self.columnWidth(column)  # Names come before those.
        self.setColumnWidth(0, max(self.viewport().width() - used, 13 * space))
