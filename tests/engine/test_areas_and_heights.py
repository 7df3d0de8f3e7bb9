"""Where a DSM is made, on what cells, and above what."""

import json
from dataclasses import replace

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from pyproj import CRS, Transformer
from rasterio.transform import Affine, from_origin

import ifma
from ifma.cli.arguments import parse
from ifma.cli.main import main
from ifma.geometry.map_grid import MapGrid
from ifma.io.areas import area_of, read_area
from ifma.io.geoids import geoid_from_grid

UTM = "EPSG:32631"
TO_DEGREES = Transformer.from_crs(UTM, 4326, always_xy=True).transform


@pytest.fixture(scope="module")
def whole(town, tmp_path_factory):
    return ifma.dsm(
        town["view_1"], town["view_2"], output=tmp_path_factory.mktemp("whole") / "dsm.tif", model="sgm"
    )["outputs"]["output"]


@pytest.fixture(scope="module")
def cells(town):
    with rasterio.open(town["truth_dsm"]) as truth:
        return truth.transform


@pytest.fixture
def make(town, tmp_path):
    def run(views=(town["view_1"], town["view_2"]), **options):
        return ifma.dsm(
            *views, **{"output": tmp_path / "dsm.tif", "model": "sgm", "overwrite": True} | options
        )

    return run


def nmad(values):
    return 1.4826 * np.nanmedian(np.abs(values))


def write_polygon(path, cells, corners):
    outline = shapely.Polygon([cells * corner for corner in corners])
    pyogrio.raw.write(path, shapely.to_wkb([outline]), [], [], geometry_type="Polygon", crs=UTM)
    return path


def test_an_areas_dsm_is_that_window_of_the_whole(town, make, cells, rasters, tmp_path):
    full = make(output=tmp_path / "full.tif", model="default")["outputs"]["output"]
    (west, east), (south, north) = TO_DEGREES(*np.transpose([cells * (200, 330), cells * (320, 230)]))
    part = make(aoi=f"{west},{south},{east},{north}", model="default")["outputs"]["output"]
    difference = rasters.error(full, part)
    assert difference.shape == pytest.approx((100, 120), abs=8) and np.isfinite(difference).mean() > 0.9
    assert nmad(difference) < 0.2


def test_a_polygon_limits_and_a_mask_blanks_the_ground(town, make, whole, cells, rasters, tmp_path):
    triangle = write_polygon(tmp_path / "area é.gpkg", cells, [(40, 40), (340, 40), (40, 340)])
    lake = write_polygon(tmp_path / "lake.shp", cells, [(60, 60), (100, 60), (100, 100), (60, 100)])
    pond = rasters.write(
        tmp_path / "pond.tif",
        np.eye(2, dtype=np.uint8),
        crs=UTM,
        transform=cells * Affine(20, 0, 150, 0, 20, 60),
    )
    result = make(aoi=triangle, mask=[lake, pond])
    rows, columns = np.mgrid[:384, :384] + 0.5
    wanted = (rows > 40) & (columns > 40) & (rows + columns < 379.9)
    wanted[60:100, 60:100] = wanted[60:80, 150:170] = wanted[80:100, 170:190] = False
    for name in ("output", "ortho"):
        known = np.isfinite(rasters.like(result["outputs"][name], town["truth_dsm"]))
        assert known[wanted].mean() > 0.93 and not known[~wanted & (abs(rows + columns - 380) > 1)].any()


def test_an_images_mask_removes_its_pixels_whichever_view_it_is(town, make, whole, rasters, tmp_path):
    cloud = np.zeros((384, 384), np.uint8)
    clear = rasters.write(tmp_path / "clear.tif", cloud)
    cloud[150:250, 100:220] = 255
    masks = [rasters.write(tmp_path / "cloud.tif", cloud), clear]
    for ordered in (masks, masks[::-1]):
        difference = rasters.error(make(mask=ordered)["outputs"]["output"], whole)
        lost = np.isnan(difference) & np.isfinite(rasters.read(whole))
        assert lost.sum() == pytest.approx(12_000, rel=0.35) and nmad(difference) < 0.1
    with pytest.raises(ifma.InputError, match="several images"):
        make(mask=masks[0])


def test_another_rasters_cells_are_shared_exactly(town, make, cells, rasters, tmp_path):
    placing = {"crs": UTM, "transform": cells * Affine(1.5, 0, 30.3, 0, 1.5, -20.6)}
    other = rasters.write(tmp_path / "other.tif", np.zeros((150, 200), np.uint8), **placing)
    result = make(grid_like=other, reference=town["truth_dsm"])
    with rasterio.open(result["outputs"]["output"]) as dsm:
        assert dsm.shape == (150, 200) and dsm.transform.almost_equals(placing["transform"])
    assert [result["evaluation"]["registration"][name] for name in ("east_m", "north_m")] == pytest.approx(
        [0, 0], abs=0.2
    )


@pytest.mark.parametrize(("name", "code"), [("us_nga_egm96_15.tif", 5773), ("local model.tif", None)])
def test_heights_above_a_geoid_say_so_in_their_crs(town, make, whole, rasters, tmp_path, name, code):
    tilt = np.tile(np.arange(8, dtype=np.float32) + 46, (6, 1))
    grid = rasters.write(tmp_path / name, tilt, transform=from_origin(0, 48, 1, 1), crs="EPSG:4326")
    result = make(geoid=grid)
    expected_m = 45.5 + TO_DEGREES(640_100, 4_989_900)[0]
    np.testing.assert_allclose(
        np.nanpercentile(rasters.read(whole) - rasters.read(result["outputs"]["output"]), (0, 100)),
        expected_m,
        atol=0.01,
    )
    with rasterio.open(result["outputs"]["output"]) as dsm:
        flat, vertical = CRS.from_wkt(dsm.crs.to_wkt()).sub_crs_list
    assert flat.to_epsg() == 32631 and (
        vertical.to_epsg() == code if code else "local model" in vertical.name
    )
    scores = ifma.evaluate(
        result["outputs"]["output"], town["truth_dsm"], output=tmp_path / "scores", geoid=grid
    )
    assert abs(scores["registration"]["up_m"]) < 0.1


@pytest.mark.parametrize(
    ("longitude", "latitude", "code"),
    [(180, -17, None), (-60.0005, 0, None), (6, 61, None), (-73.9, 40.7, "EPSG:2263")],
)
def test_any_place_on_earth_gives_the_same_surface(
    town, make, whole, rasters, tmp_path, longitude, latitude, code
):
    cameras = [rasters.camera(town[name]) for name in ("view_1", "view_2")]
    centre = cameras[0].localise(np.array([192, 192]), 255)
    stretch = np.array([np.cos(np.radians(centre[1])) / np.cos(np.radians(latitude)), 1, 1])
    views = []
    for name, camera in zip(("view_1", "view_2"), cameras, strict=True):
        offset = (camera.ground_offset - centre) * stretch + (longitude, latitude, 255)
        offset[0] = (offset[0] + 180) % 360 - 180
        moved = replace(camera, ground_offset=offset, ground_scale=camera.ground_scale * stretch)
        views.append(rasters.write(tmp_path / f"{name}.tif", rasters.read(town[name]), moved))
    west, east = ((longitude + side * 4e-4 * stretch[0] + 180) % 360 - 180 for side in (-1, 1))
    options = [
        "--aoi",
        f"{west},{latitude - 4e-4},{east},{latitude + 4e-4}",
        "--model=sgm",
        *([f"--crs={code}"] if code else []),
    ]
    assert main(["dsm", *map(str, views), "-o", str(tmp_path / "moved.tif"), *options]) == 0
    steps = np.random.default_rng(0).uniform(-3.5e-4, 3.5e-4, (300, 2))

    def heights(path, degrees):
        with rasterio.open(path) as dsm:
            places = Transformer.from_crs(4326, dsm.crs, always_xy=True).transform(*degrees.T)
            return np.concatenate(list(dsm.sample(np.transpose(places))))

    difference = heights(tmp_path / "moved.tif", steps * stretch[:2] + (longitude, latitude)) - heights(
        whole, steps + centre[:2]
    )
    assert np.isfinite(difference).mean() > 0.9 and nmad(difference) < 0.25


def test_a_dry_run_describes_the_job_and_writes_nothing(make, whole, rasters, tmp_path):
    result = make(dry_run=True)
    assert not list(tmp_path.iterdir()) and json.dumps(result)
    assert result["convergence_deg"] == pytest.approx(17, abs=0.5) and 0.2 < result["precision_m"] < 0.5
    assert result["overlap_km2"] == pytest.approx(np.isfinite(rasters.read(whole)).sum() * 0.25e-6, rel=0.3)
    assert (
        shapely.from_wkt(result["footprints"][0]).buffer(1e-7).contains(shapely.from_wkt(result["overlap"]))
    )


def test_rectify_takes_an_area(town, cells, tmp_path):
    area = write_polygon(tmp_path / "area.geojson", cells, [(100, 100), (220, 100), (220, 200), (100, 200)])
    width, height = ifma.rectify(town["view_1"], town["view_2"], output=tmp_path, aoi=area)["size_px"]
    assert 100 < height < 130 and 120 < width < 260


def test_what_cannot_be_done_is_refused_at_once(make, town, rasters, tmp_path, monkeypatch):
    far = rasters.write(
        tmp_path / "far.tif",
        np.ones((9, 9), np.float32),
        crs="EPSG:4326",
        transform=from_origin(100, 10, 0.1, 0.1),
    )
    vast = tmp_path / "vast.vrt"
    vast.write_text(
        '<VRTDataset rasterXSize="900000" rasterYSize="900000"><SRS>EPSG:32631</SRS>'
        "<GeoTransform>600000,0.5,0,5000000,0,-0.5</GeoTransform>"
        '<VRTRasterBand dataType="Byte" band="1"/></VRTDataset>'
    )
    coarse = tmp_path / "coarse.vrt"
    coarse.write_text(vast.read_text().replace("0.5", "25000").replace("900000", "9"))
    for options, message in (
        ({"aoi": "10,10,11,11"}, "lies outside the overlap"),
        ({"aoi": "4,8,45,1"}, "is not a box"),
        ({"aoi": "4,7;45,0;4,9;45,1"}, "is not a box"),
        ({"aoi": "absent.gpkg"}, "does not exist"),
        ({"dem": far}, "has no heights under"),
        ({"geoid": "EGM2008"}, r"Download https://cdn\.proj\.org/us_nga_egm08_25\.tif"),
        ({"crs": "EPSG:32631+3855"}, "us_nga_egm08_25"),
        ({"geoid": "EPSG:4326"}, "neither a file nor a vertical CRS"),
        ({"geoid": far}, "does not cover the scene"),
        ({"grid_like": far}, "no projected CRS"),
        ({"grid_like": vast}, "810 billion cells"),
        ({"grid_like": town["truth_dsm"], "resolution": 2}, "Leave out --resolution"),
        ({"resolution": 0.001}, "--resolution"),
        ({"grid_like": coarse}, "far coarser"),
        ({"rpc": [town["view_1"]]}, "once for each"),
    ):
        events = []
        with pytest.raises(ifma.InputError, match=message):
            make(**options, on_event=events.append)
        assert not events, options
    assert set(tmp_path.iterdir()) == {far, vast, coarse}


@pytest.mark.parametrize("seed", range(5))
def test_any_text_as_an_area_is_a_box_or_a_clear_error(seed):
    rng = np.random.default_rng(seed)
    for _ in range(200):
        text = ",".join(
            "".join(rng.choice([*"0123456789..--+e "], rng.integers(4))) for _ in range(rng.integers(3, 6))
        )
        try:
            assert shapely.area(read_area(text).shapes[0]) > 0
        except ifma.InputError as error:
            assert "is not a box" in str(error)


def test_a_world_sized_area_holds_both_sides_of_the_antimeridian():
    scene = np.array([[179.9, -17], [-179.9, -17], [-179.9, -16], [179.9, -16]])
    for ground in (scene, np.roll(scene, 2, 0)):
        assert shapely.area(read_area("-180,-90,180,90").near(ground)).sum() == pytest.approx(0.2)


def test_a_large_areas_sides_stay_straight_in_its_own_crs():
    area = area_of(np.array([shapely.box(400_000, 6_500_000, 600_000, 6_700_000)]), CRS(UTM), "county")
    side = shapely.points(*TO_DEGREES(np.linspace(400_000, 600_000, 999), np.full(999, 6_700_000)))
    assert shapely.distance(area.shapes[0].exterior, side).max() < 0.1 / 111_000


def test_a_world_geoid_has_no_step_where_its_ends_meet(rasters, tmp_path):
    heights_m = np.zeros((180, 360), np.float32)
    heights_m[:, 0] = 10
    grid = rasters.write(tmp_path / "world.tif", heights_m, transform=from_origin(-180.5, 90, 1, 1), crs=4326)
    points = np.array([[179.2, -17], [179.4, -17], [179.6, -17], [180.1, -17], [-179.8, -17]])
    for count in (2, 5):
        found = geoid_from_grid(grid, points[:count])(points[:count])
        np.testing.assert_allclose(found, [2, 4, 6, 9, 8][:count], atol=1e-4)


def test_a_stretched_projection_is_gridded_no_finer_than_the_pixels():
    grid = MapGrid.choose(np.array([6.0, 60, 0]), 0.5, None, "EPSG:3857")
    assert grid.cell_m == 1 and grid.pixel_sub_cells == pytest.approx(1, abs=0.01)


def test_options_may_stand_between_the_images():
    given = "dsm a --rpc a.RPB b --rpc b.RPB --aoi -.5,-1,.5,1 c -o dsm.tif --rpc c.RPB d"
    _, images, options = parse(given.split())
    assert images == [*"abcd"] and len(options["rpc"]) == 3 and options["aoi"] == "-.5,-1,.5,1"


def test_a_dry_run_finds_the_overlap_of_crops_far_above_their_rpcs_middle(make, town, rasters, tmp_path):
    views = []
    for name in ("view_1", "view_2"):
        camera = rasters.camera(town[name])
        ground = (
            camera.ground_offset + np.random.default_rng(0).uniform(-1, 1, (300, 3)) * camera.ground_scale
        )
        ground[:, 2] = np.linspace(-400, 300, 300)
        deep = type(camera).fit(ground, camera.project(ground))
        views.append(rasters.write(tmp_path / f"{name}.tif", rasters.read(town[name]), deep))
    assert make(views, dry_run=True)["overlap_km2"] == pytest.approx(0.25e-6 * 384**2, rel=0.2)
