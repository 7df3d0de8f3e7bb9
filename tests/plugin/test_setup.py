"""The set-up's choices and guards. tests/install runs a whole one."""

import base64
import json
import os
import subprocess
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest
from qgis.core import QgsNetworkAccessManager, QgsProcessingException
from qgis.PyQt.QtNetwork import QNetworkProxy

from devtools import ROOT, venvs
from ifma.extras import EXTRAS
from ifma_qgis_plugin.diagnostics import diagnostics
from ifma_qgis_plugin.engine import builds
from ifma_qgis_plugin.engine.interpreter import find_interpreter
from ifma_qgis_plugin.engine.plan import plan_for
from ifma_qgis_plugin.engine.process import clean_environment, run_process
from ifma_qgis_plugin.engine.proxy import without_credentials
from ifma_qgis_plugin.engine.requirements import requirements_of

ENGINE_PYTHON = os.environ["IFMA_PYTHON"]


@pytest.fixture(autouse=True)
def no_chosen_engine(monkeypatch):
    monkeypatch.delenv("IFMA_PYTHON")


@pytest.fixture
def card(monkeypatch, tmp_path):
    """Puts an nvidia-smi that prints the given line on PATH."""
    if os.name == "nt":
        pytest.skip("the stand-in is a shell script")

    def plug_in(line):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{line}'\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path))
        builds.nvidia_card.cache_clear()

    yield plug_in
    builds.nvidia_card.cache_clear()


@pytest.fixture
def proxy(monkeypatch):
    """Makes a local server QGIS's proxy. It refuses everything, and this lists what it was asked."""
    asked = []

    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_error(403)

    for name in [name for name in os.environ if name.startswith("PIP_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", "http://index.invalid/simple")
    monkeypatch.setenv("PIP_TRUSTED_HOST", "index.invalid")
    network = QgsNetworkAccessManager.instance()
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        Thread(target=server.serve_forever, args=(0.05,)).start()
        own = QNetworkProxy(QNetworkProxy.ProxyType.HttpProxy, *server.server_address, "user", "hush@/:é")
        network.setFallbackProxyAndExcludes(own, [], ["https://near.invalid/tiles"])
        yield asked
        network.setFallbackProxyAndExcludes(QNetworkProxy(), [], [])
        server.shutdown()


def test_the_requirements_are_those_of_pyproject():
    tomllib = pytest.importorskip("tomllib")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    del project["optional-dependencies"]["all"]
    assert requirements_of("dependencies") == project["dependencies"]
    assert {name: requirements_of(name) for name in EXTRAS} == project["optional-dependencies"]
    assert builds.TORCH == venvs.TORCH


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("NVIDIA GeForce RTX 5080, 591.44, 12.0", "cu130"),
        ("NVIDIA GeForce RTX 3060, 550.127.05, 8.6", "cu126"),
        ("NVIDIA GeForce GTX 1070, 581.80, 6.1", "cu126"),
        ("NVIDIA GeForce RTX 5080, 572.16, 12.0", "cpu"),
        ("Quadro P2000, 511.09, 6.1", "cpu"),
        ("No devices were found", "cpu"),
    ],
)
def test_the_build_follows_the_card_and_its_driver(card, environment, line, name):
    card(line)
    plan = plan_for(environment, "auto", [], "")
    assert plan.build.name == name
    assert ("for CUDA. Downloads about 3." in plan.describe()) == (name != "cpu")
    if name == "cpu":
        with pytest.raises(QgsProcessingException, match="CUDA build cannot run here"):
            plan_for(environment, "cuda", [], "")
    else:
        assert plan.pip_arguments()[0] == f"{builds.TORCH}+{name}"
        assert not any("https" in own for own in replace(plan, wheels="wheels").pip_arguments())


def test_an_extra_keeps_the_build_and_the_other_extras(card, ready_environment):
    card("NVIDIA GeForce RTX 5080, 591.44, 12.0")
    plan = plan_for(ready_environment, "auto", ["onnx"], "")
    assert (plan.build.name, plan.extras) == ("cpu", ["onnx", "points"])
    assert f"about {EXTRAS['onnx'].download_mb} MB" in plan.describe()
    assert plan_for(ready_environment, "cuda", [], "").kept is None
    assert plan_for(ready_environment, "auto", [], "", afresh=True).build.name == "cu130"


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"is_finished": False}, "did not finish"),
        ({"requirements": ["numpy"]}, "needs newer packages"),
        ({"format_version": 2}, "A newer IFMA Stereo"),
    ],
)
def test_only_a_finished_and_current_environment_is_taken(ready_environment, change, fault):
    file = ready_environment.folder / "ifma-engine.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(QgsProcessingException, match=fault):
        find_interpreter()


def test_a_damaged_record_vouches_for_nothing(ready_environment):
    (ready_environment.folder / "ifma-engine.json").write_text('{"is_finished": true, "bui')
    assert plan_for(ready_environment, "cpu", [], "").kept is None


def test_removing_takes_only_what_the_set_up_made(processing, ready_environment, tmp_path):
    kept = [ready_environment.folder / "notes.txt", tmp_path / "elsewhere" / "model.safetensors"]
    kept[1].parent.mkdir()
    for file in kept:
        file.touch()
    for link in (ready_environment.compiled, ready_environment.venv / "link"):
        link.symlink_to(kept[1].parent)
    assert not processing.run("ifma:setup", {"ACTION": "remove"})["PYTHON"]
    assert list(ready_environment.folder.iterdir()) == kept[:1]
    assert kept[1].exists()


@pytest.mark.parametrize("action", ["install", "repair", "remove", "pyqtgraph"])
def test_somebody_elses_environment_is_left_alone(processing, environment, action):
    environment.venv.mkdir(parents=True)
    (environment.venv / "own.txt").touch()
    with pytest.raises(QgsProcessingException, match=r"did not make .*venv"):
        processing.run("ifma:setup", {"ACTION": action, "BUILD": "pypi", "BASE_PYTHON": ENGINE_PYTHON})
    assert set(environment.folder.rglob("*")) == {environment.venv, environment.venv / "own.txt"}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"BASE_PYTHON": __file__, "ACTION": "repair"}, r"no 64-bit Python.*test_setup.py"),
        ({"EXTRAS": "points, teleport"}, "no extra 'teleport'"),
        ({"WHEELS": "absent", "ACTION": "repair"}, "absent is not a folder"),
        ({"ACTION": "download"}, "WHEELS"),
    ],
)
def test_bad_input_leaves_a_working_engine(processing, ready_environment, parameters, message):
    with pytest.raises(QgsProcessingException, match=message):
        processing.run("ifma:setup", parameters)
    assert find_interpreter() == ready_environment.python


def test_a_failed_repair_brings_the_engine_back(processing, ready_environment, tmp_path):
    with pytest.raises(QgsProcessingException, match="must hold wheels"):
        processing.run("ifma:setup", {"ACTION": "repair", "WHEELS": str(tmp_path)})
    assert find_interpreter().stat().st_size == 0
    assert ready_environment.record().extras == ["points"]


def test_two_set_ups_do_not_work_at_once(processing, ready_environment):
    with ready_environment.locked(), pytest.raises(QgsProcessingException, match="Another set-up"):
        processing.run("ifma:setup", {"ACTION": "remove"})
    assert find_interpreter() == ready_environment.python


def test_the_proxy_gets_its_password_and_no_log_does(processing, environment, proxy, feedback):
    with pytest.raises(QgsProcessingException, match=r"(?s)No matching distribution.*proxy"):
        processing.run("ifma:setup", {"BUILD": "cpu"})
    address, login = proxy[0]
    assert address.startswith("http://index.invalid/simple/")
    assert base64.b64decode(login.split()[1]).decode("latin-1") == "user:hush@/:é"
    assert clean_environment()["no_proxy"] == "near.invalid"
    with pytest.raises(QgsProcessingException, match="did not finish"):
        find_interpreter()

    telling = [ENGINE_PYTHON, "-c", "import os, sys; sys.exit(os.environ['HTTPS_PROXY'])"]
    assert "hush" in subprocess.run(telling, env=clean_environment(), capture_output=True, text=True).stderr
    said = run_process(telling, clean_environment(), feedback).stderr_tail
    assert "***@127.0.0.1" in said
    assert "Proxy: http://***@127.0.0.1" in diagnostics()
    assert "No matching distribution" in diagnostics()
    assert "hush" not in said + diagnostics() + environment.log.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("via 'http://a:b@c@proxy:8080/x@y'", "via 'http://***@proxy:8080/x@y'"),
        ("HTTPS_PROXY=a:b@proxy:8080", "HTTPS_PROXY=***@proxy:8080"),
        ("https://host:443/scene@2x.tif", "https://host:443/scene@2x.tif"),
    ],
)
def test_credentials_are_cut_from_addresses(text, shown):
    assert without_credentials(text) == shown
