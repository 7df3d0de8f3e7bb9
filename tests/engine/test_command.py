import inspect
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import ifma
from ifma.options import COMMANDS

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(ifma.__file__).parents[1])}


def command(*arguments):
    return [sys.executable, "-m", "ifma", *map(str, arguments)]


def run(*arguments):
    return subprocess.run(command(*arguments), env=ENVIRONMENT, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize("name", COMMANDS)
def test_python_takes_the_declared_options(name):
    parameters = dict(inspect.signature(getattr(ifma, name)).parameters)
    del parameters["on_event"]
    declared = {
        o.name: inspect.Parameter.empty if o.required or o.positional else o.default
        for o in COMMANDS[name].options
    }
    assert {name: parameter.default for name, parameter in parameters.items()} == declared


def test_json_lines_end_with_the_result(town, tmp_path):
    finished = run("dsm", town["view_1"], town["view_2"], "-o", tmp_path / "dsm.tif", "--json")
    *progress, result = map(json.loads, finished.stdout.splitlines())
    fractions = [event["fraction"] for event in progress]
    assert (finished.returncode, finished.stderr) == (0, "")
    assert fractions == sorted(fractions) and fractions[-1] == 1
    assert result["event"] == "result" and result["device"] in ("cpu", "cuda:0")
    assert all(Path(path).exists() for path in result["outputs"].values())


def test_bad_input_exits_2_with_one_line(town, tmp_path):
    finished = run("dsm", town["view_1"], town["view_1"], "-o", tmp_path / "dsm.tif")
    assert finished.returncode == 2 and len(finished.stderr.splitlines()) == 1


@pytest.mark.parametrize("stop", [lambda child: child.stdin.close(), subprocess.Popen.terminate])
def test_a_cancelled_run_leaves_nothing(town, tmp_path, stop):
    arguments = command("dsm", town["view_1"], town["view_2"], "-o", tmp_path / "dsm.tif", "--json")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(arguments, env=ENVIRONMENT | {"IFMA_WATCH_STDIN": "1"}, **pipes) as child:
        next(line for line in child.stdout if b"tie points" in line)
        stop(child)
        assert child.wait(60) == 130
    assert not list(tmp_path.iterdir())


def test_doctor_tries_both_matchers():
    result = ifma.doctor()
    assert (result["models"], result["problems"]) == (["default", "sgm"], [])
    assert result["devices"][0].startswith("cpu")


@pytest.mark.parametrize(
    ("imports", "absent"),
    [
        ("ifma.options", ["numpy"]),
        ("ifma.jobs.dsm, ifma.matching.sgm_matcher", ["torch"]),
        ("ifma.jobs.evaluate", ["torch", "numba", "pyogrio"]),
        ("ifma.training.loop, ifma.training.rendered_crops", ["rasterio", "pyproj"]),
    ],
)
def test_light_parts_stay_light(imports, absent):
    code = f"import sys, {imports}; print([name for name in {absent} if name in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], env=ENVIRONMENT, text=True).strip() == "[]"
