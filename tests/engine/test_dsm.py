import json
from pathlib import Path

import numpy as np
import pytest
import rasterio

import ifma
from ifma.matching import matcher
from ifma.pipeline import tiles


@pytest.fixture(scope="module")
def default(town, tmp_path_factory):
    return ifma.dsm(town["view_1"], town["view_2"], output=tmp_path_factory.mktemp("dsm") / "ville é.tif")


def test_the_dsm_is_where_the_truth_is(default, town, rasters):
    error = rasters.error(default["outputs"]["output"], town["truth_dsm"])
    assert np.isfinite(error[20:-20, 20:-20]).mean() > 0.97
    assert abs(np.nanmedian(error)) < 0.1
    assert np.nanmedian(np.abs(error)) < 0.25
    heights = error + rasters.read(town["truth_dsm"])
    for shift in ((0, 1), (0, -1), (1, 0), (-1, 0)):
        moved = np.roll(heights, shift, (0, 1)) - rasters.read(town["truth_dsm"])
        assert np.nanmean(np.abs(moved)) > np.nanmean(np.abs(error))


def test_the_network_beats_sgm(default, town, rasters, tmp_path):
    sgm = ifma.dsm(town["view_1"], town["view_2"], output=tmp_path / "sgm.tif", model="sgm")
    learned, classical = (
        np.nanmean(np.abs(rasters.error(result["outputs"]["output"], town["truth_dsm"])))
        for result in (default, sgm)
    )
    assert learned < 0.8 * classical < 1.2


def test_outputs_are_cogs_on_one_grid_and_say_what_they_hold(default):
    outputs = {name: Path(path) for name, path in default["outputs"].items()}
    suffixes = (".tif", "_uncertainty.tif", "_ortho.tif", "_filled.tif", "_report.json")
    assert {path.name for path in outputs["output"].parent.iterdir()} == {f"ville é{end}" for end in suffixes}
    report = json.loads(outputs.pop("report").read_text())
    assert (report["format_version"], report["model"], report["resolution_m"]) == (1, "default", 0.5)
    with rasterio.open(outputs["output"]) as dsm:
        assert dsm.crs.to_epsg() == 32631 and "ellipsoid" in dsm.tags()["VERTICAL_DATUM"]
        for path in outputs.values():
            with rasterio.open(path) as layer:
                assert layer.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG"
                assert (layer.dtypes, layer.transform) == (("float32",), dsm.transform) and np.isnan(
                    layer.nodata
                )
                assert (layer.read_masks(1) == dsm.read_masks(1)).all()


def test_uncertainty_predicts_the_error(default, town, rasters):
    error = np.abs(rasters.error(default["outputs"]["output"], town["truth_dsm"]))
    expected = rasters.like(default["outputs"]["uncertainty"], town["truth_dsm"])
    low, high = np.nanpercentile(expected, (25, 75))
    assert error[expected > high].mean() > 4 * error[expected < low].mean()
    assert 0.5 < np.nanmean(error) / np.nanmean(expected) < 2


def test_no_fill_leaves_the_marked_cells_empty(default, town, rasters, tmp_path):
    bare = ifma.dsm(town["view_1"], town["view_2"], output=tmp_path / "bare.tif", no_fill=True)
    filled = rasters.read(default["outputs"]["filled"])
    heights = rasters.like(bare["outputs"]["output"], default["outputs"]["filled"])
    assert bare["filled"] == 0 < default["filled"]
    assert np.isnan(heights[filled == 1]).mean() > 0.9
    assert np.isnan(heights[filled == 0]).mean() < 0.03


@pytest.mark.parametrize(("crs", "resolution", "cell"), [("EPSG:2154", 2, 2), ("EPSG:3857", 0.4, 0.4)])
def test_other_grids_hold_the_same_surface(town, rasters, tmp_path, crs, resolution, cell):
    output = tmp_path / "other.tif"
    ifma.dsm(town["view_1"], town["view_2"], output=output, crs=crs, resolution=resolution, model="sgm")
    with rasterio.open(output) as dsm:
        assert (dsm.crs.to_string(), dsm.res) == (crs, (cell, cell))
    assert np.nanmedian(np.abs(rasters.error(output, town["truth_dsm"]))) < 0.4


@pytest.mark.parametrize(
    ("module", "limit", "value"), [(tiles, "TILE_PX", 150), (matcher, "_MOST_VOXELS", 2e6)]
)
def test_small_tiles_leave_no_seams(default, town, rasters, tmp_path, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    ifma.dsm(town["view_1"], town["view_2"], output=tmp_path / "tiled.tif")
    difference = rasters.error(tmp_path / "tiled.tif", default["outputs"]["output"])
    known = np.isfinite(rasters.read(default["outputs"]["output"]))
    assert np.isfinite(difference[known]).mean() > 0.985
    assert 0 < 1.4826 * np.nanmedian(np.abs(difference)) < 0.2


@pytest.mark.parametrize("error_px", [-50, 49.4])
def test_pointing_errors_are_corrected(town, rasters, tmp_path, error_px):
    left, right = rasters.camera(town["view_1"]), rasters.camera(town["view_2"])
    along = np.diff(right.project(left.localise(np.array([190, 190]), np.array([200, 300]))), axis=0)[0]
    across = np.array([along[1], -along[0]]) / np.linalg.norm(along)
    off = rasters.write(tmp_path / "off.tif", rasters.read(town["view_2"]), right.shifted(error_px * across))
    result = ifma.dsm(town["view_1"], off, output=tmp_path / "dsm.tif", model="sgm")
    assert result["pointing_correction_px"] == pytest.approx(abs(error_px), abs=0.15)
    assert np.nanmedian(np.abs(rasters.error(tmp_path / "dsm.tif", town["truth_dsm"]))) < 0.45


def test_colour_bit_depth_and_black_borders_do_not_matter(default, town, rasters, tmp_path):
    pixels = (rasters.read(town["view_2"]) / 12).clip(1, 255).astype(np.uint8)
    pixels[:, :80] = 0
    colour = rasters.write(tmp_path / "colour.tif", np.stack([pixels] * 3), rasters.camera(town["view_2"]))
    ifma.dsm(town["view_1"], colour, output=tmp_path / "dsm.tif")
    difference = rasters.error(tmp_path / "dsm.tif", default["outputs"]["output"])
    assert np.isnan(difference[100:-100, :65]).all()
    assert np.nanmedian(np.abs(difference)) < 0.15


def test_reunion_agrees_with_s2p(data, rasters, tmp_path):
    folder = data / "pleiades-reunion"
    ifma.dsm(folder / "img_01.tif", folder / "img_02.tif", output=tmp_path / "dsm.tif")
    difference = rasters.error(tmp_path / "dsm.tif", folder / "s2p_dsm.tif")
    difference = difference[np.isfinite(rasters.read(folder / "s2p_dsm.tif"))]
    median = np.nanmedian(difference)
    assert abs(median) < 1 and 1.4826 * np.nanmedian(np.abs(difference - median)) < 0.6
    assert (np.abs(difference) > 3).mean() < 0.03 and np.isfinite(difference).mean() > 0.95


def test_a_real_pointing_error_between_seasons(data, tmp_path):
    views = (data / "jax068" / f"JAX_068_{view}_RGB.tif" for view in ("006", "016"))
    result = ifma.rectify(*views, output=tmp_path)
    assert result["pointing_correction_px"] > 5 and result["row_error_px"] < 0.5
