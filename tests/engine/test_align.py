import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from rasterio.transform import Affine, RPCTransformer, from_origin
from rasterio.warp import transform as reproject_points

import ifma
from tests.engine.surveys import (
    CORNER,
    EAST_M,
    ELLIPSOIDAL,
    GRID,
    NORTH_M,
    UTM,
    as_points,
    village,
    write,
    write_geoid,
)

VILLAGE = village()


@pytest.fixture
def align(tmp_path):
    def run(heights, reference, shift=(0, 0), tags=None, **options):
        dsm = write(tmp_path / "dsm.tif", heights, Affine.translation(*shift) * GRID, tags=tags)
        if isinstance(reference, np.ndarray):
            reference = write(tmp_path / "reference.tif", reference)
        return ifma.align(dsm, reference, output=tmp_path / "out.tif", overwrite=True, threads=1, **options)

    return run


def moved(result):
    return [result["correction"][name] for name in ("east_m", "north_m", "up_m")]


@pytest.mark.parametrize("seed", range(3))
def test_shift_and_tilt_are_undone_despite_noise_holes_and_change(align, rasters, tmp_path, seed):
    rng = np.random.default_rng(seed)
    shift, tilt = rng.uniform(-1, 1, 3) * (2, 20, 8)[seed], rng.uniform(0.004, 0.01, 2) * (seed > 0)
    truth = np.where(VILLAGE.houses % 5 == 1, VILLAGE.ground, VILLAGE.heights) + rng.normal(
        0, 0.2, EAST_M.shape
    )
    truth[cv2.blur(rng.random(truth.shape), (5, 5)) > 0.58] = np.nan
    result = align(truth + shift[2] + tilt[0] * EAST_M + tilt[1] * NORTH_M, VILLAGE.heights, shift[:2])
    assert moved(result) == pytest.approx(-shift, abs=0.03) and result["correction"]["tilted"] == (seed > 0)
    with rasterio.open(tmp_path / "out.tif") as aligned:
        assert aligned.transform.almost_equals(GRID, 0.03)
        np.testing.assert_allclose(aligned.read(1), truth, atol=0.04)
    assert result["residuals"]["after"]["nmad"] < 0.3 and not result["warnings"]


def test_real_lidar_with_a_fifth_of_its_buildings_removed(data, rasters, tmp_path):
    lidar = data / "jax068" / "JAX_068_DSM.tif"
    heights, classes = rasters.read(lidar), rasters.read(lidar.with_name("JAX_068_CLS.tif"))
    columns = np.arange(512)
    gone = (classes == 6) & (columns > np.percentile(np.nonzero(classes == 6)[1], 80))
    razed = np.where(gone, np.median(heights[:, 300:][classes[:, 300:] == 2]), heights)
    shifted = cv2.warpAffine(razed, np.array([[1, 0, -2.6], [0, 1, 4.2]]), (512, 512), borderValue=np.nan)
    east_m, south_m = np.meshgrid(*[(columns - 255.5) / 2] * 2)
    grid = from_origin(436078.995946, 3357495.999923 + 256, 0.5, 0.5)
    after = write(tmp_path / "after.tif", shifted + 3 + 0.004 * east_m + 0.002 * south_m, grid)
    result = ifma.difference(lidar, after, output=tmp_path / "change.tif", threads=1)
    assert moved(result) == pytest.approx([1.3, 2.1, -3], abs=0.05)
    tilt = [result["correction"][f"tilt_{way}_m_per_km"] for way in ("east", "north")]
    assert tilt == pytest.approx([-4, 2], abs=0.2)
    assert -result["net_m3"] == pytest.approx((heights - razed).sum() / 4, rel=0.05)


def test_ground_that_cannot_fix_a_shift_is_reported(align):
    noise = np.random.default_rng(0).normal(0, 0.2, (2, *EAST_M.shape))
    result = align(0.1 * EAST_M + 2 + noise[0], 0.1 * EAST_M + noise[1])
    assert moved(result) == pytest.approx([0, 0, -2], abs=0.01) and not result["correction"]["shift_found"]
    assert "too flat" in result["warnings"][0]
    ridges = 4 * np.sin(EAST_M / 9)
    result = align(ridges + noise[0], ridges, (1.2, 3))
    assert moved(result) == pytest.approx([-1.2, 0, 0], abs=0.03) and "one direction" in result["warnings"][0]


def test_a_long_shift_of_smooth_high_hills_that_have_partly_sunk(align):
    hills = 4000 + 4 * np.sin(EAST_M / 17) * np.cos(NORTH_M / 13) + 0.2 * EAST_M
    noise = np.random.default_rng(0).normal(0, 0.1, hills.shape)
    result = align(hills + noise - 3 * (EAST_M < -20), hills, (12, -8.5))
    assert moved(result) == pytest.approx([-12, 8.5, 0], abs=0.03)


@pytest.mark.parametrize("radius_m", [40, 50, 60])
def test_a_bowl_is_either_left_out_or_warned_of(align, radius_m):
    bowl = 5 * np.clip(1 - (np.hypot(EAST_M, NORTH_M) / radius_m) ** 2, 0, 1)
    noise = np.random.default_rng(0).normal(0, 0.2, bowl.shape)
    result = align(VILLAGE.heights - bowl + noise, VILLAGE.heights)
    if radius_m == 40:
        assert abs(moved(result)[2]) < 0.03 and not result["warnings"]
    else:
        assert "offset may be wrong" in result["warnings"][0]


def test_masks_decide_when_most_of_the_ground_has_moved(align, tmp_path):
    sunk = VILLAGE.heights - 3 * (EAST_M < 25)
    assert moved(align(sunk, VILLAGE.heights))[2] == pytest.approx(3, abs=0.01)
    outline = shapely.to_wkb([shapely.box(*GRID * (156, 200), *GRID * (200, 0))])
    pyogrio.raw.write(tmp_path / "firm.gpkg", outline, [], [], geometry_type="Polygon", crs=UTM)
    for options in ({"stable": tmp_path / "firm.gpkg"}, {"mask": write(tmp_path / "m.tif", EAST_M < 28)}):
        assert moved(align(sunk, VILLAGE.heights, (1, 1), **options)) == pytest.approx([-1, -1, 0], abs=0.02)


def test_mountains_on_a_30_m_dem_in_degrees_above_the_geoid(tmp_path):
    def mountains(x, y):
        return 900 + 80 * np.sin(x / 140) * np.cos(y / 190) + 25 * np.sin(x / 53 + y / 71)

    grid, degrees = from_origin(*CORNER, 3, 3), from_origin(-81.67, 30.355, 1 / 3600, 1 / 3600)
    x, y, _ = as_points(np.zeros((400, 400)), grid)
    dsm = write(tmp_path / "dsm.tif", mountains(x - 7, y + 4).reshape(400, 400) + 2.5, grid, tags=ELLIPSOIDAL)
    fine = reproject_points(4326, UTM, *as_points(np.zeros((280, 280)), degrees * Affine.scale(1 / 4))[:2])
    means = mountains(*np.array(fine)).reshape(70, 4, 70, 4).mean((1, 3))
    noise = np.random.default_rng(0).normal(0, 1.5, means.shape)
    dem = write(tmp_path / "dem.tif", (means + 29.5 + noise).round(), degrees, "EPSG:4326")
    declared = ifma.align(dsm, dem, output=tmp_path / "a.tif", geoid=write_geoid(tmp_path / "geoid.tif"))
    assert moved(declared) == pytest.approx([-7, 4, -2.5], abs=0.5) and not declared["correction"]["tilted"]
    assert declared["vertical_datum"] == "WGS84 ellipsoid"
    # Without a word on its datum, the DSM lies on the DEM, and no longer claims the ellipsoid.
    plain = ifma.align(dsm, dem, output=tmp_path / "b.tif")
    assert moved(plain) == pytest.approx([-7, 4, 27], abs=0.5) and "above the geoid" in plain["warnings"][0]
    with rasterio.open(tmp_path / "b.tif") as raster:
        assert raster.tags()["VERTICAL_DATUM"] == "undeclared datum of dem.tif"


def test_control_points_with_a_blunder(align, tmp_path):
    points = as_points(VILLAGE.heights)[:, np.random.default_rng(0).choice(200 * 200, 60, False)]
    points[2, 0] += 25

    def table(count):
        np.savetxt(tmp_path / "gcp.csv", points.T[:count], delimiter=";", header="E;N;H", comments="")
        return tmp_path / "gcp.csv"

    result = align(VILLAGE.heights + 3, table(60), (2, -1.5))
    assert moved(result) == pytest.approx([-2, 1.5, -3], abs=0.2)
    assert Path(result["outputs"]["points_csv"]).read_text().splitlines()[1].endswith("False")
    few = align(VILLAGE.heights + 3 + 0.02 * EAST_M, table(7), tilt=True)
    assert moved(few) == pytest.approx([0, 0, -3], abs=0.01) and not few["correction"]["shift_found"]
    assert few["correction"]["tilt_east_m_per_km"] == pytest.approx(-20, abs=0.1)
    with pytest.raises(ifma.InputError, match="cannot fix a tilt"):
        align(VILLAGE.heights, table(2), tilt=True)


def test_dsm_aligns_its_layers_and_cameras(town, rasters, tmp_path):
    with rasterio.open(town["truth_dsm"]) as truth:
        heights, grid, crs = truth.read(1), Affine.translation(3.2, -1.7) * truth.transform, truth.crs
    rise = 4 + 0.005 * np.arange(heights.shape[1])
    lidar, views = write(tmp_path / "lidar.tif", heights + rise, grid, crs), (town["view_1"], town["view_2"])
    outputs = (result := ifma.dsm(*views, output=tmp_path / "a.tif", align_to=lidar, model="sgm"))["outputs"]
    assert moved(result)[:2] == pytest.approx([3.2, -1.7], abs=0.25)
    assert abs(np.nanmedian(rasters.error(outputs["output"], lidar))) < 0.05
    for name in ("ortho", "filled", "uncertainty"):
        with rasterio.open(outputs[name]) as layer, rasterio.open(outputs["output"]) as dsm:
            assert layer.transform == dsm.transform
    # GDAL reads the saved RPC, and sees the reference's ground where the view shows the true one.
    rows, columns = np.array([[40, 200, 330], [300, 50, 340]])
    x, y = np.array(grid * (columns + 0.5, rows + 0.5))
    rasters.write(tmp_path / "a_view_2.tif", np.zeros((2, 2), np.uint8))
    pixels = []
    for image, back, up in ((tmp_path / "a_view_2.tif", (0, 0), rise[columns]), (views[1], (3.2, -1.7), 0)):
        with rasterio.open(image) as raster, RPCTransformer(raster.rpcs) as camera:
            degrees = reproject_points(crs, 4326, x - back[0], y - back[1])
            pixels.append(camera.rowcol(*degrees, heights[rows, columns] + up, op=float))
    np.testing.assert_allclose(*pixels, atol=0.5)
    # Its report leads `align` to those cameras, and a second fit has nothing left to do.
    again = ifma.align(outputs["output"], lidar, output=tmp_path / "b.tif", keep_grid=True, threads=1)
    assert moved(again) == pytest.approx([0, 0, 0], abs=0.02) and {"rpc_1", "ortho"} < set(again["outputs"])
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]
    events, far = [], write(tmp_path / "far.tif", heights, Affine.translation(9000, 0) * grid, crs)
    with pytest.raises(ifma.InputError, match="has no values where"):
        ifma.dsm(*views, output=tmp_path / "c.tif", align_to=far, on_event=events.append)
    assert not events


def test_bad_input_leaves_nothing(align, tmp_path):
    other = village(5).heights[::-1].T
    for reference, options, message in (
        (
            np.random.default_rng(0)
            .permutation(other[::20, ::20].ravel())
            .reshape(10, 10)
            .repeat(20, 0)
            .repeat(20, 1),
            {},
            "not show the same relief",
        ),
        (VILLAGE.heights, {"shift": (500, 0)}, "do not overlap"),
        (VILLAGE.heights / 0.3048, {}, "seems to be in feet"),
        (VILLAGE.heights, {"tilt": True, "no_tilt": True}, "contradict"),
        (np.where(EAST_M < -30, 9999, VILLAGE.heights), {}, "-a_nodata 9999"),
    ):
        with pytest.raises(ifma.InputError, match=message):
            align(VILLAGE.heights, reference, **options)
    assert {path.name for path in tmp_path.iterdir()} == {"dsm.tif", "reference.tif"}


def test_the_commands_run_without_torch_or_numba(tmp_path):
    dsm = write(tmp_path / "dsm.tif", VILLAGE.heights[:100, :100])
    calls = [
        ["align", "dsm.tif", "dsm.tif", "-o", "a.tif"],
        ["difference", "dsm.tif", "a.tif", "-o", "d.tif"],
        ["export", "a.tif", "-o", "a.laz"],
    ]
    code = (
        "import sys; from ifma.cli.main import main; assert not any(main([*call, '--json']) for call in "
        f"{calls}); "
        "assert not {'torch', 'numba'} & set(sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=dsm.parent, text=True)
    assert [json.loads(line)["event"] for line in printed.splitlines()].count("result") == 3
