"""Training and benchmarks in the real QGIS desktop. Screenshots stay in runs/screenshots/."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest
from osgeo import gdal

from ifma_qgis_plugin.training.metrics import MetricsLog
from ifma_qgis_plugin.training.state import InputError, RunReader, RunState

SMALL = {"BATCH_SIZE": 1, "CROP_HEIGHT": 48, "CROP_WIDTH": 64, "THREADS": 1}
STEPS, RATE = 60, 0.000025


def read_json(*path):
    return json.loads(Path(*path).read_text(encoding="utf-8"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("training")


@pytest.fixture(scope="module")
def run(folder):
    return folder / "<b>run & co"


@pytest.fixture(scope="module")
def earlier(qgis_process, dataset, folder):
    """The results of a run for a temporary folder, by another process with the same profile."""
    options = [f"--{name}={value}" for name, value in {**SMALL, "DATASET": dataset, "STEPS": 4}.items()]
    ending = qgis_process(
        "run", "ifma:train", *options, "--OUTPUT=TEMPORARY_OUTPUT", XDG_DATA_HOME=str(folder)
    )
    assert ending.returncode == 0, ending.stderr
    return dict(re.findall(r"^([A-Z_1]+):\t(.*)$", ending.stdout, re.MULTILINE))


@pytest.fixture(scope="module")
def joint(folder):
    """A benchmark's report for a network with a monocular branch."""
    steps = [
        ("initial", None, 30),
        ("plain", 1, 20),
        ("plain", 2, 16),
        ("plain", 3, 15),
        ("aligned mono", None, 61),
    ]
    steps += [("mono", 4, 24), ("stereo", 4, 14), ("mono", 5, 17), ("stereo", 5, 13), ("final", None, 12)]
    rows = [
        {
            "output": name,
            "step": step,
            "epe": d1 / 10,
            "d1": d1,
            "pairs_worse_epe": d1,
            "pairs_worse_d1": 1.5 * d1,
        }
        for name, step, d1 in steps
    ]
    model = {"model": "<i>paper", "epe": 1.2, "d1": 12, "milliseconds": 400, "iterations": rows}
    report = {"format_version": 1, "ifma_version": "0", "command": "benchmark", "summary": ["Made up."]}
    (folder / "joint").mkdir()
    (folder / "joint" / "report.json").write_text(json.dumps({**report, "models": [model]}))
    return str(folder / "joint")


@pytest.fixture(scope="module")
def record(desktop, folder, dataset, earlier, joint):
    options = {**SMALL, "DATASET": dataset, "STEPS": STEPS, "RATE": RATE}
    variables = {"XDG_DATA_HOME": str(folder)}
    return desktop(
        "training_session.py", folder, variables, options=options, earlier=earlier["OUTPUT"], joint=joint
    )


def test_a_run_for_a_temporary_folder_outlasts_qgis(earlier, folder):
    assert Path(earlier["TRAINED_MODEL"]).is_file()
    assert Path(earlier["OUTPUT"]).parent == folder / "ifma-stereo" / "runs"
    assert float(earlier["EPE"]) == pytest.approx(read_json(earlier["REPORT"])["epe"])
    assert earlier["STEPS_TAKEN"] == "4"


def test_the_dock_follows_and_stops_a_run_from_the_toolbox(record):
    buttons, status, progress, engines = record["running"]
    assert (buttons, engines) == (["Stop"], 1)
    assert re.match(r"Training · step \d+ · about 0:00:\d\d left", status)
    assert 0 < progress < 1000
    assert record["stop_s"] < 2
    assert record["stopped"] == [[], "", False]


def test_the_log_has_each_validation_once(record, run):
    told = re.findall(r"Step (\d+): validation EPE", record["log"])
    assert len(told) >= 3
    assert told == [str(STEPS // 10 * index) for index in range(len(told))]
    assert "best EPE" not in record["log"]


def test_a_run_resumes_after_a_reload_with_its_recorded_options(record, run, dataset):
    assert record["engines_after_unload"] == []
    assert record["offered_after_reload"] == ["Stop"]
    assert record["reopened"] == {"DATASET": dataset, "MODEL": "default", "STEPS": STEPS, "OUTPUT": str(run)}
    assert record["all_options"] == [RATE, 1, None, None]
    assert record["finished"][:3] == [[], "", "100%"]
    report = read_json(run, "report.json")
    assert 0 < report["resumed_at"] < report["steps"] == STEPS
    assert (report["recipe"]["rate"], report["recipe"]["crop_width"]) == (RATE, SMALL["CROP_WIDTH"])


def test_the_curves_are_the_logs(record, run):
    lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    for figure, points in record["curves"].items():
        assert points == [[line["step"], line[figure]] for line in lines if figure in line]
    report = read_json(run, "report.json")
    assert record["best"] == [report["best_step"], report["epe"]]
    assert record["finished"][3] == gdal.Open(str(run / "samples.png")).RasterXSize


def test_the_curves_are_exported(record, folder):
    assert "Validation EPE (px)" in "".join(ElementTree.parse(folder / "epe.svg").getroot().itertext())
    red, _, blue = gdal.Open(str(folder / "loss.png")).ReadAsArray()[:3].astype(int)
    assert (red - blue > 100).mean() > 0.002


def test_finished_models_are_listed_until_they_are_deleted(record, run, earlier):
    model, built_in = str(run / "model.safetensors"), ["default", "sgm", "ncc"]
    assert record["models_at_first"] == [*built_in, earlier["TRAINED_MODEL"]]
    assert record["models_at_last"] == record["deleted"][2] == [*built_in, model, earlier["TRAINED_MODEL"]]
    assert record["in_modeler"] == "lower('SGM')"


def test_the_dock_survives_a_deleted_folder_a_failure_and_a_dark_theme(record):
    assert record["deleted"][:2] == ["This folder holds no run. Start begins one there.", False]
    assert "“Data set” is empty" in record["failure"]
    assert record["dark_paper"] < 0.3


def test_closing_qgis_ends_the_engine(record):
    engine, command = record["left_running"]
    assert {"renderer", "--architecture=compact", "--minutes=10.0"} <= set(command)
    assert not Path(f"/proc/{engine}").exists()


def test_a_benchmark_ends_in_the_accuracy_dock(record, folder, run):
    models = read_json(folder, "benchmark", "report.json")["models"]
    assert [model["model"] for model in models] == ["default", str(run / "model.safetensors"), "ncc", "sgm"]
    is_shown, (plain, final) = record["benchmark"]
    assert is_shown
    assert plain == [[row["step"], row["epe"]] for row in models[0]["iterations"] if row["output"] == "plain"]
    assert final == [[len(plain) + 1, pytest.approx(models[0]["epe"])]]
    assert record["baseline_curves"] == []


def test_an_opened_benchmark_shows_both_branches(record):
    shown = record["joint"]
    assert shown["names"] == ["plain", "mono", "stereo", "final"]
    assert shown["errors"][1:] == [[[4, 24], [5, 17]], [[4, 14], [5, 13]], [[6, 12]]]
    assert shown["worse"][1] == [[4, 36], [5, 25.5]]
    assert shown["cards"]["Aligned mono"] == "61.00 %"


def test_a_log_is_read_through_a_cut_line_and_a_resume(tmp_path):
    log = MetricsLog(tmp_path)
    for content, steps in (
        ('{"step": 1}\n{"step": 2}\n{"st', [1, 2]),
        ('{"step": 1}\n{"step": 2}\n{"step": 3}\n', [1, 2, 3]),
        ('{"step": 1}\n{"step": 4}\n{"step": 5}\n{"step": 6}\n', [1, 4, 5, 6]),
    ):
        (tmp_path / "metrics.jsonl").write_text(content)
        assert [line["step"] for line in log.read()] == steps


@pytest.mark.parametrize(
    ("steps", "minutes", "progress", "seconds_left"),
    [(100, None, 0.2, 240), (None, 2, 0.75, 30), (25, 2, 0.8, 15)],
)
def test_the_nearer_budget_sets_the_time_left(steps, minutes, progress, seconds_left):
    lines = [{"step": 0, "seconds": 30}, {"step": 20, "seconds": 90}]
    state = RunState(lines, {"recipe": {"steps": steps, "minutes": minutes}})
    assert (state.progress, state.seconds_left) == (progress, seconds_left)


def test_a_cut_checkpoint_is_named(earlier, tmp_path):
    (tmp_path / "checkpoint.safetensors").write_bytes(Path(earlier["CHECKPOINT"]).read_bytes()[:100])
    with pytest.raises(InputError, match=r"checkpoint\.safetensors is not"):
        RunReader(tmp_path).read()
