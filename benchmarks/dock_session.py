"""What dock.py times inside QGIS. A time runs from the user's action until the dock has been painted."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from qgis.core import QgsPointXY, QgsProject, QgsRectangle
from qgis.PyQt.QtCore import QPoint, QTimer
from qgis.PyQt.QtWidgets import QWidget
from qgis.utils import iface

from devtools.driving import (
    FOLDER,
    add_raster,
    click,
    drag,
    on_canvas,
    open_dock,
    play,
    press,
    record,
    wait_for_map,
    wait_until,
)

RUNS = 7
canvas = iface.mapCanvas()
seconds: dict[str, list[float]] = defaultdict(list)
record["seconds"] = seconds


def timed(action: Callable[[], object], widget: QWidget, stages: Mapping[str, Callable[[], object]]) -> None:
    start = time.monotonic()
    action()
    for what, is_reached in stages.items():
        wait_until(is_reached)
        widget.repaint()
        seconds[what].append(time.monotonic() - start)


def point_in(extent: QgsRectangle, across: float, down: float) -> QgsPointXY:
    return QgsPointXY(extent.xMinimum() + across * extent.width(), extent.yMaximum() - down * extent.height())


def show(folder: str) -> None:
    QgsProject.instance().clear()
    add_raster(FOLDER / folder / "absolute_error.tif", "Absolute error")
    wait_for_map()
    iface.zoomToActiveLayer()
    wait_for_map()


def time_figures(scope: str, action: Callable[[], object]) -> None:
    panel, beats = open_dock("accuracy"), [time.monotonic()]
    old, pulse = panel.figures, QTimer(interval=5, timeout=lambda: beats.append(time.monotonic()))
    pulse.start()
    stages = {
        f"{scope}: first figures": lambda: panel.figures is not old,
        f"{scope}: exact figures": lambda: not panel.figures.is_sample,
    }
    timed(action, panel, stages)
    pulse.stop()
    seconds[f"{scope}: longest pause of QGIS"].append(float(np.diff([*beats, time.monotonic()]).max()))


def time_accuracy() -> None:
    panel = open_dock("accuracy")
    show("large_evaluation")
    whole = iface.activeLayer().extent()
    for run in range(RUNS):
        press(panel, "Box")
        wait_for_map()
        ends = (on_canvas(point_in(whole, share, share)) for share in (0.002 * run, 1))
        time_figures("Box of nearly all", partial(drag, canvas.viewport(), *ends))
    press(panel, "Map view")
    for run in range(RUNS):
        wait_for_map()
        time_figures("Map view of all", partial(canvas.zoomToFeatureExtent, whole.scaled(1 + run / 100)))
    for run in range(RUNS):
        wait_for_map()
        time_figures("Whole layer", partial(press, panel, "Whole layer"))
        place = panel.table.visualRect(panel.table.model().index(run + 1, 0)).center()
        lights = panel.spotlight.worker
        stages = {"Lighting a region": partial(has_ended, lights, [])}
        timed(partial(click, panel.table.viewport(), place), canvas, stages)
        press(panel, "Clear the lights")


def has_ended(worker: Any, seen: list[bool]) -> bool:
    seen.append(worker.is_busy)
    return any(seen) and not seen[-1]


def time_zones() -> None:
    panel = open_dock("accuracy")
    show("zoned")
    header, whole = panel.table.horizontalHeader(), iface.activeLayer().extent()
    press(panel, "Map view")
    for run in range(RUNS):
        wait_for_map()
        time_figures("4,900 zones, 768 px", partial(canvas.zoomToFeatureExtent, whole.scaled(1 + run / 100)))
        heading = QPoint(header.sectionViewportPosition(1) + header.sectionSize(1) // 2, 8)
        timed(partial(click, header.viewport(), heading), panel, {"4,900 zones: sorting": lambda: True})
    press(panel, "Whole layer")


def time_inspector() -> None:
    show("dsm_evaluation")
    start, panel = time.monotonic(), open_dock("inspector")
    wait_until(lambda: panel.status.text().startswith("While Pick"))
    seconds["Inspector: starting its engine"].append(time.monotonic() - start)
    extent = iface.activeLayer().extent()
    for across, down in np.random.default_rng(0).uniform(0.1, 0.9, (3 * RUNS, 2)):
        stages = {"Inspector: a click": lambda: panel.match and panel.status.text() != "Matching…"}
        timed(partial(click, canvas.viewport(), on_canvas(point_in(extent, across, down))), panel, stages)


play(time_accuracy, time_zones, time_inspector)
