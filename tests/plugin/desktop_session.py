"""Runs inside the QGIS desktop (qgis --code): uses the plugin as a person would, and records what happens."""

from pathlib import Path

import processing
from processing.gui.BatchAlgorithmDialog import BatchAlgorithmDialog
from processing.tools.dataobjects import createContext
from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsGeometry,
    QgsProcessingOutputLayerDefinition,
    QgsProject,
    QgsRectangle,
    QgsReferencedRectangle,
    QgsVectorLayer,
)
from qgis.PyQt.QtWidgets import QComboBox, QDockWidget, QLabel, QProgressBar, QTextEdit, QTreeView
from qgis.utils import iface, unloadPlugin

from devtools.driving import FOLDER, TASK, pause, play, record, wait_for_map, wait_until

SCREENSHOTS = Path(TASK["screenshots"])


def legend():
    nodes = QgsProject.instance().layerTreeRoot().findLayers()
    return [[node.name(), node.layer().renderer().type(), node.isVisible()] for node in nodes]


def open_dialog(**settings):
    dialog = processing.createAlgorithmDialog("ifma:dsm", settings)
    dialog.resize(980, 640)
    dialog.show()
    pause(0.3)
    return dialog


def press_run(dialog):
    """Return the seconds until the progress bar shows a percentage."""
    bar = dialog.findChild(QProgressBar, "progressBar")
    dialog.runButton().click()
    return wait_until(lambda: bar.value() > 0 or dialog.runButton().isEnabled())


def show_toolbox():
    toolbox = iface.mainWindow().findChild(QDockWidget, "ProcessingToolbox")
    toolbox.show()
    toolbox.searchBox.setText("ifma")
    toolbox.findChild(QTreeView).expandAll()
    for name in ("Browser", "Browser2"):
        iface.mainWindow().findChild(QDockWidget, name).hide()


def make_a_dsm():
    processing.runAndLoadResults("ifma:render", {"OUTPUT": str(FOLDER / "town")})
    left, right = (QgsProject.instance().mapLayersByName(name)[0] for name in ("view_1", "view_2"))
    dialog = open_dialog(LEFT=left, RIGHT=right)
    labels = {label.text(): label for label in dialog.findChildren(QLabel)}
    record["advanced_folded"] = not labels["Matcher"].isVisible() and labels["Left image"].isVisible()
    dialog.grab().save(str(SCREENSHOTS / "dialog.png"))
    record["first_progress_s"] = press_run(dialog)
    wait_until(dialog.runButton().isEnabled)
    record["log"] = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    record["legend"] = legend()
    dialog.grab().save(str(SCREENSHOTS / "log.png"))
    dialog.close()

    canvas = iface.mapCanvas()
    iface.messageBar().clearWidgets()
    for view in (left, right):
        node = QgsProject.instance().layerTreeRoot().findLayer(view)
        node.setItemVisibilityChecked(False)
        node.setExpanded(False)
    iface.setActiveLayer(QgsProject.instance().mapLayersByName("DSM")[0])
    QgsProject.instance().setCrs(iface.activeLayer().crs())
    iface.zoomToActiveLayer()
    pause(0.5)
    wait_until(lambda: not canvas.isDrawing())
    iface.mainWindow().grab().save(str(SCREENSHOTS / "desktop.png"))
    canvas.grab().save(str(FOLDER / "map.png"))


def estimate_on_the_canvas():
    canvas, images = iface.mapCanvas(), [str(FOLDER / "town" / f"view_{number}.tif") for number in (1, 2)]
    water = QgsVectorLayer("Polygon?crs=EPSG:4326", "water", "memory")
    lake = QgsFeature()
    lake.setGeometry(QgsGeometry.fromRect(QgsRectangle(0, 0, 1, 1)))
    water.dataProvider().addFeature(lake)
    QgsProject.instance().addMapLayer(water, False)
    area = QgsReferencedRectangle(canvas.extent().scaled(0.3), QgsProject.instance().crs())
    dialog = open_dialog(
        LEFT=images[0], RIGHT=images[1], AOI=area, MASK=[water.id()], RPC=images, DRY_RUN=True
    )
    (geoids,) = (box for box in dialog.findChildren(QComboBox) if box.findText("EGM2008") >= 0)
    geoids.setCurrentIndex(geoids.findText("ellipsoid"))
    before = legend()
    press_run(dialog)
    wait_until(dialog.runButton().isEnabled)
    record["estimate_log"] = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    record["estimate_layers"] = [row for row in legend() if row not in before]
    dialog.close()
    wait_for_map()
    iface.mainWindow().grab().save(str(SCREENSHOTS / "footprints.png"))


def cancel_a_run():
    (FOLDER / "cancelled").mkdir()
    output = str(FOLDER / "cancelled" / "dsm.tif")
    dialog = open_dialog(
        **TASK["pair"], OUTPUT=QgsProcessingOutputLayerDefinition(output, QgsProject.instance())
    )
    press_run(dialog)
    record["legend_before_cancel"] = legend()
    dialog.cancelButton().click()
    record["cancel_s"] = wait_until(dialog.runButton().isEnabled)
    record["legend_after_cancel"] = legend()
    dialog.close()


def write_over_an_old_result():
    output = QgsProcessingOutputLayerDefinition(str(FOLDER / "town" / "truth_dsm.tif"), QgsProject.instance())
    QgsProject.instance().removeAllMapLayers()
    dialog = open_dialog(**TASK["pair"], OUTPUT=output)
    press_run(dialog)
    wait_until(dialog.runButton().isEnabled)
    record["refusal_log"] = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    record["legend_after_refusal"] = legend()
    dialog.close()


def run_a_batch():
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("ifma:dsm")
    dialog = BatchAlgorithmDialog(algorithm, iface.mainWindow())
    dialog.show()
    panel = dialog.mainWidget()
    panel.checkLoadLayersOnCompletion.setChecked(True)
    while panel.batchRowCount() < 2:
        panel.addRow()
    for row in range(2):
        values = {**TASK["pair"], "MODEL": "sgm", "RESOLUTION": row + 1}
        for wrapper in panel.wrappers[row]:
            if wrapper and wrapper.parameterDefinition().name() in values:
                wrapper.setParameterValue(values[wrapper.parameterDefinition().name()], createContext())
        output = panel.tblParameters.cellWidget(row + 1, panel.parameter_to_column["OUTPUT"])
        output.setValue(str(FOLDER / f"row_{row + 1}.tif"))
    dialog.runButton().click()
    wait_until(dialog.runButton().isEnabled)
    layers = QgsProject.instance().mapLayers().values()
    record["batch_layers"] = [[Path(layer.source()).name, layer.renderer().type()] for layer in layers]
    dialog.close()


def unload():
    unloadPlugin("ifma_stereo")
    record["unloaded"] = QgsApplication.processingRegistry().providerById("ifma") is None


play(
    show_toolbox,
    make_a_dsm,
    estimate_on_the_canvas,
    cancel_a_run,
    write_over_an_old_result,
    run_a_batch,
    unload,
)
