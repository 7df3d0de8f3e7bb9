"""`rectify`, `match` and `triangulate`."""

import json

import cv2
import numpy as np
import pytest
import rasterio

import ifma
from ifma.geometry.box import transform
from ifma.io.rectified_folder import read_geometry


@pytest.fixture(scope="module")
def matched(rectified, tmp_path_factory):
    return ifma.match(
        rectified["left"], rectified["right"], output=tmp_path_factory.mktemp("match") / "d.tif"
    )


def test_rows_correspond_under_the_true_cameras(rectified, town, rasters):
    _, rectification = read_geometry(rectified["geometry"])
    left, right = rasters.camera(town["view_1"]), rasters.camera(town["view_2"])
    rng = np.random.default_rng(0)
    pixels = rng.uniform(0, 384, (100, 2))
    seen = right.project(left.localise(pixels, rng.uniform(240, 300, 100)))
    assert (
        np.abs(transform(rectification.left, pixels) - transform(rectification.right, seen))[:, 1].max() < 0.1
    )


def test_three_steps_give_the_surface(rectified, matched, town, rasters, tmp_path):
    ifma.triangulate(matched["outputs"]["output"], rectified["output"], output=tmp_path / "dsm.tif")
    error = rasters.error(tmp_path / "dsm.tif", town["truth_dsm"])
    assert np.isfinite(error[20:-20, 20:-20]).mean() > 0.97
    assert abs(np.nanmedian(error)) < 0.1 and np.nanmedian(np.abs(error)) < 0.25


def test_another_matchers_disparity_can_be_triangulated(rectified, town, rasters, tmp_path):
    least = json.loads(rectified["geometry"].read_text())["range_px"][0]
    images = [
        (np.nan_to_num(rasters.read(rectified[side])) / 8).clip(0, 255).astype(np.uint8)
        for side in ("left", "right")
    ]
    found = cv2.StereoSGBM_create(least, 64, 5, 200, 800, 1, uniquenessRatio=5).compute(*images) / np.float32(
        16
    )
    theirs = rasters.write(tmp_path / "sgbm.tif", np.where(found < least, np.float32(-999), found))
    ifma.triangulate(theirs, rectified["output"], output=tmp_path / "dsm.tif")
    assert np.nanmedian(np.abs(rasters.error(tmp_path / "dsm.tif", town["truth_dsm"]))) < 0.6


def test_scaled_integers_and_stray_values_are_read_for_what_they_are(rectified, matched, rasters, tmp_path):
    clean = ifma.triangulate(matched["outputs"]["output"], rectified["output"], output=tmp_path / "clean.tif")
    disparity = rasters.read(matched["outputs"]["output"])
    disparity[np.random.default_rng(0).random(disparity.shape) < 0.003] += 40
    path = rasters.write(
        tmp_path / "d.tif", np.nan_to_num(16 * disparity, nan=-32768).round().astype(np.int16)
    )
    with rasterio.open(path, "r+") as raster:
        raster.scales = (1 / 16,)
    result = ifma.triangulate(path, rectified["output"], output=tmp_path / "dsm.tif")
    assert result["filled"] < clean["filled"] + 3
    assert np.nanmedian(np.abs(rasters.error(tmp_path / "dsm.tif", tmp_path / "clean.tif"))) < 0.05


def test_polarity_row_offset_and_a_far_range_are_found(rectified, matched, rasters, tmp_path):
    left, right = (rasters.read(rectified[side])[:, ::-1] for side in ("left", "right"))
    right = np.pad(np.roll(right, 2, 0), ((0, 0), (130, 0)), constant_values=np.nan)
    paths = rasters.write(tmp_path / "l.tif", left), rasters.write(tmp_path / "r.tif", right)
    result = ifma.match(*paths, output=tmp_path / "d.tif")
    assert (matched["polarity"], result["polarity"]) == ("positive", "negative")
    assert result["row_offset_px"] == pytest.approx(2, abs=0.1)
    expected = -rasters.read(matched["outputs"]["output"])[:, ::-1] - 130
    assert np.nanmedian(np.abs(rasters.read(tmp_path / "d.tif") - expected)) < 0.1


@pytest.mark.parametrize("polarity", ["positive", "negative"])
def test_a_given_range_is_searched_and_every_pixel_gets_a_value(rasters, tmp_path, polarity):
    scene = cv2.GaussianBlur(np.random.default_rng(0).random((101, 260), np.float32), (0, 0), 1)
    paths = (
        rasters.write(tmp_path / "l.tif", scene[:, 9:212]),
        rasters.write(tmp_path / "r.tif", scene[:, :203]),
    )
    result = ifma.match(*paths, output=tmp_path / "d.tif", range=(-20, 5), polarity=polarity, model="sgm")
    disparity = rasters.read(tmp_path / "d.tif")
    assert result["range_px"] == [-20, 5] and disparity.shape == (101, 203)
    assert np.isfinite(disparity).all() and np.abs(disparity[:, :190] + 9).max() < 0.5


def test_mismatched_inputs_are_refused(rectified, matched, town, tmp_path):
    output = tmp_path / "out.tif"
    with pytest.raises(ifma.InputError, match="not a rectified pair"):
        ifma.match(rectified["left"], town["view_2"], output=output)
    with pytest.raises(ifma.InputError, match="too few tie points"):
        ifma.match(rectified["left"], rectified["right"], output=output, range=np.array([200, 300]))
    with pytest.raises(ifma.InputError, match="on the grid of"):
        ifma.triangulate(town["view_1"], rectified["output"], output=output)
    with pytest.raises(ifma.InputError, match=r"geometry\.json"):
        ifma.triangulate(matched["outputs"]["output"], tmp_path, output=output)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(20))
def test_a_damaged_geometry_file_is_a_clear_error(rectified, tmp_path, seed):
    rng, content = np.random.default_rng(seed), json.loads(rectified["geometry"].read_text())
    part = [content["rectification"], *content["cameras"]][rng.integers(3)]
    key = rng.choice([name for name in part if not name.startswith("err_")])
    part[key] = [None, "text", [1, 2], {}][rng.integers(4)]
    (tmp_path / "geometry.json").write_text(json.dumps(content))
    with pytest.raises(ifma.InputError, match=r"geometry\.json"):
        read_geometry(tmp_path / "geometry.json")
