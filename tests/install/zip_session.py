"""Runs inside the QGIS desktop (qgis --code): installs the zip, and does what a new user does."""

import json
import os
import subprocess
import sys
from pathlib import Path

import processing
import pyplugin_installer
from qgis.core import Qgis, QgsApplication, QgsProcessingException, QgsProject, QgsSettings
from qgis.gui import QgsOptionsPageWidget
from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QDialogButtonBox, QLabel
from qgis.utils import iface, plugins, unloadPlugin

from devtools.driving import (
    FOLDER,
    TASK,
    choose_in_menu,
    open_dock,
    pause,
    play,
    press,
    record,
    shown_dialog,
    wait_for_map,
    wait_until,
)

SETUP_S = 300
SAMPLE = FOLDER / "échantillon"


def shoot(widget, name):
    pause(0.2)
    widget.grab().save(str(FOLDER / f"{name}.png"))


def refusal(algorithm, **parameters):
    try:
        processing.run(algorithm, parameters)
    except QgsProcessingException as error:
        return str(error)
    return ""


def install_the_zip():
    pyplugin_installer.instance().installFromZipFile(str(Path.home() / "plugin.zip"))
    folder = Path(sys.modules["ifma_stereo"].__file__).parent
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)
    record["plugin_is_writable"] = os.access(folder / "core" / "ifma", os.W_OK)
    record["user_id"], record["qgis"] = os.geteuid(), Qgis.version()
    record["algorithms"] = [own.id() for own in QgsApplication.processingRegistry().algorithms()]
    # Only now, since QGIS itself would not start with these.
    os.environ.update(dict.fromkeys(("PYTHONHOME", "PYTHONEXECUTABLE", "PROJ_LIB", "PROJ_DATA"), str(FOLDER)))


def accept_the_offer(label):
    offer = iface.messageBar().currentItem()
    record["offer"] = offer.text()
    shoot(iface.mainWindow(), "offer")
    press(offer, label)
    dialog = shown_dialog()
    record["plan"] = dialog.plan.text()
    shoot(dialog, "plan")
    return dialog


def set_up(dialog, wheels):
    dialog.wheels.setFilePath(wheels)
    record["progress"] = []
    dialog.progress.valueChanged.connect(record["progress"].append)
    press(dialog, "Set up engine")
    wait_until(lambda: not dialog.job.is_running, SETUP_S)
    record["status"] = dialog.status.text()
    record["setup_log"] = record["log"] = dialog.log.toPlainText() + dialog.stage.text()
    shoot(dialog, "set_up")


def cancel_and_then_set_up():
    open_dock("accuracy")
    record["dock_before"] = plugins["ifma_stereo"].desktop.accuracy.widget().findChild(QLabel).text()
    dialog = accept_the_offer("Set up engine")
    dialog.wheels.setFilePath(TASK["wheels"])
    press(dialog, "Set up engine")
    wait_until(lambda: "-m pip" in dialog.log.toPlainText() or not dialog.job.is_running)
    press(dialog, "Cancel")
    wait_until(lambda: not dialog.job.is_running)
    record["status_after_cancel"] = dialog.status.text()
    record["refusal_after_cancel"] = refusal("ifma:doctor")
    set_up(dialog, TASK["wheels"])
    press(dialog, "Close")


def add_a_missing_extra():
    export = {"DSM": str(SAMPLE / "dsm.tif"), "OUTPUT": str(FOLDER / "points.laz")}
    os.environ["IFMA_PYTHON"] = str(Path.home() / ".local/share/ifma-stereo/engine/venv/bin/python3")
    record["extra_refusal_for_own_python"] = refusal("ifma:export", **export)
    del os.environ["IFMA_PYTHON"]
    record["extra_refusal"] = refusal("ifma:export", **export)
    dialog = accept_the_offer("Install")
    set_up(dialog, str(SAMPLE))
    record["failure"], record["status_after_failure"] = dialog.stage.text(), dialog.status.text()
    set_up(dialog, TASK["wheels"])
    press(dialog, "Close")
    record["points_bytes"] = Path(processing.run("ifma:export", export)["OUTPUT"]).stat().st_size


def try_the_sample():
    import_path = list(sys.path)
    choose_in_menu("Try it")
    dialog = shown_dialog()
    dialog.setParameters({"SIZE": 256, "OUTPUT": str(SAMPLE)})
    dialog.runButton().click()
    wait_until(dialog.runButton().isEnabled, SETUP_S)
    shoot(dialog, "sample")
    dialog.close()
    record["renderers"] = [layer.renderer().type() for layer in QgsProject.instance().mapLayers().values()]
    record["mae"] = json.loads((SAMPLE / "dsm_report.json").read_bytes())["mae"]
    wait_until(lambda: plugins["ifma_stereo"].desktop.accuracy.panel.figures)
    record["pyqtgraph"], record["path_is_unchanged"] = (
        sys.modules["pyqtgraph"].__file__,
        sys.path == import_path,
    )
    wait_for_map()
    shoot(iface.mainWindow(), "desktop")


def copy_the_diagnostics():
    choose_in_menu("Diagnostics")
    dialog = shown_dialog()
    wait_until(lambda: not dialog.job.is_running, SETUP_S)
    press(dialog, "Copy")
    record["clipboard"] = QgsApplication.clipboard().text()
    shoot(dialog, "diagnostics")
    dialog.close()


def change_a_setting():
    def in_the_options():
        dialog = QgsApplication.activeModalWidget()
        if dialog is None:
            return
        timer.stop()
        try:
            (page,) = (own for own in dialog.findChildren(QgsOptionsPageWidget) if hasattr(own, "threads"))
            page.threads.setValue(int(page.isVisible()))
            shoot(dialog, "settings")
        finally:
            dialog.findChild(QDialogButtonBox, "buttonBox").button(QDialogButtonBox.StandardButton.Ok).click()

    (Path.home() / "processing").mkdir(exist_ok=True)  # Without it, QGIS 3.44 refuses its own default.
    timer = QTimer(interval=100, timeout=in_the_options)
    timer.start()
    choose_in_menu("Settings")
    record["threads_set"] = QgsSettings().value("IFMA/threads", type=int)


def add_the_examples():
    choose_in_menu("Add the example")
    models = QgsApplication.processingRegistry().providerById("model").algorithms()
    record["valid_models"] = sum(model.validate()[0] for model in models)


def unload():
    unloadPlugin("ifma_stereo")
    record["menus_after_unloading"] = [action.text() for action in iface.rasterMenu().actions()]


first = (
    (cancel_and_then_set_up, try_the_sample) if TASK["is_first"] else (try_the_sample, add_a_missing_extra)
)
play(install_the_zip, *first, copy_the_diagnostics, change_a_setting, add_the_examples, unload)
