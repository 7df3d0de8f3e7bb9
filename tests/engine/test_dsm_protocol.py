import csv
import json
import shutil
from dataclasses import replace
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
from rasterio.transform import Affine
from scipy import ndimage

import ifma
from ifma.benchmarking.dsm_registration import find_shift
from ifma.benchmarking.dsm_standing import dsm_figures
from ifma.benchmarking.dsm_trial import DsmTrial
from ifma.datasets.finding import find_dataset
from ifma.geometry.box import translation
from ifma.io.cameras import to_rasterio
from ifma.io.rectified_folder import read_geometry
from ifma.progress import Progress

SGM = {"model": "sgm", "no_baselines": True, "no_gsd_test": True, "threads": 1}
# The window of the rectified town that stands for a test pair, and what makes its disparities positive.
ROWS, COLUMNS, MARGIN_PX = slice(150, 340), slice(110, 360), 40


def find(root):
    return find_dataset(root, root / "out", None, Progress(None, 1))


def trial_score(pair, disparity):
    with pair.open() as files:
        return DsmTrial(files, pair.reference).score(disparity)


def copy_dsm(source, target, east_m=0, north_m=0, change=lambda heights: heights):
    target.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(source) as dsm:
        profile = dsm.profile | {"transform": Affine.translation(east_m, north_m) * dsm.transform}
        with rasterio.open(target, "w", **profile) as copy:
            copy.write(change(dsm.read(1)), 1)
    return target


def brute_force_shift(reference, heights, reach):
    def correlation(shift):
        moved = ndimage.shift(heights, (-shift[1], -shift[0]), order=0, cval=np.nan)
        shared = np.isfinite(moved + reference)
        return np.corrcoef(moved[shared], reference[shared])[0, 1]

    return max(product(range(-reach, reach + 1), repeat=2), key=correlation)


@pytest.mark.parametrize(("shape", "reach"), [((61, 83), 5), ((105, 131), 12)])
def test_the_shift_is_the_one_that_brute_force_finds(shape, reach):
    rng = np.random.default_rng(reach)
    ground = 900 + 40 * ndimage.gaussian_filter(rng.normal(size=(200, 200)), 3)
    # Between whole cells and noisy, so that only the exact correlation picks the same neighbour.
    shifted = ndimage.shift(ground, (1.5 - reach, reach - 3.5), order=1)
    reference, heights = (side[30:, 30:][: shape[0], : shape[1]] for side in (ground, shifted))
    heights = heights + rng.normal(7, 2, shape)
    heights[rng.random(shape) < 0.3], reference[10:30, 20:50] = np.nan, np.nan
    found = find_shift(reference, heights)
    assert found == brute_force_shift(reference, heights, reach)
    assert found == pytest.approx((reach - 3.5, 1.5 - reach), abs=0.5)
    assert find_shift(np.ones(shape), heights) == find_shift(reference, heights * np.nan) == (0, 0)


def test_areas_have_the_median_of_their_pairs_and_sets_the_mean_of_their_areas():
    def rows(test_set, **areas):
        others = {"rmse": 1, "completeness": 50, "unregistered_mae": 2, "east_m": 3, "north_m": -4}
        return [
            {"test_set": test_set, "area": area, "mae": mae, **others}
            for area, errors in areas.items()
            for mae in errors
        ]

    first = rows("first", a=[1, 30, 0.5], b=[1, 3, None], c=[6], d=[None])
    one, two = dsm_figures(first), dsm_figures(first + rows("second", a=[9]))
    assert [(row["mae"], row["pairs"]) for row in one["dsm_areas"]] == [(1, 3), (2, 2), (6, 1), (None, 0)]
    assert (one["dsm_mae"], one["dsm_deviation"], one["dsm_shift_m"]) == pytest.approx((3, 7**0.5, 5))
    assert [(row["areas"], row["pairs"], row["mae"]) for row in two["dsm_sets"]] == [(3, 6, 3), (1, 1, 9)]
    assert (two["dsm_mae"], two["dsm_deviation"], dsm_figures([])["dsm_mae"]) == (6, None, None)


def test_true_disparity_scores_near_zero_wherever_the_reference_lies(rectified, town, rasters, tmp_path):
    (pair,) = find(rectified["output"]).pairs
    truth = rasters.read(rectified["truth"])
    exact = trial_score(pair, truth)
    assert exact["mae"] < 0.05 and exact["completeness"] > 60 and exact["blanked"] is None
    assert (exact["east_m"], exact["north_m"], exact["up_m"]) == pytest.approx((0, 0, 0), abs=0.01)
    moved = copy_dsm(town["truth_dsm"], tmp_path / "A_DSM.tif", -4, 1.5, lambda heights: heights - 7)
    off = trial_score(replace(pair, reference=replace(pair.reference, path=moved)), truth)
    assert (off["east_m"], off["north_m"], off["up_m"]) == pytest.approx(
        (4, -1.5, 7 + exact["up_m"]), abs=0.02
    )
    assert off["mae"] == pytest.approx(exact["mae"], abs=0.02) and off["unregistered_mae"] > 6
    framed = truth + 9
    framed[32:-32, 32:-32] = truth[32:-32, 32:-32]
    assert trial_score(pair, framed) == exact
    assert trial_score(pair, truth + 2000)["mae"] is None


def test_water_and_trees_do_not_count(rectified, town, rasters, tmp_path):
    (pair,) = find(rectified["output"]).pairs
    classes = np.full(rasters.read(town["truth_dsm"]).shape, 2, np.uint8)
    dry = np.full_like(classes, 255)
    classes[100:120], classes[130:150], dry[160:180] = 5, 9, 0
    wrong = (classes != 2) | (dry == 0)
    path = copy_dsm(town["truth_dsm"], tmp_path / "A_DSM.tif", change=lambda heights: heights + 20 * wrong)
    pair, truth = replace(pair, reference=replace(pair.reference, path=path)), rasters.read(pair.truth)
    rasters.write(tmp_path / "A_CLS.tif", classes)
    assert trial_score(pair, truth)["mae"] > 1
    cv2.imwrite(str(tmp_path / "A_WATER.png"), dry)
    blanked = trial_score(pair, truth)
    assert blanked["mae"] < 0.05 and blanked["blanked"] == pytest.approx(100 * wrong.mean())


def test_folders_with_one_reference_are_one_area_and_may_move_with_it(rectified, town, tmp_path):
    recorded = json.loads(rectified["geometry"].read_text())
    for kind in ("absolute", "relative"):
        assert (rectified["output"] / recorded["reference"][kind]).samefile(town["truth_dsm"])
    for name, place in {"a": "x", "b": "x", "c": "y", "d": "gone", "e": None}.items():
        folder = shutil.copytree(rectified["output"], tmp_path / name)
        entry = {"absolute": str(tmp_path / "old.tif"), "relative": f"../{place}/lidar.tif"}
        older = {key: value for key, value in recorded.items() if key != "reference"}
        (folder / "geometry.json").write_text(json.dumps(older | ({"reference": entry} if place else {})))
    for place in "xy":
        copy_dsm(town["truth_dsm"], tmp_path / place / "lidar.tif")
    dataset = find(tmp_path)
    areas = [pair.reference and pair.reference.area for pair in dataset.pairs]
    assert areas == ["x/lidar.tif", "x/lidar.tif", "y/lidar.tif", None, None]
    (note,) = dataset.notes
    assert f"{tmp_path / 'd' / 'geometry.json'} names the reference" in note


@pytest.fixture
def add_pair(rectified, town, rasters, tmp_path):
    """Writes the town's pair into a folder of SeasonStereo's `test`, with its cameras and reference."""
    cameras, rectification = read_geometry(rectified["geometry"])
    left, right, truth = (rasters.read(rectified[name]) for name in ("left", "right", "truth"))

    def add(home, area, images, rpc_folder="", labelled=False, margin_px=MARGIN_PX):
        home, name = tmp_path / "test" / home, "-".join(images)
        support = tmp_path / "test" / home.relative_to(tmp_path / "test").parts[0] / "all_dsm_and_rpc"
        arrays = {"L": np.dstack([left] * 3), "R": np.dstack([np.roll(right, -margin_px, 1)] * 3)}
        for folder, values in (arrays | ({"disparity": truth + margin_px} if labelled else {})).items():
            (home / folder).mkdir(parents=True, exist_ok=True)
            with (home / folder / f"{name}.iio").open("wb") as file:
                np.save(file, values[ROWS, COLUMNS])
        (home / "homography").mkdir(exist_ok=True)
        np.savez(
            home / "homography" / f"{name}.npz",
            Hleft=translation(-COLUMNS.start, -ROWS.start) @ rectification.left,
            Hright=translation(-COLUMNS.start - margin_px, -ROWS.start) @ rectification.right,
        )
        (support / "root_dir" / rpc_folder).mkdir(parents=True, exist_ok=True)
        for image, camera in zip(images, cameras, strict=True):
            fields = to_rasterio(camera).to_dict()
            names = {"row": "line", "col": "samp", "lat": "lat", "lon": "long", "alt": "height"}
            rpcm = {f"{own}_offset": fields[f"{gdal}_off"] for own, gdal in names.items()}
            rpcm |= {f"{own}_scale": fields[f"{gdal}_scale"] for own, gdal in names.items()}
            for own, part in product(("row", "col"), ("num", "den")):
                rpcm[f"{own}_{part}"] = fields[f"{names[own]}_{part}_coeff"]
            (support / "root_dir" / rpc_folder / f"{image}.json").write_text(json.dumps({"rpc": rpcm}))
        return copy_dsm(town["truth_dsm"], support / "Truth" / f"{area}_DSM.tif")

    return add


def table(result, name):
    with Path(result["outputs"][name]).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_season_stereos_test_sets_are_scored_with_or_without_disparity(add_pair, town, tmp_path):
    omaha, buenos_aires = "OMA/test_omaha_synchronic/synchronic", "IARPA/test_buenos_aires/stereo_pairs_ba"
    add_pair(omaha, "OMA_042", ["OMA_042_001_RGB", "OMA_042_002_RGB"], labelled=True)
    add_pair(omaha, "OMA_042", ["OMA_042_003_RGB", "OMA_042_004_RGB"], margin_px=195)
    for area in ("IARPA_001", "IARPA_002"):
        reference = add_pair(f"{buenos_aires}/{area}", area, ["15JAN-P1BS-5", "15FEB-P1BS-6"], f"rpcs/{area}")
    noise = np.random.default_rng(0).normal(5, 2, (384, 384)).astype(np.float32)
    copy_dsm(town["truth_dsm"], reference, -2, 0, lambda own: own - np.resize(noise, own.shape))
    result = ifma.benchmark(tmp_path, output=tmp_path / "scores", **SGM)
    (model,) = result["models"]
    (pair,) = [pair for pair in find(tmp_path).pairs if pair.truth]
    exact = trial_score(pair, np.load(pair.truth))
    assert (exact["mae"], exact["unregistered_mae"], exact["up_m"]) == pytest.approx((0, 0, 0), abs=0.07)
    (warning,) = result["warnings"]
    assert "OMA_042_003_RGB-OMA_042_004_RGB.iio has true disparities over" in warning
    plain, noisy, labelled = sorted(model["dsm_pairs"], key=lambda row: row["area"])
    assert plain["mae"] == labelled["mae"] < noisy["mae"] - 0.5 < 2.5
    moves = [noisy[name] - plain[name] for name in ("east_m", "north_m", "up_m")]
    assert moves == pytest.approx([2, 0, 5], abs=0.1)
    both = [plain["mae"], noisy["mae"]]
    sets = {row["test_set"]: row for row in table(result, "dsm_sets")}
    assert list(sets) == ["test_buenos_aires", "test_omaha_synchronic"]
    assert float(sets["test_buenos_aires"]["deviation"]) == pytest.approx(np.std(both, ddof=1))
    assert result["dsm_mae"] == pytest.approx((np.mean(both) + labelled["mae"]) / 2)
    assert float(table(result, "models")[0]["dsm_mae"]) == result["dsm_mae"]
    assert [len(table(result, name)) for name in ("dsm_areas", "dsm_pairs")] == [3, 3]
    assert [row["epe"] for row in model["pairs"] if row["epe"]] == [result["epe"]] and result["epe"] < 2
    assert f"on test_buenos_aires: DSM MAE {np.mean(both):.2f} +/-" in " ".join(result["summary"])
    with pytest.raises(ifma.InputError, match="only pairs for validation and testing"):
        ifma.train(tmp_path / "test", output=tmp_path / "run", steps=1)


def test_a_test_set_without_any_disparity_has_a_report(add_pair, tmp_path):
    add_pair("JAX/test_jax/stereo_pairs_ba", "JAX_004", ["JAX_004_&lt", "JAX_004_2"], "crops/JAX_004")
    result = ifma.benchmark(tmp_path / "test/JAX", output=tmp_path / "scores", **SGM | {"no_gsd_test": False})
    page = Path(result["outputs"]["html"]).read_text(encoding="utf-8")
    assert result["epe"] is None and f"<td>{result['dsm_mae']:.2f}</td>" in page
    assert "JAX_004_&amp;lt" in page and "Hard regions" not in page


def test_unsound_files_of_a_test_set_are_named_before_matching(add_pair, town, tmp_path):
    home, city = "JAX/test_jax/stereo_pairs_ba", tmp_path / "test/JAX"
    for number in range(5):
        reference = add_pair(home, f"JAX_{number}", [f"JAX_{number}_a", f"JAX_{number}_b"])
    homographies = sorted((city / home[4:] / "homography").iterdir())
    homographies[0].write_bytes(homographies[0].read_bytes()[:99])
    np.savez(homographies[1], Hleft=np.array([None]), Hright=np.eye(3))
    np.savez(homographies[2], Hleft=np.eye(3) + np.eye(3, k=-2) / 100, Hright=np.eye(3))
    (camera := city / "all_dsm_and_rpc/root_dir/JAX_3_a.json").write_text('{"rpc": {}}')
    copy_dsm(town["truth_dsm"], reference, 9000)
    with pytest.raises(ifma.InputError) as error:
        ifma.benchmark(city, output=tmp_path / "scores", **SGM)
    for cause in (
        f"{homographies[0]} holds no usable homographies: it is not a whole",
        f"{homographies[1]} holds no usable homographies: Object arrays",
        f"{homographies[2]} holds no usable homographies: Hleft is not affine",
        f"{camera} holds no usable RPC: 'lon_offset' is missing",
        f"{reference} has no height",
    ):
        assert cause in str(error.value)
    camera.unlink()
    assert len(find(city).pairs) == 4 and "JAX_3_b.iio has no single RPC file" in find(city).notes[0]
    with pytest.raises(ifma.InputError, match="give the folder that also holds its"):
        find(city / "test_jax")
