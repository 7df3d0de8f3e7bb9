"""Runs inside the QGIS desktop: works two docks with the mouse, and records what they show."""

import os
import shutil
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsPointXY,
    QgsProject,
    QgsRaster,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QEvent, QPoint, Qt
from qgis.PyQt.QtWidgets import QDockWidget, QFileDialog, QLabel, QToolBar
from qgis.utils import iface, loadPlugin, plugins, startPlugin, unloadPlugin

from devtools.driving import (
    FOLDER,
    TASK,
    add_raster,
    choose,
    click,
    drag,
    export,
    in_plot,
    on_canvas,
    open_dock,
    pause,
    play,
    press,
    record,
    send_mouse,
    shown_dialog,
    wait_for_map,
    wait_until,
)

canvas, project = iface.mapCanvas(), QgsProject.instance()


def accuracy():
    return open_dock("accuracy")


def shoot(name):
    wait_for_map()
    iface.mainWindow().grab().save(str(Path(TASK["screenshots"], f"docks_{name}.png")))


def figures_after(action):
    """Every answer that the action brings, up to the exact one."""
    panel, answers = accuracy(), []
    pause(0.1)

    def keep():
        if panel.figures is not None and not any(panel.figures is seen for seen in answers):
            answers.append(panel.figures)

    old = panel.figures
    answers.append(old)
    panel.table.regions.modelReset.connect(keep)
    action()
    wait_until(lambda: len(answers) > 1 and not answers[-1].is_sample)
    panel.table.regions.modelReset.disconnect(keep)
    return answers[1:]


def rows_after(action):
    return {row.region.name: row.figures for row in figures_after(action)[-1].rows}


def table():
    model = accuracy().table.model()
    columns = range(model.columnCount())
    return [[model.index(row, column).data() for column in columns] for row in range(model.rowCount())]


def start_over(path, name):
    project.clear()
    wait_until(lambda: accuracy().figures is None)
    rows = rows_after(lambda: add_raster(path, name))
    project.setCrs(iface.activeLayer().crs())
    pause(0.2)
    iface.zoomToActiveLayer()
    return rows


def spot(across, down):
    return QPoint(round(across * canvas.viewport().width()), round(down * canvas.viewport().height()))


def corners_of(sketch):
    return [[point.x(), point.y()] for point in sketch.shape.vertices()]


def draw_box(first, last):
    figures_after(lambda: press(accuracy(), "Box"))
    rows = rows_after(lambda: drag(canvas.viewport(), first, last))
    return {"rows": rows, "corners": corners_of(accuracy().scopes.box)}


def save_map(name):
    pause(0.1)
    wait_until(lambda: not accuracy().spotlight.worker.is_busy)
    wait_for_map()
    canvas.viewport().grab().save(str(FOLDER / f"{name}.png"))
    extent = canvas.extent()
    record[name] = [extent.xMinimum(), extent.yMaximum(), extent.width(), extent.height()]


def open_without_pyqtgraph():
    record["imported_early"] = "pyqtgraph" in sys.modules
    sys.modules["pyqtgraph"] = None
    with patch.dict(os.environ, XDG_DATA_HOME=str(FOLDER)):  # Nor a private copy of the developer's.
        accuracy()
    dock = plugins["ifma_stereo"].desktop.accuracy
    record["advice"] = dock.widget().findChild(QLabel).text()
    del sys.modules["pyqtgraph"]
    pause(0.1)
    dock.try_again()
    open_dock("inspector")
    shoot("empty")


def follow_scopes():
    record["whole"] = start_over(Path(TASK["zoned"], "absolute_error.tif"), "Absolute error")
    record["table"] = table()
    header = accuracy().table.horizontalHeader()
    for name in ("sorted_once", "sorted_twice"):
        click(header.viewport(), QPoint(header.sectionViewportPosition(1) + header.sectionSize(1) // 2, 8))
        record[name] = table()
    model = accuracy().table.model()
    record["tooltips"] = [
        model.index(row, 0).data(Qt.ItemDataRole.ToolTipRole) for row in range(len(table()))
    ]
    for label, name in (("Table as CSV", "table"), ("Plot as PNG", "plot.png"), ("Plot as SVG", "plot.svg")):
        export(accuracy(), label, name)
    record["box"] = draw_box(spot(0.42, 0.2), spot(0.6, 0.7))

    zones = QgsVectorLayer(TASK["zones"], "Zones")
    project.addMapLayer(zones)
    project.layerTreeRoot().findLayer(zones).setItemVisibilityChecked(False)
    figures_after(lambda: press(accuracy(), "Selection"))
    record["no_selection"] = [accuracy().status.text(), table()[0][1:]]
    record["selection"] = rows_after(lambda: zones.selectByExpression("name like '<b>%'"))
    project.setCrs(QgsCoordinateReferenceSystem("EPSG:4326"))
    record["selection_in_degrees"] = rows_after(lambda: press(accuracy(), "Selection"))
    project.setCrs(project.mapLayersByName("Absolute error")[0].crs())
    project.removeMapLayer(zones)

    figures_after(lambda: press(accuracy(), "Map view"))
    inner = project.mapLayersByName("Absolute error")[0].extent().scaled(0.3)
    record["view"] = {"rows": rows_after(lambda: canvas.setExtent(inner))}
    view = canvas.extent()
    record["view"]["corners"] = [[view.xMinimum(), view.yMinimum()], [view.xMaximum(), view.yMaximum()]]
    figures_after(lambda: press(accuracy(), "Whole layer"))
    canvas.zoomToFullExtent()


def light_pixels():
    panel = accuracy()
    row = [line[0] for line in table()].index("Height edges")
    index = panel.table.model().index(row, 0)
    panel.table.scrollTo(index)
    click(panel.table.viewport(), panel.table.visualRect(index).center())
    save_map("lit_region")
    drag(panel.histogram.viewport(), in_plot(panel.histogram, 2.5, 50), in_plot(panel.histogram, 5.5, 50))
    save_map("lit_bins")
    shoot("lit")
    press(panel, "Clear the lights")
    save_map("paper")
    press(panel, "Colour-blind")
    save_map("colour_blind")


def inspect_at(point):
    panel = open_dock("inspector")
    old = panel.match
    if canvas.mapTool() is not panel.tool:
        press(panel, "Pick")
    click(canvas.viewport(), on_canvas(point))
    wait_until(lambda: panel.match is not old and panel.status.text() != "Matching…")
    return {"match": panel.match, "status": panel.status.text(), "point": corners_of(panel.marker)[0]}


def inspect_matches():
    panel, centre = open_dock("inspector"), canvas.extent().center()
    record["inspected"] = inspect_at(centre)
    record["engines"] = [int(panel.engine.process.processId())]
    pause(0.2)
    place = in_plot(panel.scores, panel.match["value"], 0.5)
    send_mouse(panel.scores.viewport(), QEvent.Type.MouseMove, place, False)
    record["hovered_column"] = panel.right.cursor_column
    record["outside"] = inspect_at(canvas.getCoordinateTransform().toMapCoordinates(spot(0.01, 0.5)))
    record["engines"].append(int(panel.engine.process.processId()))
    panel.engine.process.kill()
    record["after_death"] = inspect_at(centre)
    record["engines"].append(int(panel.engine.process.processId()))


def compare_and_walk():
    panel = accuracy()
    add_raster(Path(TASK["coarse"], "error.tif"), "Signed error")
    wait_until(lambda: panel.first.currentText() == "sgm")
    figures_after(lambda: choose(panel.first, "dsm"))
    record["compared"] = rows_after(lambda: choose(panel.second, "sgm"))
    press(panel, "Which wins")
    wait_until(lambda: project.mapLayersByName("Which wins: dsm or sgm"))
    record["wins"] = project.mapLayersByName("Which wins: dsm or sgm")[0].source()

    press(panel, "Profile")
    drag(canvas.viewport(), spot(0.45, 0.4), spot(0.56, 0.62))
    wait_until(lambda: panel.profiler.plot.profile)
    profile = panel.profiler.plot.profile
    record["profile"] = {
        "points": [[point.x(), point.y()] for point in profile.points],
        "length": profile.distances[-1],
        "result": profile.values[0].tolist(),
        "reference": profile.reference.tolist(),
    }
    shoot("compared")
    panel.tabs.setCurrentIndex(0)

    figures_after(lambda: choose(panel.second, "No second result"))
    record["worst"] = []
    for number in (1, 2):
        press(panel, "Go to next worst")
        wait_until(lambda number=number: f"Worst area {number} " in panel.note.text())
        is_in_view = canvas.extent().contains(panel.walk.outline.shape.boundingBox())
        record["worst"].append([corners_of(panel.walk.outline), panel.note.text(), is_in_view])


def reopen():
    project.write(str(FOLDER / "saved.qgz"))
    project.removeAllMapLayers()
    wait_until(lambda: accuracy().figures is None)
    record["empty_text"] = accuracy().empty.isVisible() and accuracy().empty.text()
    figures_after(lambda: iface.addProject(str(FOLDER / "saved.qgz")))
    record["reopened"] = [accuracy().first.count(), accuracy().colour_blind.isChecked()]


def predict():
    record["predicted"] = start_over(TASK["unscored"], "No reference")
    record["predicted_cards"] = [card.label for card in accuracy().cards.cards]
    press(accuracy(), "Profile")
    drag(canvas.viewport(), spot(0.45, 0.4), spot(0.56, 0.62))
    wait_until(lambda: accuracy().profiler.plot.profile)
    shoot("predicted")
    accuracy().tabs.setCurrentIndex(0)
    press(accuracy(), "Compare with a reference")
    dialog = shown_dialog()
    record["dialog"] = dialog.algorithm().id()
    dialog.close()


def score_disparities():
    project.clear()
    wait_until(lambda: accuracy().figures is None)
    folder = Path(shutil.copytree(TASK["plain"], FOLDER / "copy"))
    with patch.object(QFileDialog, "getExistingDirectory", return_value=str(folder)):
        figures_after(lambda: press(accuracy(), "Open an evaluation"))
    wait_for_map()
    figures_after(lambda: press(accuracy(), "Box"))
    ends = on_canvas(QgsPointXY(100, -150)), on_canvas(QgsPointXY(1100, -1000))
    marks = []
    accuracy().table.regions.modelReset.connect(lambda: marks.append(table()[:1]))
    answers = figures_after(lambda: drag(canvas.viewport(), *ends))
    record["plain"] = {
        "corners": corners_of(accuracy().scopes.box),
        "answers": [[answer.is_sample, answer.rows[0].figures[0]] for answer in answers],
        "marks": list(marks),
    }
    figures_after(lambda: press(accuracy(), "Whole layer"))
    shoot("disparity")
    record["replaced"] = rows_after(lambda: replace(folder))
    (folder / "absolute_error.tif").unlink()
    wait_until(lambda: accuracy().figures is None)

    start_over(Path(TASK["warped"], "absolute_error.tif"), "On an RPC image")
    wait_for_map()
    box = draw_box(spot(0.47, 0.4), spot(0.53, 0.55))
    (left, top), _, (right, bottom) = box["corners"][:3]
    provider, form = iface.activeLayer().dataProvider(), QgsRaster.IdentifyFormat.IdentifyFormatValue
    places = [QgsPointXY(x, y) for x in np.linspace(left, right, 15) for y in np.linspace(top, bottom, 15)]
    drawn = [provider.identify(place, form).results()[1] for place in places]
    record["warped"] = [box["rows"]["All"][0]["epe"], float(np.mean(drawn))]


def replace(folder):
    shutil.rmtree(folder)
    shutil.copytree(TASK["zoned"], folder, copy_function=shutil.copyfile)


def darken():
    start_over(Path(TASK["zoned"], "absolute_error.tif"), "Absolute error")
    wait_for_map()
    inspect_at(canvas.extent().center())
    QgsApplication.setUITheme("Night Mapping")
    shoot("dark")
    plots = accuracy().histogram, open_dock("inspector").scores
    record["dark_papers"] = [plot.backgroundBrush().color().lightnessF() for plot in plots]


def reload():
    def parts():
        window = iface.mainWindow()
        pause(0.1)
        QgsApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        titles = [own.windowTitle() for own in window.findChildren((QDockWidget, QToolBar))]
        return sorted(
            title for title in titles if title in ("Accuracy", "Match inspector", "Training", "IFMA Stereo")
        )

    record["engines"].append(int(open_dock("inspector").engine.process.processId()))
    unloadPlugin("ifma_stereo")
    record["engine_outlived"] = Path(f"/proc/{record['engines'][-1]}").exists()
    record["unloaded"] = parts()
    canvas.zoomOut()
    loadPlugin("ifma_stereo")
    startPlugin("ifma_stereo")
    record["reloaded"] = parts()
    wait_until(lambda: accuracy().figures)


play(
    open_without_pyqtgraph,
    follow_scopes,
    light_pixels,
    inspect_matches,
    compare_and_walk,
    reopen,
    predict,
    score_disparities,
    darken,
    reload,
)
