import csv
import json
from html.parser import HTMLParser
from pathlib import Path

import cv2
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from rasterio.control import GroundControlPoint

import ifma
from ifma.evaluation import scoring


def by_name(result):
    return {row["name"]: row for row in result["regions"]}


def assert_plain_figures(row, prediction, truth, inside=True):
    counted = np.isfinite(truth) & inside
    error = np.abs(prediction.astype(float) - truth)[counted & np.isfinite(prediction)]
    assert (row["pixels"], row["within_3px"]) == (error.size, (error <= 3).sum())
    assert row["epe"] == pytest.approx(error.mean())
    assert row["d1"] == pytest.approx(100 * (error > 3).mean())
    assert row["completeness"] == pytest.approx(100 * error.size / counted.sum())
    counts = np.histogram(error, [*range(11), np.inf])[0]
    assert row["histogram"] == pytest.approx(100 * counts / error.size)


def write_zones(path, shapes, names, field="name"):
    wkb, values = shapely.to_wkb(shapes), [np.array(names, object)]
    with pytest.warns(UserWarning, match="crs"):
        pyogrio.raw.write(path, wkb, values, [field], geometry_type="Unknown")
    return path


@pytest.fixture
def pair(rasters, tmp_path):
    """Signed disparities with zeros, errors of exactly 3 px, and each kind of nodata."""
    rng = np.random.default_rng(0)
    truth = rng.integers(-8, 9, (150, 230)).astype(np.float32)
    prediction = truth + rng.integers(-48, 49, truth.shape).astype(np.float32) / 4
    truth[:10], prediction[:, :7], prediction[:, 7:9], prediction[:, 9] = np.nan, np.nan, np.nan, np.nan
    stored = prediction.copy()
    stored[:, 7], stored[:, 8], stored[:, 9] = -999, 3.4e38, 777
    rasters.write(tmp_path / "truth.tif", np.nan_to_num(truth, nan=-999))
    rasters.write(tmp_path / "result.tif", stored, nodata=777)
    return prediction, truth


def evaluate(folder, **options):
    return ifma.evaluate(folder / "result.tif", folder / "truth.tif", output=folder / "out", **options)


@pytest.mark.parametrize("tile_px", [768, 64])
def test_figures_and_maps_equal_numpy(pair, rasters, tmp_path, monkeypatch, tile_px):
    monkeypatch.setattr(scoring, "_TILE_PX", tile_px)
    prediction, truth = pair
    classes = np.random.default_rng(1).choice(np.array([0, 3, 300], np.int16), truth.shape)
    result = evaluate(tmp_path, classes=rasters.write(tmp_path / "classes.tif", classes))
    assert result["kind"] == "disparity" and "disparities" in result["summary"][0]
    assert_plain_figures(result, prediction, truth)
    for value in (0, 3, 300):
        assert_plain_figures(by_name(result)[str(value)], prediction, truth, classes == value)
    np.testing.assert_array_equal(rasters.read(result["outputs"]["error"]), prediction - truth)
    np.testing.assert_array_equal(rasters.read(result["outputs"]["absolute_error"]), abs(prediction - truth))
    assert json.loads(Path(result["outputs"]["report"]).read_text())["epe"] == result["epe"]
    assert result["left_out"]["reference_nodata"] == 2300


def test_excluded_classes_count_nowhere(pair, rasters, tmp_path):
    classes = np.random.default_rng(1).choice(np.array([2, 5, 9], np.uint8), pair[1].shape)
    result = evaluate(tmp_path, classes=rasters.write(tmp_path / "X_CLS.tif", classes), exclude="water, 5")
    assert_plain_figures(result, *pair, classes == 2)
    assert [row["name"] for row in result["regions"] if row["group"] == "Class"] == ["Ground"]
    assert result["left_out"]["excluded_classes"] == (classes[10:] != 2).sum()


@pytest.mark.parametrize("y_sign", [-1, 1])
def test_zones_may_overlap_share_a_name_or_be_empty(pair, tmp_path, y_sign):
    boxes = [(20, 20, 100, 90), (60, 50, 200, 140), (205, 20, 215, 30), (900, 900, 950, 950), (0, 20, 9, 40)]
    shapes = [shapely.box(left, y_sign * top, right, y_sign * bottom) for left, top, right, bottom in boxes]
    zones = write_zones(tmp_path / "zones.gpkg", shapes, ["a", "b", "a", "far", "hole"], "site")
    result = evaluate(tmp_path, zones=zones, zone_field="SITE")
    rows, inside = by_name(result), np.zeros((2, *pair[1].shape), bool)
    inside[0, 20:90, 20:100] = inside[0, 20:30, 205:215] = inside[1, 50:140, 60:200] = True
    assert_plain_figures(rows["a"], *pair, inside[0])
    assert_plain_figures(rows["b"], *pair, inside[1])
    assert (rows["far"]["epe"], rows["far"]["completeness"]) == (None, None)
    assert (rows["hole"]["epe"], rows["hole"]["completeness"]) == (None, 0)
    about, _, outlines, values = pyogrio.raw.read(result["outputs"]["zones"])
    fields = dict(zip(about["fields"], values, strict=True))
    assert list(fields["zone"]) == ["a", "b", "far", "hole"]
    np.testing.assert_array_equal(fields["epe"], [rows["a"]["epe"], rows["b"]["epe"], np.nan, np.nan])
    assert shapely.from_wkb(outlines[0]).area == 80 * 70 + 100


def test_zone_names_stay_text(pair, tmp_path):
    names = ["<script>alert(1)</script>", '=HYPERLINK("x")', 'Rue d\'Été, "B"\n2', "&amp;"]
    shapes = [shapely.box(20 + 30 * index, -60, 50 + 30 * index, -20) for index in range(4)]
    outputs = evaluate(tmp_path, zones=write_zones(tmp_path / "zones.gpkg", shapes, names))["outputs"]
    with Path(outputs["csv"]).open(encoding="utf-8-sig", newline="") as file:
        assert [row["region"] for row in csv.DictReader(file)][-4:] == [names[0], f"'{names[1]}", *names[2:]]
    parser, texts, tags = HTMLParser(), [], set()
    parser.handle_data, parser.handle_starttag = texts.append, lambda tag, _: tags.add(tag)
    parser.feed(Path(outputs["html"]).read_text(encoding="utf-8"))
    assert set(names) <= set(texts) and {"svg", "img", "table"} <= tags and "script" not in tags


def test_heights_come_from_a_fit_to_the_truth(pair, rasters, tmp_path):
    prediction, truth = pair
    heights = (5 - 1.7 * truth + np.random.default_rng(2).normal(0, 0.4, truth.shape)).astype(np.float32)
    heights[:, 100:120] = np.nan
    result = evaluate(tmp_path, heights=rasters.write(tmp_path / "agl.tif", heights))
    known = np.isfinite(heights)
    line = np.polyfit(truth[known].astype(float), heights[known].astype(float), 1)
    error = np.polyval(line, prediction) - heights
    assert result["height_mae"] == pytest.approx(np.nanmean(abs(error)))
    assert result["height_rmse"] == pytest.approx(np.sqrt(np.nanmean(error**2)))
    assert result["calibration"]["residual_rmse_m"] == pytest.approx(0.4, abs=0.01)
    assert result["polarity"] == "negative"


@pytest.mark.parametrize("mirrored", [False, True])
def test_each_hard_type_is_found_where_it_was_planted(rasters, tmp_path, mirrored):
    rng = np.random.default_rng(0)
    noise = [cv2.GaussianBlur(rng.random((200, 420), np.float32), (0, 0), 1) for _ in range(2)]
    left, truth = noise[0].copy(), np.full((200, 420), 4, np.float32)
    left[20:80, 20:90] = 0.5
    left[20:80, 130:230] = 0.5 + 0.1 * np.sin(np.arange(100) * 2 * np.pi / 12)
    truth[110:180, 300:370] = 24
    # Off by two rows, as real pairs are.
    right = np.roll(left, (2, -4), (0, 1))
    right[112:182, 276:346] = left[110:180, 300:370]
    right[112:182, 36:116] = noise[1][112:182, 36:116]
    flip = np.s_[:, ::-1] if mirrored else np.s_[:, :]
    paths = [
        rasters.write(tmp_path / f"{name}.tif", values[flip])
        for name, values in (("l", left), ("r", right), ("t", -truth if mirrored else truth))
    ]
    result = ifma.evaluate(paths[2], paths[2], output=tmp_path / "out", left=paths[0], right=paths[1])
    bits, rows = rasters.read(result["outputs"]["regions"])[flip], by_name(result)
    planted = {
        "Texture-less": np.s_[30:70, 30:80],
        "Repetitive": np.s_[30:70, 145:215],
        "Change": np.s_[120:170, 50:110],
        "Discontinuity": np.s_[112:178, 283:303],
        "None of these": np.s_[120:170, 376:400],
    }
    for name, place in planted.items():
        found = bits & rows[name]["code"] > 0
        assert found[place].mean() > 0.8, name
        assert name == "None of these" or found.mean() < 0.1, name
        assert rows[name]["pixels"] == found.sum()


def test_without_images_it_says_which_types_are_missing(pair, tmp_path):
    result = evaluate(tmp_path)
    assert "Texture-less" not in by_name(result) and "--left" in result["summary"][-1]


def test_maps_lie_where_the_left_image_does(pair, rasters, town, tmp_path):
    left = rasters.write(tmp_path / "left.tif", pair[1] + 50, rasters.camera(town["view_1"]))
    with (
        rasterio.open(evaluate(tmp_path, left=left)["outputs"]["error"]) as error,
        rasterio.open(left) as image,
    ):
        assert error.transform.is_identity and error.rpcs.to_dict() == image.rpcs.to_dict()


@pytest.mark.parametrize("placed_by", ["rpc", "gcps"])
def test_zones_drawn_over_a_warped_image_find_their_pixels(pair, rasters, town, tmp_path, placed_by):
    camera = rasters.camera(town["view_1"])
    corners = np.array([[20, 30], [100, 30], [100, 90], [20, 90]])
    degrees = camera.localise(corners - 0.5, camera.ground_offset[2])[:, :2]
    points = [
        GroundControlPoint(*corner[::-1], *place) for corner, place in zip(corners, degrees, strict=True)
    ]
    placing = {"camera": camera} if placed_by == "rpc" else {"gcps": points, "crs": "EPSG:4326"}
    outline = shapely.to_wkb([shapely.Polygon(degrees)])
    pyogrio.raw.write(tmp_path / "z.gpkg", outline, [], [], geometry_type="Polygon", crs="EPSG:4326")
    left = rasters.write(tmp_path / "left.tif", pair[1] + 50, **placing)
    result = evaluate(tmp_path, left=left, zones=tmp_path / "z.gpkg")
    assert_plain_figures(result["regions"][-1], *(array[30:90, 20:100] for array in pair))


def test_bad_input_is_named_and_leaves_nothing(pair, rasters, town, tmp_path):
    good, truth = tmp_path / "result.tif", pair[1]

    def raster(name, values):
        return rasters.write(tmp_path / f"{name}.tif", values)

    points = write_zones(tmp_path / "points.gpkg", [shapely.Point(5, -5)], ["a"])
    far = write_zones(tmp_path / "far.gpkg", [shapely.box(900, -950, 950, -900)], ["a"])
    cases = [
        (raster("small", truth[1:]), {}, r"small\.tif has 230 x 149"),
        (raster("empty", np.full_like(truth, -999)), {}, r"empty\.tif holds only nodata"),
        (raster("apart", np.where(np.isnan(pair[0]), truth, np.nan)), {}, "do not overlap"),
        (raster("colour", np.stack([truth] * 3)), {}, "3 bands"),
        (town["truth_dsm"], {}, r"is a disparity .* is a DSM"),
        (good, {"classes": raster("grey", truth / 3)}, r"grey\.tif is not a class raster"),
        (good, {"classes": tmp_path / "small.tif"}, "cannot be placed"),
        (good, {"left": tmp_path / "small.tif"}, "rectified left image"),
        (good, {"heights": tmp_path / "empty.tif"}, "cannot be calibrated"),
        (good, {"zones": points}, "no polygons"),
        (good, {"zones": good}, "cannot be read as polygons"),
        (good, {"zones": far}, "No polygon"),
        (good, {"zones": far, "zone_field": "id"}, "has no field id. Give one of: name"),
        (good, {"exclude": "9"}, "--exclude needs --classes"),
        (good, {"reference_unit": "ft"}, "not for a disparity"),
        (good, {"palette": "pink"}, "Give one of"),
    ]
    before = set(tmp_path.iterdir())
    for reference, options, message in cases:
        with pytest.raises(ifma.InputError, match=message):
            ifma.evaluate(good, reference, output=tmp_path / "out", **options)
    assert set(tmp_path.iterdir()) == before


def test_us3d_equals_numpy(data, rasters, tmp_path):
    for truth_path in sorted((data / "us3d").glob("*_DSP.tif")):
        images = [str(truth_path).replace("LEFT_DSP", f"{side}_RGB") for side in ("LEFT", "RIGHT")]
        output = tmp_path / f"{truth_path.stem}.tif"
        result = ifma.match(*images, output=output, reference=truth_path, model="sgm")
        truth, prediction = rasters.read(truth_path), rasters.read(output)
        truth[truth == -999] = np.nan
        evaluation = result["evaluation"]
        assert_plain_figures(evaluation, prediction, truth)
        assert (result["epe"], result["d1"]) == (evaluation["epe"], evaluation["d1"])
        bits = rasters.read(evaluation["outputs"]["regions"])
        for row in evaluation["regions"][1:]:
            assert_plain_figures(row, prediction, truth, bits & row["code"] > 0)
        assert len(evaluation["regions"]) == 6
