"""Saving plots and tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QRectF
from qgis.PyQt.QtGui import QImage, QPaintDevice, QPainter
from qgis.PyQt.QtSvg import QSvgGenerator
from qgis.PyQt.QtWidgets import QFileDialog, QMenu, QMessageBox, QToolButton, QWidget

from ..translation import tr
from .plots import Plot
from .widgets import button, qgis_icon, tooltip

_PNG_SCALE = 3
_LAST_FOLDER = "IFMA/lastExportFolder"


def save_plot(plot: Plot, path: Path) -> None:
    """As SVG or PNG, by the suffix."""
    frame = plot.viewport().rect()

    def paint(device: QPaintDevice) -> None:
        painter = QPainter()
        if not painter.begin(device):
            raise OSError(tr("the file cannot be opened"))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        plot.render(painter, QRectF(frame), frame)
        painter.end()

    if path.suffix == ".svg":
        drawing = QSvgGenerator()
        drawing.setFileName(str(path))
        drawing.setResolution(plot.logicalDpiX())
        drawing.setSize(frame.size())
        drawing.setViewBox(frame)
        paint(drawing)
        return
    image = QImage(frame.size() * _PNG_SCALE, QImage.Format.Format_RGB32)
    image.setDevicePixelRatio(_PNG_SCALE)
    plot.pen_scale = _PNG_SCALE
    plot.redraw()
    paint(image)
    plot.pen_scale = 1
    plot.redraw()
    if not image.save(str(path), "PNG"):
        raise OSError(tr("the file cannot be opened"))


def export_button(parent: QWidget, entries: dict[tuple[str, str], Callable[[Path], None]]) -> QToolButton:
    """A menu with an entry for each (what, suffix), which asks for a file and gives it to the writer."""
    made = button("", qgis_icon("mActionFileSave"), tr("Export"))
    made.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
    menu = QMenu(made)
    for (what, suffix), write in entries.items():
        action = menu.addAction(tr("{} as {}…").format(what, suffix.upper()))
        action.triggered.connect(lambda _, choice=(what, suffix, write): _ask_and_write(parent, *choice))
    made.setMenu(menu)
    return made


def plot_entries(what: str, plot: Callable[[], Plot]) -> dict[tuple[str, str], Callable[[Path], None]]:
    return {(what, suffix): lambda path: save_plot(plot(), path) for suffix in ("png", "svg")}


def plots_export_button(parent: QWidget, plots: Mapping[str, Plot]) -> QToolButton:
    entries = {}
    for what in plots:
        entries.update(plot_entries(what, partial(plots.__getitem__, what)))
    return export_button(parent, entries)


def _ask_and_write(parent: QWidget, what: str, suffix: str, write: Callable[[Path], None]) -> None:
    start = Path(QgsSettings().value(_LAST_FOLDER, str(Path.home())), f"{what.lower()}.{suffix}")
    name, _ = QFileDialog.getSaveFileName(parent, tr("Export"), str(start), f"{suffix.upper()} (*.{suffix})")
    if not name:
        return
    path = Path(name if name.endswith(f".{suffix}") else f"{name}.{suffix}")
    QgsSettings().setValue(_LAST_FOLDER, str(path.parent))
    try:
        write(path)
    except OSError as error:
        QMessageBox.warning(
            parent, tr("Export"), tooltip(tr("{} was not written: {}.").format(path, error.strerror or error))
        )
