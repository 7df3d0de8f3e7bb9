import os
import subprocess
import sys
import time
from pathlib import Path
from threading import Timer

import pytest
from qgis.core import QgsApplication, QgsProcessingException

from ifma_qgis_plugin.engine import interpreter
from ifma_qgis_plugin.engine.environment import venv_interpreter
from ifma_qgis_plugin.engine.process import clean_environment, run_process


@pytest.fixture
def empty_venv(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    return tmp_path / "venv"


def test_the_variable_beats_the_setting_which_beats_the_set_up(monkeypatch, settings, ready_environment):
    settings(interpreter=sys.executable)
    assert interpreter.find_interpreter() == Path(os.environ["IFMA_PYTHON"])
    monkeypatch.delenv("IFMA_PYTHON")
    assert interpreter.find_interpreter() == Path(sys.executable)
    settings()
    assert interpreter.find_interpreter() == ready_environment.python


def test_a_wrong_variable_is_an_error(processing, plugin, monkeypatch, tmp_path):
    assert plugin.provider.warningMessage() == ""
    monkeypatch.setenv("IFMA_PYTHON", str(tmp_path / "absent"))
    assert "Set up the engine" in plugin.provider.warningMessage()
    with pytest.raises(QgsProcessingException, match=r"IFMA_PYTHON names .*absent"):
        processing.run("ifma:doctor", {})


def test_an_interpreter_without_the_dependencies(processing, monkeypatch, empty_venv):
    monkeypatch.setenv("IFMA_PYTHON", str(venv_interpreter(empty_venv)))
    with pytest.raises(QgsProcessingException, match=r"(?s)No module named.*Set up the engine"):
        processing.run("ifma:render", {"OUTPUT": "TEMPORARY_OUTPUT"})


def test_the_child_gets_none_of_qgis_variables(monkeypatch):
    for name in ("PYTHONHOME", "PYTHONEXECUTABLE", "PROJ_DATA", "GDAL_DATA", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("OSGEO4W_ROOT", str(Path(QgsApplication.qgisSettingsDirPath(), "root")))
    folders = [str(Path(os.environ["OSGEO4W_ROOT"], "bin")), str(Path.home())]
    monkeypatch.setenv("PATH", os.pathsep.join(folders))
    environment = clean_environment()
    assert not {"PYTHONHOME", "PYTHONEXECUTABLE", "PYTHONPATH", "PROJ_DATA", "GDAL_DATA"} & set(environment)
    assert (environment["CUDA_VISIBLE_DEVICES"], environment["PATH"]) == ("1", folders[1])


def test_a_silent_child_that_ignores_its_stdin_is_killed(feedback):
    lines = []
    program = "import os, time; print(os.getpid()); time.sleep(60)"
    Timer(1, feedback.cancel).start()
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run_process([sys.executable, "-c", program], clean_environment(), feedback, lines.append)
    assert time.monotonic() - feedback.started < 1 + 2
    if os.name == "posix":
        with pytest.raises(ProcessLookupError):
            os.kill(int(lines[0]), 0)


def test_a_flood_on_stderr_does_not_block_the_child(feedback):
    program = "import sys; sys.stderr.write('noise\\n' * 100_000 + 'dernière'); sys.exit(3)"
    ending = run_process([sys.executable, "-c", program], clean_environment(), feedback)
    assert ending.exit_code == 3
    assert ending.stderr_tail.endswith("noise\ndernière")
