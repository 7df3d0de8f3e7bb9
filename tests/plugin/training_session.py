"""Runs inside the QGIS desktop: trains and benchmarks with the mouse, and records what the docks show."""

import shutil
from functools import cache
from pathlib import Path
from unittest.mock import patch

import numpy as np
import processing
from processing.modeler.ModelerParametersDialog import ModelerParametersDialog
from qgis.core import (
    QgsApplication,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildParameterSource,
)
from qgis.PyQt.QtWidgets import QAbstractButton, QComboBox, QFileDialog, QTextEdit
from qgis.utils import iface, loadPlugin, plugins, startPlugin, unloadPlugin

from devtools.driving import (
    FOLDER,
    TASK,
    choose,
    export,
    open_dock,
    pause,
    play,
    press,
    record,
    shown_dialog,
    wait_until,
)

RUN = FOLDER / "<b>run & co"
MODEL = str(RUN / "model.safetensors")


def training():
    return open_dock("training")


def shoot(name, widget=None):
    pause(0.2)
    (widget or iface.mainWindow()).grab().save(str(Path(TASK["screenshots"], f"training_{name}.png")))


def offered():
    buttons = training().findChildren(QAbstractButton)
    shown = {own.text() for own in buttons if own.isVisible() and own.isEnabled()}
    return sorted(shown & {"Start", "Resume", "Stop"})


def engines():
    """The ids of the processes that train under FOLDER."""

    def trains_here(process):
        try:
            return f"--output={FOLDER}".encode() in (process / "cmdline").read_bytes()
        except OSError:
            return False

    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if trains_here(process)]


def open_dialog(algorithm, **settings):
    dialog = processing.createAlgorithmDialog(algorithm, settings)
    dialog.resize(900, 700)
    dialog.show()
    return dialog


@cache
def lasting_dialog(algorithm):
    return processing.createAlgorithmDialog(algorithm, {})


def model_box(dialog):
    (box,) = (box for box in dialog.findChildren(QComboBox) if box.findText("default") >= 0)
    return box


def models_listed(algorithm="ifma:dsm"):
    box = model_box(lasting_dialog(algorithm))
    box.showPopup()
    box.hidePopup()
    return [box.itemText(index) for index in range(box.count())]


def shown_points(plot):
    curves = [item for item in plot.listDataItems() if hasattr(item, "curve")]
    return [np.transpose(curve.getData()).tolist() for curve in curves]


def start_in_the_toolbox():
    record["models_at_first"] = models_listed()
    dialog = open_dialog("ifma:train", **TASK["options"], OUTPUT=str(RUN))
    shoot("dialog", dialog)
    dialog.runButton().click()
    wait_until(plugins["ifma_stereo"].desktop.training.isVisible)
    dialog.hide()
    wait_until(lambda: training().watcher.state and len(training().watcher.state.validations) > 2)
    record["running"] = [offered(), training().status.text(), training().progress.value(), len(engines())]
    press(training(), "Stop")
    record["stop_s"] = wait_until(lambda: offered() == ["Resume"])
    record["stopped"] = [engines(), training().failure.text(), MODEL in models_listed()]
    wait_until(dialog.runButton().isEnabled)
    record["log"] = dialog.findChild(QTextEdit, "txtLog").toPlainText()
    dialog.close()


def reload_while_training():
    press(training(), "Resume")
    wait_until(engines)
    unloadPlugin("ifma_stereo")
    record["engines_after_unload"] = engines()
    loadPlugin("ifma_stereo")
    startPlugin("ifma_stereo")
    wait_until(lambda: offered() == ["Resume"])
    record["reopened"] = training().form.parameters()
    press(training(), "All options")
    dialog = shown_dialog()
    values = dialog.createProcessingParameters()
    record["all_options"] = [values[name] or None for name in ("RATE", "THREADS", "ARCHITECTURE", "MINUTES")]
    dialog.close()


def resume_to_the_end():
    panel = training()
    press(panel, "Resume")
    wait_until(engines)
    pause(0.6)
    record["offered_after_reload"] = offered()
    wait_until(lambda: panel.failure.text() or panel.status.text().startswith("Finished"))
    wait_until(lambda: "Stop" not in offered())  # The report is written just before the engine ends.
    record["finished"] = [
        offered(),
        panel.failure.text(),
        panel.progress.text(),
        panel.view.samples.image.width(),
    ]
    record["curves"] = {name: shown_points(getattr(panel.view, name))[0] for name in ("loss", "epe", "d1")}
    record["best"] = panel.view.epe.chart.best
    export(panel, "EPE as SVG", "epe.svg")
    export(panel, "Loss as PNG", "loss.png")
    shoot("finished")


def find_the_model():
    record["models_at_last"] = models_listed("ifma:match")
    model, child = QgsProcessingModelAlgorithm(), QgsProcessingModelChildAlgorithm("ifma:dsm")
    child.addParameterSources(
        "MODEL", [QgsProcessingModelChildParameterSource.fromExpression("lower('SGM')")]
    )
    step = ModelerParametersDialog(child.algorithm(), model, model.addChildAlgorithm(child))
    record["in_modeler"] = step.createAlgorithm().parameterSources()["MODEL"][0].expression()


def run_a_benchmark():
    dialog = open_dialog(
        "ifma:benchmark",
        DATASET=TASK["options"]["DATASET"],
        MODEL="default",
        NO_GSD_TEST=True,
        THREADS=1,
        OUTPUT=str(FOLDER / "benchmark"),
    )
    box = model_box(dialog)
    choose(box, MODEL)
    box.hidePopup()
    shoot("benchmark_dialog", dialog)
    dialog.runButton().click()
    wait_until(dialog.runButton().isEnabled)
    record["log"] += dialog.findChild(QTextEdit, "txtLog").toPlainText()
    dialog.close()
    plugins["processing"].resultsDock.hide()
    page = open_dock("accuracy").benchmark
    record["benchmark"] = [page.isVisible(), shown_points(page.errors)]
    shoot("benchmark")
    choose(page.model, "sgm")
    record["baseline_curves"] = shown_points(page.errors)
    press(page, "Close the benchmark")


def open_a_benchmark():
    panel = open_dock("accuracy")
    with patch.object(QFileDialog, "getExistingDirectory", return_value=TASK["joint"]):
        press(panel, "Open an evaluation's or")
    page = panel.benchmark
    choose(page.figure, "D1 (%)")
    record["joint"] = {
        "names": [curve.name for curve in page.errors.chart.curves],
        "errors": shown_points(page.errors),
        "worse": shown_points(page.worse),
        "cards": {card.label: card.values[0][0] for card in page.cards.cards},
    }
    shoot("joint")
    QgsApplication.setUITheme("Night Mapping")
    shoot("joint_dark")


def delete_an_earlier_run():
    panel, copy = training(), Path(shutil.copytree(TASK["earlier"], FOLDER / "earlier"))
    panel.parent().setUserVisible(True)
    panel.form.folder.set_value(str(copy))
    wait_until(lambda: str(copy / "model.safetensors") in models_listed())
    shoot("dark")
    record["dark_paper"] = panel.view.loss.backgroundBrush().color().lightnessF()
    shutil.rmtree(copy)
    wait_until(lambda: offered() == ["Start"])
    record["deleted"] = [panel.status.text(), panel.view.isVisible(), models_listed()]


def fail_and_leave_one_running():
    panel = training()
    press(panel, "New run")
    panel.form.dataset.box.setEditText("")
    press(panel, "Start")
    wait_until(lambda: panel.failure.text() and offered() == ["Start"])
    record["failure"] = panel.failure.text()
    shoot("failure")
    panel.form.folder.set_value(str(FOLDER / "left running"))
    panel.form.dataset.box.setEditText("renderer")
    choose(panel.form.architecture, "Scratch: compact")
    choose(panel.form.unit, "minutes")
    press(panel, "Start")
    wait_until(engines)
    record["left_running"] = [engines()[0], Path(f"/proc/{engines()[0]}/cmdline").read_text().split("\0")]


play(
    start_in_the_toolbox,
    reload_while_training,
    resume_to_the_end,
    find_the_model,
    run_a_benchmark,
    open_a_benchmark,
    delete_an_earlier_run,
    fail_and_leave_one_running,
)
