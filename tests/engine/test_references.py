"""`--reference` of `dsm`, `match` and `rectify`, and the inspector, which reads what they leave."""

import json
import shutil
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine

import ifma
from ifma.cli.inspector import answer
from ifma.geometry.occlusion import hidden_from_right, hidden_ground
from ifma.geometry.rays import first_hits


@pytest.fixture(scope="module")
def views(town):
    return town["view_1"], town["view_2"]


@pytest.fixture(scope="module")
def made(views, town, tmp_path_factory):
    return ifma.dsm(*views, output=tmp_path_factory.mktemp("made") / "dsm.tif", reference=town["truth_dsm"])


def test_dsm_is_scored_in_the_same_run(made, town, rasters):
    evaluation, outputs = made["evaluation"], made["outputs"]
    rows = {row["name"]: row for row in evaluation["regions"]}
    error = rasters.error(outputs["output"], town["truth_dsm"])
    filled = rasters.like(outputs["filled"], town["truth_dsm"])
    for name, cells in (("All", np.s_[:]), ("Measured", filled == 0), ("Filled", filled == 1)):
        assert rows[name]["unregistered"]["mae"] == pytest.approx(np.nanmean(abs(error[cells])), rel=1e-4)
    assert made["mae"] == evaluation["mae"] == json.loads(Path(outputs["report"]).read_text())["mae"]
    assert rows["Discontinuity"]["mae"] > 2 * rows["None of these"]["mae"]
    assert 0 < rows["Change"]["pixels"] < 0.15 * rows["All"]["pixels"]


def test_an_unusable_reference_stops_the_run_before_it_starts(views, town, rectified, rasters, tmp_path):
    with rasterio.open(town["truth_dsm"]) as truth:
        placing = {"crs": truth.crs, "transform": Affine.translation(9000, 0) * truth.transform}
        far = rasters.write(tmp_path / "far.tif", truth.read(1), **placing)
    pair = rectified["left"], rectified["right"]
    for job, images, reference, message in (
        (ifma.dsm, views, far, "has no values where"),
        (ifma.rectify, views, far, "has no values where"),
        (ifma.dsm, views, rectified["truth"], "not a georeferenced DSM"),
        (ifma.match, pair, town["truth_dsm"], "is a DSM"),
        (ifma.match, pair, town["view_1"], "left image's grid"),
    ):
        events = []
        with pytest.raises(ifma.InputError, match=message):
            job(*images, output=tmp_path / "out.tif", reference=reference, on_event=events.append)
        assert not events
    assert list(tmp_path.iterdir()) == [far]


def test_true_disparity_agrees_with_the_images_and_triangulates_back(rectified, town, rasters, tmp_path):
    truth, occluded = rasters.read(rectified["truth"]), rasters.read(rectified["occlusion"]) == 1
    result = ifma.match(
        rectified["left"], rectified["right"], output=tmp_path / "d.tif", reference=rectified["truth"]
    )
    error = rasters.read(tmp_path / "d.tif") - truth
    assert abs(np.nanmedian(error)) < 0.05 and np.nanmedian(abs(error)) < 0.15
    assert result["epe"] == pytest.approx(np.nanmean(abs(error)))
    by_z_buffer = hidden_from_right(truth)
    # The z-buffer forgives the outermost pixel or two of each shadow.
    assert occluded[by_z_buffer].mean() > 0.95 and 1000 < occluded.sum() < 2.5 * by_z_buffer.sum()
    ifma.triangulate(rectified["truth"], rectified["output"], output=tmp_path / "dsm.tif")
    assert np.nanmedian(abs(rasters.error(tmp_path / "dsm.tif", town["truth_dsm"]))) < 0.02


def test_a_misplaced_reference_is_registered_to_the_pair(views, town, rectified, rasters, tmp_path):
    with rasterio.open(town["truth_dsm"]) as truth:
        placing = {"crs": truth.crs, "transform": Affine.translation(3.2, -1.7) * truth.transform}
        lidar = rasters.write(tmp_path / "lidar.tif", truth.read(1) - 6, **placing)
    outputs = ifma.rectify(*views, output=tmp_path, reference=lidar)["outputs"]
    difference = abs(rasters.read(outputs["truth"]) - rasters.read(rectified["truth"]))
    assert np.nanmedian(difference) < 0.1 and np.nanpercentile(difference, 95) < 0.5
    ifma.rectify(*views, output=tmp_path, overwrite=True)
    assert not Path(outputs["truth"]).exists()


def test_rays_meet_roof_wall_and_ground():
    heights = np.zeros((9, 60), np.float32)
    heights[:, 20:30], heights[:, 45:] = 10, np.nan
    columns = np.array([[15.0, 30, 36, 43, 58]])
    at_top, lean = np.stack([columns, np.full_like(columns, 4)]), np.zeros((2, 1, 5))
    lean[0] = 0.5
    hits = first_hits(heights, at_top, lean, 20, -1, 2)[0]
    np.testing.assert_allclose(hits, [0, 10, 7, 0, np.nan], atol=0.01)
    shadow = hidden_ground(heights, np.array([0.5, 0]), 32)[4]
    assert np.flatnonzero(shadow).tolist() == [16, 17, 18, 19]


def assert_explains(reply, value, truth):
    assert (reply["value"], reply["truth"]) == pytest.approx((value, truth), abs=2e-3)
    scores = next(iter(reply["scores"].values()))
    assert reply["candidates"][np.argmax(scores)] == pytest.approx(value, abs=2.5)
    assert reply["steps"][-1]["value"] == pytest.approx(value, abs=0.5)
    left, right = (
        np.frombuffer(b64decode(patch["grey"]), np.uint8).reshape(patch["height"], -1)
        for patch in (reply["left"], reply["right"])
    )
    column = round(reply["right"]["match"])
    assert np.corrcoef(left[34:47, 34:47].ravel(), right[34:47, column - 6 : column + 7].ravel())[0, 1] > 0.7


def surest_cell(path, rasters):
    row, column = np.unravel_index(
        np.nanargmin(rasters.read(path)[90:-90, 90:-90]), np.subtract(rasters.read(path).shape, 180)
    )
    return int(row) + 90, int(column) + 90


def test_the_inspector_explains_a_dsm_cell_from_any_of_its_layers(made, town, rasters):
    outputs, up_m = made["outputs"], made["evaluation"]["registration"]["up_m"]
    row, column = surest_cell(outputs["uncertainty"], rasters)
    reply = answer({"raster": outputs["uncertainty"], "column": column, "row": row})
    truth = rasters.like(town["truth_dsm"], outputs["output"])[row, column] + up_m
    assert_explains(reply, rasters.read(outputs["output"])[row, column], truth)
    assert (
        ", ".join(step["name"] for step in reply["steps"])
        == "SGM, Volume, Iteration 1, Iteration 2, Iteration 3, Refined"
    )
    error_map = made["evaluation"]["outputs"]["error"]
    with rasterio.open(outputs["output"]) as dsm, rasterio.open(error_map) as errors:
        row, column = errors.index(*dsm.xy(row, column))
    assert answer({"raster": error_map, "column": column, "row": row}) == reply


def test_the_inspector_handles_negative_polarity_and_moved_folders(rectified, rasters, tmp_path):
    (tmp_path / "old").mkdir()
    left, right, truth = (
        rasters.write(tmp_path / "old" / f"{name}.tif", sign * rasters.read(rectified[name])[:, ::-1])
        for name, sign in (("left", 1), ("right", 1), ("truth", -1))
    )
    ifma.match(left, right, output=left.with_name("d.tif"), reference=truth, polarity="negative", model="sgm")
    folder = Path(shutil.move(tmp_path / "old", tmp_path / "new"))
    row, column = surest_cell(folder / "d_uncertainty.tif", rasters)
    reply = answer({"raster": str(folder / "d.tif"), "column": column, "row": row})
    assert_explains(reply, *(rasters.read(folder / name)[row, column] for name in ("d.tif", "truth.tif")))


def test_the_inspector_survives_bad_requests_and_ends_with_its_input(made, town):
    dsm = made["outputs"]["output"]
    requests = [
        {"raster": str(town["truth_dsm"])},
        {"raster": dsm, "column": -5, "row": 9},
        {"raster": dsm + ".gone"},
        {"raster": dsm},
    ]
    lines = "".join(json.dumps(request | {"id": number}) + "\n" for number, request in enumerate(requests))
    printed = subprocess.check_output(
        [sys.executable, "-m", "ifma.cli.inspector"], input=lines, text=True, timeout=120
    )
    replies = [json.loads(line) for line in printed.splitlines()]
    assert [(reply["id"], reply["event"]) for reply in replies] == list(enumerate(["error"] * 3 + ["ready"]))
    assert "which images" in replies[0]["message"] and "outside" in replies[1]["message"]
