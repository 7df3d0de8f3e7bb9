import os
import subprocess
import sys

import cv2
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from pyproj import Transformer
from rasterio.transform import Affine, from_origin
from rasterio.warp import Resampling, calculate_default_transform, reproject

import ifma
from ifma.evaluation import scoring, spread
from ifma.io.geoids import rough_geoid_height_m

UTM = "EPSG:32631"
ELLIPSOIDAL = {"VERTICAL_DATUM": "WGS84 ellipsoid"}
# At the rendered town.
GEOID_M = 51.0


@pytest.fixture(scope="module")
def truth(town):
    with rasterio.open(town["truth_dsm"]) as raster:
        return raster.read(1), raster.transform


@pytest.fixture
def dsm(rasters, truth, tmp_path):
    def write(name, heights=truth[0], transform=truth[1], crs=UTM, tags=None, unit=None):
        path = rasters.write(
            tmp_path / f"{name}.tif", heights.astype(np.float32), transform=transform, crs=crs
        )
        with rasterio.open(path, "r+") as raster:
            raster.update_tags(**tags or {})
            if unit:
                raster.units = (unit,)
        return path

    return write


@pytest.fixture
def evaluate(tmp_path):
    return lambda *paths, **options: ifma.evaluate(*paths, output=tmp_path / "out", overwrite=True, **options)


def plain_figures(error):
    known = error[np.isfinite(error)].astype(float)
    return {
        "mae": np.abs(known).mean(),
        "rmse": np.sqrt(np.mean(known**2)),
        "median": np.median(known),
        "nmad": 1.4826 * np.median(np.abs(known - np.median(known))),
        "le90": np.percentile(np.abs(known), 90),
        "within_1m": 100 * np.mean(np.abs(known) <= 1),
        "completeness": 100 * known.size / error.size,
    }


def assert_figures(row, error, tolerance=1e-4):
    expected = plain_figures(error)
    assert {name: row[name] for name in expected} == pytest.approx(expected, abs=tolerance, rel=tolerance)


def moved(result):
    return [result["registration"][name] for name in ("east_m", "north_m", "up_m")]


@pytest.mark.parametrize("is_large", [False, True])
def test_figures_equal_numpy_before_and_after_registration(
    dsm, evaluate, truth, tmp_path, monkeypatch, is_large
):
    if is_large:
        monkeypatch.setattr(spread, "LARGEST_EXACT_JOB", 0)
        monkeypatch.setattr(scoring, "_TILE_PX", 100)
    heights = (truth[0] + 2.5 + np.random.default_rng(0).laplace(0, 0.5, truth[0].shape)).astype(np.float32)
    heights[:60, :200] = np.nan
    # A zone in degrees, and one that ends long before the last tile.
    corners = [[truth[1] * point for point in box] for box in (((30, 40), (300, 350)), ((10, 5), (350, 90)))]
    shapes = [shapely.segmentize(shapely.box(*first, *second), 5) for first, second in corners]
    to_degrees = Transformer.from_crs(UTM, 4326, always_xy=True).transform
    outlines = shapely.to_wkb(
        shapely.transform(shapes, lambda points: np.column_stack(to_degrees(*points.T)))
    )
    pyogrio.raw.write(tmp_path / "z.gpkg", outlines, [], [], geometry_type="Polygon", crs="EPSG:4326")
    result = evaluate(dsm("result", heights), dsm("truth"), zones=tmp_path / "z.gpkg")
    error, tolerance = heights - truth[0], 2e-3 if is_large else 1e-4
    assert result["kind"] == "dsm" and moved(result) == pytest.approx([0, 0, np.nanmedian(error)], abs=1e-4)
    for row, place in zip(
        (result, *result["regions"][-2:]), (np.s_[:], np.s_[40:350, 30:300], np.s_[5:90, 10:350]), strict=True
    ):
        assert_figures(row["unregistered"], error[place], tolerance)
        assert_figures(row, error[place] - np.nanmedian(error), tolerance)


@pytest.mark.parametrize("seed", range(6))
def test_a_shift_is_recovered_despite_noise_holes_and_blunders(dsm, evaluate, truth, seed):
    rng = np.random.default_rng(seed)
    shift = rng.uniform(-1, 1, 3) * (25 if seed % 2 else 2)
    heights = cv2.GaussianBlur(truth[0], (0, 0), 0.8) + shift[2] + rng.normal(0, 0.3, truth[0].shape)
    heights[cv2.blur(rng.random(heights.shape), (9, 9)) > 0.54] = np.nan
    heights[100:140, 50:120] += 60
    result = evaluate(dsm("result", heights, Affine.translation(*shift[:2]) * truth[1]), dsm("truth"))
    assert moved(result) == pytest.approx(shift, abs=0.1)


def test_hills_fix_a_shift_and_a_plane_does_not(dsm, evaluate):
    rows, columns = np.mgrid[:300, :300]
    noise = np.random.default_rng(0).normal(0, 0.1, rows.shape)

    def hills(x, y):
        return 8 * np.sin(x / 31) * np.cos(y / 23) + 0.3 * x

    result = evaluate(
        dsm("result", hills(columns - 3.4, rows + 5.7) + noise), dsm("truth", hills(columns, rows))
    )
    assert moved(result) == pytest.approx([1.7, 2.85, 0], abs=0.05)
    result = evaluate(dsm("result", 0.1 * columns + 1 + noise), dsm("truth", 0.1 * columns))
    assert moved(result) == pytest.approx([0, 0, 1], abs=0.01) and not result["registration"]["shift_found"]


@pytest.mark.parametrize(
    ("crs", "coarser"), [("EPSG:4326", 1), ("EPSG:2154", 1), ("EPSG:3857", 1), (UTM, 4), ("EPSG:4326", 0.5)]
)
def test_the_reference_may_have_any_grid(dsm, evaluate, truth, crs, coarser):
    heights = cv2.GaussianBlur(truth[0], (0, 0), 2)
    bounds = rasterio.transform.array_bounds(*heights.shape, truth[1])
    transform, width, height = calculate_default_transform(UTM, crs, *heights.shape[::-1], *bounds)
    grid = {"dst_transform": transform * Affine.scale(coarser), "dst_crs": crs, "dst_nodata": np.nan}
    warped = np.full((int(height / coarser), int(width / coarser)), np.nan, np.float32)
    resampling = Resampling.average if coarser > 1 else Resampling.bilinear
    reproject(heights, warped, src_transform=truth[1], src_crs=UTM, resampling=resampling, **grid)
    part = dsm(
        "result",
        heights[40:300, 60:] + 4,
        Affine.translation(1.5, -1) * truth[1] * Affine.translation(60, 40),
    )
    result = evaluate(part, dsm("truth", warped, grid["dst_transform"], crs))
    assert moved(result) == pytest.approx([1.5, -1, 4], abs=0.12)
    assert result["mae"] < 0.1 and result["completeness"] > 99 and result["left_out"]["outside_result"] > 0
    assert result["cell_m"] == pytest.approx(0.5 * coarser, rel=0.05)


def test_slopes_and_edges(dsm, evaluate, truth):
    slopes_deg = np.repeat([2, 10, 20, 40], 50)
    heights = np.tile(np.cumsum(0.5 * np.tan(np.radians(slopes_deg))), (120, 1))
    heights[100:] += 9
    rows = {row["name"]: row for row in evaluate(dsm("a", heights), dsm("b", heights))["regions"]}
    assert rows["Height edges"]["pixels"] == 4 * 200
    for name in ("under 5", "5 to 15", "15 to 30", "over 30"):
        assert rows[f"Slope {name}°"]["pixels"] == pytest.approx(50 * 114, abs=230)


@pytest.mark.parametrize(
    ("metres", "declared", "options"),
    [
        (0.3048, {"unit": "ft"}, {}),
        (1200 / 3937, {"crs": f"{UTM}+6360"}, {}),
        (1200 / 3937, {}, {"reference_unit": "us-ft"}),
        (0.01, {"unit": "centimetres"}, {}),
    ],
)
def test_declared_units_are_converted(dsm, evaluate, truth, metres, declared, options):
    result = evaluate(dsm("result"), dsm("truth", truth[0].astype(float) / metres, **declared), **options)
    assert result["unregistered"]["mae"] < 1e-4


def test_undeclared_feet_are_refused(dsm, evaluate, truth):
    paths = dsm("metres"), dsm("feet", truth[0] / 0.3048)
    for ordered in (paths, paths[::-1]):
        with pytest.raises(ifma.InputError, match=r"feet\.tif .* seems to be in feet"):
            evaluate(*ordered)


@pytest.fixture
def geoid_grid(rasters, tmp_path):
    """Tilted, and under the name by which PROJ knows EGM96."""
    (tmp_path / "grids é").mkdir()
    tilt = np.tile(np.arange(8, dtype=np.float32) + 46, (6, 1))
    return rasters.write(
        tmp_path / "grids é" / "us_nga_egm96_15.tif",
        tilt,
        transform=from_origin(0, 48, 1, 1),
        crs="EPSG:4326",
    )


def planted_geoid_m(truth):
    return 45.5 + Transformer.from_crs(UTM, 4326, always_xy=True).transform(*truth[1] * (192, 192))[0]


def test_declared_datums_are_converted_through_proj(dsm, truth, geoid_grid, tmp_path):
    paths = (
        dsm("result", tags=ELLIPSOIDAL),
        dsm("truth", truth[0] - planted_geoid_m(truth), crs=f"{UTM}+5773"),
    )
    command = [sys.executable, "-m", "ifma", "evaluate", *paths, "-o", tmp_path / "out"]
    bare = {name: value for name, value in os.environ.items() if not name.startswith("PROJ")}
    bare["PROJ_USER_WRITABLE_DIRECTORY"] = str(tmp_path / "none")
    missing = subprocess.run(command, env=bare, capture_output=True, text=True)
    assert missing.returncode == 2 and "Download https://cdn.proj.org/us_nga_egm96_15.tif" in missing.stderr
    printed = subprocess.check_output(command, env=bare | {"IFMA_GRIDS": str(geoid_grid.parent)}, text=True)
    assert "Before registration: MAE 0.00 m" in printed and "to EGM96 geoid" in printed


def test_a_given_grid_converts_whichever_is_not_ellipsoidal(dsm, evaluate, truth, geoid_grid):
    paths = dsm("ellipsoidal", tags=ELLIPSOIDAL), dsm("orthometric", truth[0] - planted_geoid_m(truth))
    for ordered in (paths, paths[::-1]):
        assert evaluate(*ordered, geoid=geoid_grid)["unregistered"]["mae"] < 0.002
    with pytest.raises(ifma.InputError, match="exactly one"):
        evaluate(paths[1], paths[1], geoid=geoid_grid)


def test_an_offset_like_the_geoid_is_pointed_out(dsm, evaluate, truth):
    ours = dsm("result", tags=ELLIPSOIDAL)
    (warning,) = evaluate(ours, dsm("lidar", truth[0] - GEOID_M + 2))["warnings"]
    assert "lidar.tif is probably above the geoid" in warning
    for offset_m in (GEOID_M, -20):
        assert not evaluate(ours, dsm("lidar", truth[0] + offset_m))["warnings"]


def test_the_rough_geoid_is_near_egm96(data):
    with rasterio.open(data / "geoid" / "egm96_15.gtx") as grid:
        places = np.random.default_rng(0).uniform((-179.8, -80), (179.8, 80), (60, 2))
        differences = [rough_geoid_height_m(place) - next(grid.sample([place]))[0] for place in places]
    assert np.median(np.abs(differences)) < 0.4 and np.abs(differences).max() < 5


def test_bad_pairs_are_refused(dsm, evaluate, truth, rasters, tmp_path):
    good = dsm("good")
    text = tmp_path / "JAX_1_DSM.txt"
    text.write_text("436078,9\n3357495,9\n384\n0,5\n")
    cases = {
        dsm("far", transform=Affine.translation(5000, 0) * truth[1]): "do not overlap",
        dsm("zone", crs="EPSG:32717"): "do not overlap",
        dsm("empty", np.full_like(truth[0], np.nan)): r"empty\.tif holds only nodata",
        dsm("disparity", unit="px", transform=truth[1] * Affine.translation(1, 0)): "is a disparity",
        rasters.write(tmp_path / "JAX_1_DSM.tif", truth[0]): "decimal points",
        rasters.write(tmp_path / "JAX_2_DSM.tif", truth[0][1:]): r"_DSM\.txt beside it",
    }
    for reference, message in cases.items():
        with pytest.raises(ifma.InputError, match=message):
            evaluate(good, reference)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("shift", [(1.3, -2.1), (-0.2, 0.35), (11.1, 7.4)])
@pytest.mark.parametrize("resampled", [False, True])
def test_a_known_shift_of_real_lidar(data, dsm, evaluate, rasters, shift, resampled):
    lidar = data / "jax068" / "JAX_068_DSM.tif"
    heights, corner = rasters.read(lidar), np.array([436078.995946, 3357495.999923 + 256])
    if resampled:
        moving = np.array([[1, 0, shift[0] / 0.5], [0, 1, -shift[1] / 0.5]])
        heights = cv2.warpAffine(heights, moving, (512, 512), borderValue=np.nan)
    placed = from_origin(*(corner if resampled else corner + shift), 0.5, 0.5)
    classes = lidar.with_name("JAX_068_CLS.tif")
    result = evaluate(dsm("moved", heights + 3, placed, "EPSG:32617"), lidar, classes=classes)
    assert moved(result) == pytest.approx([*shift, 3], abs=0.5 / 8)
    assert {"Ground", "Building"} <= {row["name"] for row in result["regions"]}


def test_a_crs_may_name_only_its_ellipsoid(dsm, evaluate, truth):
    bare, moving = "+proj=utm +zone=31 +units=m +ellps=", Affine.translation(2, -1) * truth[1]
    for own, other in ((f"{bare}WGS84", UTM), (f"{bare}GRS80",) * 2, (f"{bare}bessel",) * 2):
        result = evaluate(dsm("result", transform=moving, crs=own), dsm("truth", crs=other))
        assert moved(result) == pytest.approx([2, -1, 0], abs=0.05)
    with pytest.raises(ifma.InputError, match="No known transformation"):
        evaluate(dsm("result", crs=f"{bare}bessel"), dsm("truth"))
    old = dsm("old", transform=from_origin(5, 45, 1e-5, 1e-5), crs="+proj=longlat +ellps=bessel")
    with pytest.raises(ifma.InputError, match="cannot be linked"):
        evaluate(old, old)


def test_zones_as_large_as_countries_hold_only_their_own_cells(dsm, evaluate, truth, tmp_path):
    rows, columns = np.indices(truth[0].shape) + 0.5
    east, north = Transformer.from_crs(UTM, 4326, always_xy=True).transform(*truth[1] * (columns, rows))
    border = north.mean()
    bow = shapely.Polygon([(-20, border), (20, 80), (-20, 80), (20, border)])
    shapes = [shapely.box(-179, -20, -170, 60), shapely.box(east.min() - 9, border, 30, 70), bow]
    outlines = shapely.to_wkb(shapes)
    pyogrio.raw.write(tmp_path / "z.gpkg", outlines, [], [], geometry_type="Polygon", crs="EPSG:4326")
    zones = evaluate(dsm("result"), dsm("truth"), zones=tmp_path / "z.gpkg")["regions"][-3:]
    assert [zone["pixels"] for zone in zones] == pytest.approx([0, *[(north > border).sum()] * 2], abs=5)


def test_a_long_corridor_is_averaged_onto_coarse_cells(dsm, evaluate, truth):
    coarse = np.random.default_rng(0).uniform(0, 9, (1, 500))
    paths = (
        dsm("result", np.kron(coarse, np.ones((9, 81)))),
        dsm("truth", coarse, truth[1] * Affine.scale(81, 9)),
    )
    assert evaluate(*paths)["unregistered"]["mae"] < 0.01


@pytest.mark.parametrize("value", [0, 9999, 32767])
def test_undeclared_nodata_is_pointed_out(dsm, evaluate, truth, value):
    heights = truth[0].copy()
    heights[:20, -40:] = value
    (warning,) = evaluate(dsm("result"), dsm("collar", heights))["warnings"]
    assert warning.startswith("collar.tif") and f"-a_nodata {value}." in warning


def test_other_undeclared_units_are_noticed(dsm, evaluate, truth):
    with pytest.raises(ifma.InputError, match="seems to be in centimetres"):
        evaluate(dsm("result"), dsm("truth", 100 * truth[0]))
    placed = {"crs": "EPSG:2236", "transform": from_origin(450_000, 2_180_000, 2, 2)}
    (warning,) = evaluate(dsm("result", **placed), dsm("truth", **placed))["warnings"]
    assert "metres were assumed" in warning
    assert not evaluate(dsm("result", unit="m", **placed), dsm("truth", **placed))["warnings"]
