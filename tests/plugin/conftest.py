"""These tests run in QGIS's Python, against the real engine that IFMA_PYTHON names."""

import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from osgeo import gdal
from qgis.core import QgsProcessingFeedback, QgsProject

from devtools import ROOT
from devtools.desktop import run_in_desktop
from devtools.package import build_plugin_zip
from devtools.qgis_profile import install_in_profile

gdal.UseExceptions()


class RecordedFeedback(QgsProcessingFeedback):
    def __init__(self):
        super().__init__()
        self.started = time.monotonic()
        self.commands, self.infos, self.warnings, self.progress_log = [], [], [], []
        self.progressChanged.connect(self.record_progress)

    def record_progress(self, percent):
        self.progress_log.append((time.monotonic() - self.started, percent))

    def pushCommandInfo(self, info):
        self.commands.append(info)

    def pushInfo(self, info):
        self.infos.append(info)

    def pushWarning(self, warning):
        self.warnings.append(warning)


@pytest.fixture
def feedback():
    return RecordedFeedback()


@pytest.fixture(scope="session", autouse=True)
def plugin(qgis_processing):
    from ifma_qgis_plugin.plugin import IfmaPlugin

    plugin = IfmaPlugin()
    plugin.initGui()
    yield plugin
    plugin.unload()


@pytest.fixture(scope="session")
def processing(plugin):
    import processing
    from processing.gui import Postprocessing

    Postprocessing.iface = None  # QGIS cannot add layers to pytest-qgis's mock of the layer tree view.
    return processing


@pytest.fixture
def project():
    yield QgsProject.instance()
    QgsProject.instance().clear()


@pytest.fixture
def settings():
    """Saves the settings given, until the test ends."""
    from ifma_qgis_plugin.settings import Settings

    yield lambda **values: Settings(**values).save()
    Settings().save()


@pytest.fixture
def environment(monkeypatch, tmp_path):
    """The set-up's folder, moved away from the developer's own."""
    from ifma_qgis_plugin.engine import interpreter

    monkeypatch.setattr(interpreter, "user_folder", lambda: tmp_path / "données")
    return interpreter.managed_environment()


@pytest.fixture
def ready_environment(environment):
    """One that is recorded as finished, though its interpreter is an empty file."""
    from ifma_qgis_plugin.engine.plan import plan_for

    environment.write(plan_for(environment, "cpu", ["points"], "").record(is_finished=True))
    environment.python.parent.mkdir(parents=True)
    environment.python.touch()
    return environment


@pytest.fixture(scope="session")
def scene(processing, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene") / "scène d'été"
    return processing.run("ifma:render", {"SIZE": 256, "OUTPUT": str(folder)})


@pytest.fixture(scope="session")
def pair(scene):
    return {"LEFT": scene["VIEW_1"], "RIGHT": scene["VIEW_2"]}


@pytest.fixture(scope="session")
def dataset(processing, scene, pair, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dataset") / "paire d'été"
    return processing.run("ifma:rectify", {**pair, "REFERENCE": scene["TRUTH_DSM"], "OUTPUT": str(folder)})[
        "OUTPUT"
    ]


@pytest.fixture(scope="session")
def median_error_m():
    """The median absolute difference between a DSM and a reference on any grid."""
    import numpy as np

    def measure(dsm_path, reference_path):
        dsm = gdal.Open(str(dsm_path))
        reference = gdal.GetDriverByName("MEM").CreateCopy("", dsm)
        reference.GetRasterBand(1).Fill(np.nan)
        gdal.Warp(reference, str(reference_path))
        return np.nanmedian(np.abs(dsm.ReadAsArray() - reference.ReadAsArray()))

    return measure


@pytest.fixture(scope="session")
def plugin_zip(tmp_path_factory):
    return build_plugin_zip(tmp_path_factory.mktemp("dist"))


@pytest.fixture(scope="session")
def installed(plugin_zip, tmp_path_factory):
    """Variables for a QGIS program that sees the zip in a clean profile, and nothing of the checkout."""
    checkout = Path(__file__).resolve().parents[2]
    folders = os.environ["PYTHONPATH"].split(os.pathsep)
    python_path = [folder for folder in folders if Path(folder) not in (checkout, checkout / "scripts")]
    profile = install_in_profile(plugin_zip, tmp_path_factory.mktemp("qgis") / "profil à part")
    return {**os.environ, **profile, "PYTHONPATH": os.pathsep.join(python_path)}


@pytest.fixture(scope="session")
def desktop(installed):
    """Runs a session script in the real desktop, and returns what it recorded."""

    def run(script, folder, variables=None, **task):
        screenshots = ROOT / "runs" / "screenshots"
        screenshots.mkdir(parents=True, exist_ok=True)
        task["screenshots"] = str(screenshots)
        return run_in_desktop(
            Path(__file__).with_name(script), folder, task, {**installed, **(variables or {})}
        )

    return run


@pytest.fixture(scope="session")
def qgis_process(installed):
    def run(*arguments, cwd=None, **variables):
        command = [shutil.which("qgis_process"), *arguments]
        environment = {**installed, **variables}
        return subprocess.run(
            command, env=environment, cwd=cwd, capture_output=True, encoding="utf-8", timeout=600
        )

    return run
