"""Runs inside the QGIS desktop (qgis --code): follows the tutorial, and takes its screenshots."""

from __future__ import annotations

import os
from typing import Any
from unittest.mock import patch

import processing
from qgis.core import QgsPointXY, QgsProject, QgsRectangle, QgsReferencedRectangle
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QToolBar, QWidget
from qgis.utils import iface, plugins

from devtools import ROOT
from devtools.driving import (
    FOLDER,
    choose_in_menu,
    click,
    on_canvas,
    open_dock,
    pause,
    play,
    press,
    shown_dialog,
    wait_for_map,
    wait_until,
)

SAMPLE = FOLDER / "sample"
_JPEG_QUALITY, _RUN_S = 85, 200
window, project = iface.mainWindow(), QgsProject.instance()


def shoot(widget: QWidget, name: str) -> None:
    iface.messageBar().clearWidgets()
    wait_for_map()
    widget.grab().save(str(ROOT / "docs" / name), quality=_JPEG_QUALITY if name.endswith(".jpg") else 0)


def run_dialog(dialog: Any) -> None:
    dialog.runButton().click()
    wait_until(dialog.runButton().isEnabled, _RUN_S)
    dialog.close()
    plugins["processing"].resultsDock.hide()


def layer_named(name: str) -> Any:
    return project.mapLayersByName(name)[0]


def set_up() -> None:
    for toolbar in window.findChildren(QToolBar, options=Qt.FindChildOption.FindDirectChildrenOnly):
        toolbar.setVisible(toolbar.objectName() in ("mFileToolBar", "mMapNavToolBar", "IfmaToolbar"))
    with patch.dict(os.environ, IFMA_PYTHON=""):
        choose_in_menu("Set up")
    dialog = shown_dialog()
    dialog.plan.setText(dialog.plan.text().replace(str(FOLDER), "~/.local/share"))
    shoot(dialog, "setup.png")
    dialog.close()


def sample() -> None:
    choose_in_menu("Try it")
    shown_dialog().setParameters({"OUTPUT": str(SAMPLE)})
    run_dialog(shown_dialog())
    iface.setActiveLayer(layer_named("Absolute error (dsm)"))
    accuracy, inspector = open_dock("accuracy"), open_dock("inspector")
    window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
    wait_until(lambda: accuracy.figures and inspector.status.text().startswith("While Pick"))
    iface.zoomToActiveLayer()
    wait_for_map()
    extent = iface.activeLayer().extent()
    place = QgsPointXY(extent.xMinimum() + 0.47 * extent.width(), extent.yMinimum() + 0.55 * extent.height())
    click(iface.mapCanvas().viewport(), on_canvas(place))
    wait_until(lambda: inspector.match)
    shoot(window, "desktop.jpg")
    inspector.parent().hide()


def dsm_of_an_area() -> None:
    box = QgsRectangle(layer_named("DSM").extent()).scaled(0.7)
    box = QgsRectangle(*map(round, (box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())))
    area = QgsReferencedRectangle(box, project.crs())
    project.removeAllMapLayers()
    views = [iface.addRasterLayer(str(SAMPLE / f"view_{number}.tif"), f"view_{number}") for number in (1, 2)]
    choose_in_menu("DSM from")
    dialog = shown_dialog()
    dialog.setParameters({"LEFT": views[0].id(), "RIGHT": views[1].id(), "AOI": area})
    dialog.resize(1000, 680)
    shoot(dialog, "dsm_dialog.png")
    run_dialog(dialog)
    project.removeMapLayers([view.id() for view in views])


def compare_by_zone() -> None:
    dsm = layer_named("DSM")
    project.setCrs(dsm.crs())
    squares = {
        "TYPE": 2,
        "EXTENT": dsm,
        "HSPACING": 50,
        "VSPACING": 50,
        "CRS": dsm.crs(),
        "OUTPUT": "memory:",
    }
    zones = project.addMapLayer(processing.run("native:creategrid", squares)["OUTPUT"], False)
    choose_in_menu("Compare with")
    dialog = shown_dialog()
    dialog.setParameters(
        {"PREDICTION": dsm.id(), "REFERENCE": str(SAMPLE / "truth_dsm.tif"), "ZONES": zones.id()}
    )
    run_dialog(dialog)
    accuracy = open_dock("accuracy")
    wait_until(lambda: accuracy.figures and not accuracy.figures.results[0].is_predicted)
    iface.setActiveLayer(dsm)
    iface.zoomToActiveLayer()
    pause(2)
    shoot(window, "zones.jpg")
    press(accuracy, "Go to next worst area")
    wait_until(lambda: accuracy.note.text().startswith("Worst area 1"))


play(set_up, sample, dsm_of_an_area, compare_by_zone)
