"""Runs inside the QGIS desktop: curates layers from the toolbox, and adapts with the Training dock."""

from pathlib import Path

import processing
from qgis.core import QgsRasterLayer
from qgis.PyQt.QtWidgets import QAbstractButton, QTextEdit
from qgis.utils import iface

from devtools.driving import FOLDER, TASK, add_raster, open_dock, play, press, record, wait_until


def run_dialog(algorithm, **settings):
    dialog = processing.createAlgorithmDialog(algorithm, {**shared, **settings})
    dialog.show()
    dialog.runButton().click()
    return dialog


def wait_for(label):
    (button,) = (own for own in panel.findChildren(QAbstractButton) if own.text() == label)
    wait_until(lambda: panel.failure.text() or (button.isVisible() and button.isEnabled()))
    if panel.failure.text():
        raise RuntimeError(panel.failure.text())


def stop():
    wait_for("Stop")
    press(panel, "Stop")
    wait_for("Resume")
    return [panel.form.command, panel.status.text()]


def add_layers():
    global panel, shared
    panel, ground = open_dock("training"), QgsRasterLayer(TASK["truth"])
    box = ground.extent().scaled(0.6)
    sides = f"{box.xMinimum()},{box.xMaximum()},{box.yMinimum()},{box.yMaximum()}"
    shared = {
        "IMAGES": [add_raster(path, Path(path).stem).id() for path in TASK["views"]],
        "AOI": f"{sides} [{ground.crs().authid()}]",
        "EMBEDDING": "none",
        "THREADS": 1,
    }


def curate_while_adapting():
    dialog = run_dialog("ifma:curate", NO_LABELS=True, OUTPUT=str(FOLDER / "curation"))
    adapt()
    wait_until(dialog.runButton().isEnabled)
    record["log"] = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    dialog.close()


def adapt():
    dialog = run_dialog("ifma:adapt", **TASK["options"], OUTPUT=str(FOLDER / "run"))
    record["stopped_at_once"] = stop()
    dialog.close()
    press(panel, "Resume")
    wait_until(lambda: panel.failure.text() or panel.watcher.state.notes)
    record["stopped_in_training"] = stop()
    press(panel, "Resume")
    wait_until(lambda: panel.failure.text() or panel.status.text().startswith("Finished"))
    record["finished"] = [panel.failure.text(), panel.status.text()]
    iface.mainWindow().grab().save(str(Path(TASK["screenshots"], "adapting.png")))
    press(panel, "New run")
    record["next_run"] = panel.form.parameters()


play(add_layers, curate_while_adapting)
