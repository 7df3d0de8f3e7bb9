import csv
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import ifma
from ifma.datasets.stored_crops import StoredCrops
from ifma.models.files import DEFAULT_MODEL, read_header

TINY = {"batch_size": 1, "crop_height": 48, "crop_width": 64, "threads": 1}
FLAGS = [f"--{name.replace('_', '-')}={value}" for name, value in TINY.items()]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(ifma.__file__).parents[1])}


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def dataset(rectified, rasters, tmp_path_factory):
    """One small pair whose labels lie a pixel above what the images show, with heights."""
    root = tmp_path_factory.mktemp("dataset")
    left, right, truth = (
        rasters.read(rectified[name])[180:372, 100:390] for name in ("left", "right", "truth")
    )
    for name, values in (("left", left), ("right", right), ("disparity", truth + 1), ("agl", 2 * truth)):
        (root / name).mkdir()
        rasters.write(root / name / "a.tif", values)
    return root


def test_fine_tuning_learns_what_the_labels_say_and_the_model_matches(dataset, tmp_path):
    result = ifma.train(dataset, output=tmp_path, steps=40, rate=3e-3, **TINY)
    assert result["epe"] < 0.8 * result["first_epe"] and result["validation"] == "on a strip of each pair"
    validations = [line for line in metrics(tmp_path) if "epe" in line]
    assert [line["step"] for line in validations] == list(range(0, 41, 4))
    assert (
        read_header(tmp_path / "model.safetensors")["notes"]["step"]
        == min(validations, key=lambda line: line["epe"])["step"]
    )
    assert cv2.imread(result["outputs"]["samples"]).std() > 10
    before, after = ifma.benchmark(
        dataset,
        output=tmp_path / "b",
        model=["default", result["outputs"]["model"]],
        no_baselines=True,
        no_gsd_test=True,
    )["models"]
    assert after["epe"] < 0.8 * before["epe"]
    assert ifma.train(dataset, output=tmp_path, steps=40, rate=3e-3, **TINY)["resumed_at"] == 40
    for options, message in (
        ({"steps": 50, "rate": 3e-3}, "holds a run with steps 40"),
        ({"model": tmp_path / "model.safetensors", "overwrite": True}, "would be replaced"),
        ({"model": "default", "architecture": "paper"}, "Give only one"),
    ):
        with pytest.raises(ifma.InputError, match=message):
            ifma.train(dataset, output=tmp_path, **options, **TINY)


@pytest.mark.parametrize("source", ["stored", "renderer"])
def test_a_killed_run_resumes_to_the_same_weights(dataset, tmp_path, source):
    data = dataset if source == "stored" else "renderer"
    command = [
        sys.executable,
        "-m",
        "ifma",
        "train",
        data,
        "-o",
        tmp_path / "killed",
        "--steps=20",
        *FLAGS,
        "--json",
    ]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE) as child:
        next(event for event in map(json.loads, child.stdout) if event.get("fraction", 0) > 0.3)
        child.send_signal(signal.SIGSTOP)
        with pytest.raises(ifma.InputError, match="Another run"):
            ifma.train(data, output=tmp_path / "killed", steps=20, **TINY)
        child.kill()
    with (tmp_path / "killed" / "metrics.jsonl").open("a") as log:
        log.write('{"step": 19, "loss": 1}\n{"step": 2')
    assert 0 < ifma.train(data, output=tmp_path / "killed", steps=20, **TINY)["resumed_at"] < 20
    ifma.train(data, output=tmp_path / "whole", steps=20, **TINY)
    resumed, whole = (load_file(tmp_path / name / "checkpoint.safetensors") for name in ("killed", "whole"))
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)
    curves = [
        [(line["step"], line["epe"]) for line in metrics(tmp_path / name) if "epe" in line]
        for name in ("killed", "whole")
    ]
    assert curves[0] == curves[1]


def test_a_time_budget_ends_the_run_with_its_rate_at_zero(dataset, tmp_path):
    result = ifma.train(dataset, output=tmp_path, minutes=0.05, steps=10**6, **TINY)
    assert 0 < result["steps"] < 10**6 and metrics(tmp_path)[-1]["step"] == result["steps"]
    assert [line["rate"] for line in metrics(tmp_path) if "rate" in line][-1] == 0


def test_a_diverging_run_stops_and_keeps_its_last_good_checkpoint(dataset, tmp_path):
    with pytest.raises(ifma.IfmaError, match="diverged"):
        ifma.train(dataset, output=tmp_path, steps=2000, rate=30, **TINY)
    shipped = load_file(DEFAULT_MODEL)
    for name in ("checkpoint", "model"):
        kept = load_file(tmp_path / f"{name}.safetensors")
        assert all(torch.equal(kept[key], shipped[key]) for key in shipped)


def test_two_processes_train_one_model(dataset, tmp_path):
    launch = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    command = [*launch, "-m", "ifma", "train", dataset, "-o", tmp_path / "two", "--steps=4", *FLAGS, "--json"]
    printed = subprocess.check_output(command, env=ENVIRONMENT, timeout=300)
    (result,) = [event for event in map(json.loads, printed.splitlines()) if event.get("steps")]
    alone = ifma.train(dataset, output=tmp_path / "one", steps=4, **TINY)
    assert result["first_epe"] == pytest.approx(alone["first_epe"], rel=1e-4)
    # The first process has the same crops either way, so any difference is the second one's gradients.
    two, one = (load_file(tmp_path / name / "checkpoint.safetensors") for name in ("two", "one"))
    assert not torch.allclose(two["update.motion.weight"], one["update.motion.weight"], atol=1e-5)
    assert [line["step"] for line in metrics(tmp_path / "two") if "epe" in line] == [0, 1, 2, 3, 4]


def test_the_papers_network_trains_from_scratch_and_has_its_curves(
    dataset, tiny_foundation, rasters, tmp_path
):
    small = tmp_path / "small"
    for name in ("left", "right", "disparity"):
        (small / name).mkdir(parents=True)
        rasters.write(small / name / "a.tif", rasters.read(dataset / name / "a.tif")[:64, :80])
    run = ifma.train(
        small, output=tmp_path / "run", architecture="paper", foundation=tiny_foundation, steps=1, **TINY
    )
    assert run["recipe"]["rate"] == 2e-4
    settings = {"model": run["outputs"]["checkpoint"], "no_baselines": True, "no_gsd_test": True}
    (model,) = ifma.benchmark(small, output=tmp_path / "benchmark", **settings)["models"]
    steps = [(row["output"], row["step"]) for row in model["iterations"]]
    assert steps[25:29] == [("plain", 25), ("aligned mono", None), ("mono", 26), ("stereo", 27)]
    assert steps[-2:] == [("stereo", 39), ("final", None)] and model["iterations"][-1][
        "epe"
    ] == pytest.approx(model["epe"])


def test_the_benchmark_equals_match_and_evaluate(dataset, rasters, tmp_path):
    result = ifma.benchmark(dataset, output=tmp_path)
    assert [own["model"] for own in result["models"]] == ["default", "ncc", "sgm"]
    left, right, truth, heights = (dataset / name / "a.tif" for name in ("left", "right", "disparity", "agl"))
    for own in result["models"]:
        ifma.match(
            left, right, output=tmp_path / "d.tif", model=own["model"], polarity="positive", overwrite=True
        )
        expected = ifma.evaluate(
            tmp_path / "d.tif", truth, output=tmp_path / "e", heights=heights, overwrite=True
        )
        for name in ("epe", "d1", "height_rmse", "height_mae"):
            assert own[name] == pytest.approx(expected[name], rel=1e-4)
        assert [row["epe"] for row in own["regions"]] == pytest.approx(
            [row["epe"] for row in expected["regions"]], rel=1e-4
        )
        assert [row["factor"] for row in own["gsd"]] == [1, 2, 4, 8] and own["gsd"][3]["d1"] > 1.5 * own["d1"]
    last_plain, final = result["models"][0]["iterations"][-2:]
    assert (last_plain["pairs_worse_epe"], final["pairs_worse_epe"]) == (
        0,
        100 * (final["epe"] > last_plain["epe"]),
    )
    with Path(result["outputs"]["models"]).open(encoding="utf-8-sig") as file:
        assert float(next(csv.DictReader(file))["epe"]) == result["epe"]
    assert Path(result["outputs"]["html"]).read_text(encoding="utf-8").count("<svg") == 7


def test_the_benchmark_pools_the_pixels_of_rendered_pairs(tmp_path):
    result = ifma.benchmark(
        "renderer", output=tmp_path, model="sgm", pairs=3, no_baselines=True, no_gsd_test=True
    )
    errors, pixels = np.transpose([(pair["epe"], pair["pixels"]) for pair in result["models"][0]["pairs"]])
    assert len(errors) == 3 and result["epe"] == pytest.approx(np.average(errors, weights=pixels))
    assert {path.suffix for path in tmp_path.iterdir()} == {".csv", ".json", ".html"}


def test_a_preset_trains_every_weight_of_the_compact_network(dataset, tmp_path):
    """Several processes refuse to go on when one weight gets no gradient."""
    ifma.train(dataset, output=tmp_path, preset="gaofen7", steps=1, **TINY)
    state = load_file(tmp_path / "checkpoint.safetensors")
    trainable = [name for name in load_file(DEFAULT_MODEL) if not name.startswith("features.backbone.")]
    assert [name for name in trainable if f"training.{name}.step" not in state] == []


def test_an_unlabelled_first_batch_does_not_make_hard_pairs_seem_to_diverge(
    dataset, rasters, tmp_path, monkeypatch
):
    hard, crops = shutil.copytree(dataset, tmp_path / "hard"), StoredCrops.crops
    rasters.write(hard / "disparity" / "a.tif", rasters.read(dataset / "disparity" / "a.tif") + 5)

    def unlabelled_first(source, rng, step):
        found = crops(source, rng, step)
        return found if step else [crop._replace(disparity=crop.disparity * np.nan) for crop in found]

    monkeypatch.setattr(StoredCrops, "crops", unlabelled_first)
    assert ifma.train(hard, output=tmp_path / "run", steps=70, rate=1e-6, **TINY)["steps"] == 70


def test_one_flawed_pair_does_not_end_a_benchmark_halfway(dataset, rasters, tmp_path):
    flawed, settings = shutil.copytree(dataset, tmp_path / "flawed"), {"model": "sgm", "no_baselines": True}
    nothing = np.zeros_like(rasters.read(dataset / "agl" / "a.tif"))
    rasters.write(flawed / "agl" / "a.tif", nothing - 999)
    result = ifma.benchmark(flawed, output=tmp_path / "b", no_gsd_test=True, **settings)
    assert result["models"][0]["height_mae"] is None and "cannot be calibrated" in result["warnings"][0]
    rasters.write(flawed / "right" / "a.tif", nothing)
    with pytest.raises(ifma.InputError, match=r"right.a\.tif is blank"):
        ifma.benchmark(flawed, output=tmp_path / "c", **settings)
