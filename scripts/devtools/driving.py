"""For scripts that run inside the QGIS desktop and use it as a person would."""

from __future__ import annotations

import faulthandler
import json
import os
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

from qgis.core import QgsApplication, QgsPointXY, QgsProject, QgsRasterLayer
from qgis.PyQt.QtCore import QEvent, QEventLoop, QPoint, QPointF, Qt, QTimer
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtWidgets import (
    QAbstractButton,
    QAction,
    QComboBox,
    QDialog,
    QDockWidget,
    QFileDialog,
    QWidget,
)
from qgis.utils import iface, plugins

from devtools.desktop import RECORD_FILE, SCREEN_PX, TASK_VARIABLE

TASK = json.loads(os.environ[TASK_VARIABLE])
FOLDER = Path(TASK["folder"])
record: dict[str, Any] = {"errors": []}
_PATIENCE_S = 60


def play(*steps: Callable[[], None]) -> None:
    """Do the steps once QGIS is up, save the record and quit. Errors in signal handlers count too."""

    def session() -> None:
        try:
            iface.mainWindow().setGeometry(0, 0, *SCREEN_PX)
            for name in ("Browser", "Browser2"):
                iface.mainWindow().findChild(QDockWidget, name).hide()
            for step in steps:
                step()
        except Exception:
            record["errors"].append(traceback.format_exc())
        (FOLDER / RECORD_FILE).write_text(json.dumps(record), encoding="utf-8")
        QgsProject.instance().clear()
        pause(1)  # QGIS 3.22 never exits while a map is being drawn.
        QgsApplication.exit()

    faulthandler.enable()  # After a crash, QGIS shows only the main thread's C++ frames.
    sys.excepthook = lambda *error: record["errors"].append("".join(traceback.format_exception(*error)))
    QTimer.singleShot(0, session)


def pause(seconds: float) -> None:
    loop = QEventLoop()
    QTimer.singleShot(int(seconds * 1000), loop.quit)
    loop.exec()


def wait_until(condition: Callable[[], object], patience_s: float = _PATIENCE_S) -> float:
    """Return the seconds that it took."""
    start = time.monotonic()
    while not condition():
        if time.monotonic() - start > patience_s:
            raise TimeoutError("It never happened.")
        pause(0.005 if patience_s <= _PATIENCE_S else 0.1)
    return time.monotonic() - start


def wait_for_map() -> None:
    pause(0.3)
    wait_until(lambda: not iface.mapCanvas().isDrawing())


def open_dock(name: str) -> Any:
    """Return its panel."""
    dock = getattr(plugins["ifma_stereo"].desktop, name)
    if dock.isHidden():
        dock.toggleVisibilityAction().trigger()
    return dock.panel


def choose_in_menu(label: str) -> None:
    """The one entry of Raster ▸ IFMA Stereo whose text starts so."""
    (menu,) = (own.menu() for own in iface.rasterMenu().actions() if own.text() == "IFMA Stereo")
    (action,) = (own for own in menu.actions() if own.text().startswith(label))
    action.trigger()


def add_raster(path: Path | str, name: str) -> QgsRasterLayer:
    layer = QgsProject.instance().addMapLayer(QgsRasterLayer(str(path), name), False)
    QgsProject.instance().layerTreeRoot().insertLayer(0, layer)
    iface.setActiveLayer(layer)
    return layer


def send_mouse(widget: QWidget, kind: QEvent.Type, place: QPoint, is_held: bool) -> None:
    left, none = Qt.MouseButton.LeftButton, Qt.MouseButton.NoButton
    changed = none if kind == QEvent.Type.MouseMove else left
    places = QPointF(place), QPointF(widget.mapToGlobal(place))
    event = QMouseEvent(kind, *places, changed, left if is_held else none, Qt.KeyboardModifier.NoModifier)
    QgsApplication.sendEvent(widget, event)


def drag(widget: QWidget, start: QPoint, end: QPoint) -> None:
    send_mouse(widget, QEvent.Type.MouseButtonPress, start, True)
    if end != start:
        send_mouse(widget, QEvent.Type.MouseMove, end, True)
    send_mouse(widget, QEvent.Type.MouseButtonRelease, end, False)


def click(widget: QWidget, place: QPoint) -> None:
    drag(widget, place, place)


def press(panel: QWidget, label: str) -> None:
    """The one button whose text or name starts so."""
    buttons = panel.findChildren(QAbstractButton)
    (found,) = (own for own in buttons if (own.text() or own.accessibleName()).startswith(label))
    if not found.isVisible():
        raise LookupError(f"{label} is hidden.")
    click(found, QPoint(10, found.height() // 2))


def choose(box: QComboBox, name: str) -> None:
    box.showPopup()
    pause(0.6)  # Qt takes a quicker click for the one that opened the list.
    view = box.view()
    place = view.visualRect(box.model().index(box.findText(name), 0)).intersected(view.rect()).center()
    send_mouse(view.viewport(), QEvent.Type.MouseMove, place, False)
    click(view.viewport(), place)


def export(panel: QWidget, label: str, name: str) -> None:
    (action,) = (action for action in panel.findChildren(QAction) if action.text().startswith(label))
    with patch.object(QFileDialog, "getSaveFileName", return_value=(str(FOLDER / name), "")):
        action.trigger()


def shown_dialog() -> Any:
    windows = QgsApplication.topLevelWidgets()
    (dialog,) = (own for own in windows if isinstance(own, QDialog) and own.isVisible())
    return dialog


def on_canvas(point: QgsPointXY) -> QPoint:
    place = iface.mapCanvas().getCoordinateTransform().transform(point)
    return QPoint(round(place.x()), round(place.y()))


def in_plot(plot: Any, x: float, y: float) -> QPoint:
    return plot.mapFromScene(plot.getViewBox().mapViewToScene(QPointF(x, y)))
