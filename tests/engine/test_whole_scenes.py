"""Many tiles: relief, drift, stopping and carrying on, and a cluster."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from rasterio.transform import from_origin

import ifma
from ifma.geometry.rectification import Rectification
from ifma.jobs.render import camera_of
from ifma.pipeline import cluster, mosaic, survey, tiles, work
from ifma.pipeline.store import TileStore, job_key
from ifma.pipeline.tiles import rectify_tile
from ifma.training.renderer.raycast import Viewpoint

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(ifma.__file__).parents[1])}


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "TILE_PX", 130)


@pytest.fixture
def make(town, tmp_path, small_tiles):
    def run(name="dsm.tif", views=(town["view_1"], town["view_2"]), **options):
        return ifma.dsm(*views, output=tmp_path / name, **{"model": "sgm", "threads": 1} | options)

    return run


def fail_at(monkeypatch, owner, name, call, error):
    original, calls = getattr(owner, name), []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == call:
            raise error
        return original(*arguments)

    monkeypatch.setattr(owner, name, failing)


def test_blocks_leave_no_trace(make, rasters, monkeypatch):
    one = make("one.tif", resolution=1)["outputs"]
    monkeypatch.setattr(mosaic, "_BLOCK", 90)
    many = make("many.tif", resolution=1)["outputs"]
    for name in ("output", "uncertainty", "ortho", "filled"):
        np.testing.assert_array_equal(rasters.read(one[name]), rasters.read(many[name]))


@pytest.mark.parametrize("dem_is", ["absent", "whole", "void", "short", "in feet"])
def test_three_kilometres_of_relief_with_drifting_pointing(rasters, tmp_path, monkeypatch, dem_is):
    """A strip of 2 m pixels up a mountainside. The right camera's rows wander 30 px along it."""
    monkeypatch.setattr(survey, "_SITE_PX", 500)
    shape, pixel_m, rng = (300, 2600), 2.0, np.random.default_rng(0)

    def height_m(x):
        return 0.7 * (x - 2600) + 60 * np.sin(x / 300) + 1500

    texture = sum(
        size * cv2.GaussianBlur(rng.standard_normal((400, 3600), np.float32), (0, 0), size)
        for size in (1, 3, 9)
    )
    ground_x, views = np.arange(-1000, 6200, 1.0), []
    for index, lean in enumerate((0, 0.2)):
        columns = (
            np.interp(np.arange(shape[1]) * pixel_m, ground_x + lean * (height_m(ground_x) - 1500), ground_x)
            / pixel_m
            + 500
        )
        drift = index * (np.linspace(-15, 15, shape[1]) + 3 * np.sin(np.arange(shape[1]) / 500))
        places = np.broadcast_arrays(columns, np.arange(shape[0])[:, None] + 50 + drift)
        pixels = cv2.remap(texture, *np.float32(places), cv2.INTER_CUBIC) + 9
        camera = camera_of(
            Viewpoint(np.array([[pixel_m, 0, 1500 * lean], [0, pixel_m, 0]]), (lean, 0), shape), (-400, 3600)
        )
        views.append(rasters.write(tmp_path / f"{index}.tif", pixels, camera))
    placing = {"crs": "EPSG:32631", "transform": from_origin(639_000, 4_991_000, 90, 90)}
    terrain = np.tile(np.float32(200 + height_m(np.arange(80) * 90 - 955)), (30, 1))
    flawed = {
        "void": np.where(terrain > 2000, -32768, terrain),
        "short": terrain[:, :45],
        "in feet": terrain / 0.3048,
    }
    dem = rasters.write(tmp_path / "dem.tif", flawed.get(dem_is, terrain), **placing)
    result = ifma.dsm(
        *views, output=tmp_path / "dsm.tif", model="sgm", dem=None if dem_is == "absent" else dem
    )
    with rasterio.open(tmp_path / "dsm.tif") as dsm:
        x = dsm.xy(np.zeros(dsm.width), np.arange(dsm.width))[0] - 640_000.25
        error = dsm.read(1) - 250 - height_m(x)
    assert np.ptp(result["height_range_m"]) > 2800 and result["completeness"] > 90
    assert np.isfinite(error[:, (x > 600) & (x < 4700)]).mean(0).min() > 0.75
    assert np.nanpercentile(abs(error), 99) < 5 and np.nanmax(abs(np.nanmedian(error[:, 30:-30], 0))) < 2.5


def test_the_report_tells_why_a_tile_is_empty(make, town, rasters, tmp_path):
    pixels = [rasters.read(town[name]) for name in ("view_1", "view_2")]
    for index, image in enumerate(pixels):
        image[:170, :175] = np.random.default_rng(index).normal(600, 3, (170, 175))
    pixels[1][190:, 180:] = 0
    views = [
        rasters.write(tmp_path / f"{name}.tif", image, rasters.camera(town[name]))
        for name, image in zip(("view_1", "view_2"), pixels, strict=True)
    ]
    counts = make(views=views)["tiles"]
    assert counts["no_texture"] >= 1 and counts["outside_overlap"] >= 1 and counts["failed"] == 0
    assert counts["matched"] + counts["no_texture"] + counts["outside_overlap"] == counts["total"]


@pytest.mark.parametrize("cause", ["tile", "disk"])
def test_a_failure_fails_the_run_and_the_same_call_carries_on(make, rasters, tmp_path, monkeypatch, cause):
    expected = rasters.read(make("unbroken.tif")["outputs"]["output"])
    if cause == "tile":
        fail_at(monkeypatch, work, "process_tile", 5, ZeroDivisionError("odd tile"))
    else:
        fail_at(monkeypatch, TileStore, "put", 5, OSError(errno.ENOSPC, "No space left on device"))
    with pytest.raises(
        ifma.IfmaError, match="odd tile.*4 finished tiles" if cause == "tile" else "has space"
    ):
        make()
    assert not (tmp_path / "dsm.tif").exists()
    if cause == "tile":
        assert json.loads((tmp_path / "dsm_unfinished" / "job.json").read_text())["tiles"]["failed"] == 1
    damaged = next((tmp_path / "dsm_unfinished").glob("*.tile"))
    damaged.write_bytes(damaged.read_bytes()[:1000])
    assert make(threads=2)["tiles"]["reused"] == 3 and not (tmp_path / "dsm_unfinished").exists()
    np.testing.assert_array_equal(rasters.read(tmp_path / "dsm.tif"), expected)


def test_neither_a_drive_that_drops_out_nor_a_mistyped_option_loses_tiles(make, monkeypatch):
    fail_at(monkeypatch, work, "process_tile", 5, ifma.InputError("view_1.tif is truncated or damaged."))
    with pytest.raises(ifma.InputError, match="4 finished tiles"):
        make()
    with pytest.raises(ifma.InputError, match="sgn"):
        make(model="sgn")
    assert make()["tiles"]["reused"] == 4


def write_boxes(path, boxes):
    pyogrio.raw.write(path, shapely.to_wkb(boxes), [], [], geometry_type="Polygon", crs="EPSG:32631")
    return path


def test_tiles_under_a_polygon_mask_are_not_matched(make, town, tmp_path):
    with rasterio.open(town["truth_dsm"]) as truth:
        west, south, east, north = truth.bounds
    sea = write_boxes(tmp_path / "sea.gpkg", [shapely.box(west - 999, south - 999, east + 999, north - 50)])
    counts = make(mask=sea)["tiles"]
    assert counts["outside_overlap"] >= 3 and counts["matched"] >= 3
    world = write_boxes(
        tmp_path / "all.gpkg", [shapely.box(west - 999, south - 999, east + 999, north + 999)]
    )
    with pytest.raises(ifma.InputError, match="measured outside the masks"):
        make("none.tif", mask=world)


@pytest.fixture
def islands(rasters, tmp_path):
    """Makes two long views of level ground, nodata but for patches at these columns."""

    def views(length_px, *columns):
        patch = cv2.GaussianBlur(np.random.default_rng(0).standard_normal((200, 200), np.float32), (0, 0), 2)
        paths = [tmp_path / "0.tif", tmp_path / "1.tif"]
        for path, lean in zip(paths, (0, 0.3), strict=True):
            viewpoint = Viewpoint(np.array([[0.5, 0, 0], [0, 0.5, 0]]), (lean, 0), (200, length_px))
            pixels = np.zeros(viewpoint.shape, np.uint8)
            for column in columns:
                pixels[:, column : column + 200] = (128 + 200 * patch).clip(1, 255)
            rasters.write(path, pixels, camera_of(viewpoint, (-20, 20)), tiled=True, compress="deflate")
        return paths

    return views


def test_one_island_is_found_in_a_huge_scene(islands, rasters, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "_SITE_PX", 200)
    monkeypatch.setattr(survey, "scattered", list)
    sketched = []
    monkeypatch.setattr(tiles, "rectify_tile", lambda *given: sketched.append(1) or rectify_tile(*given))
    result = ifma.dsm(*islands(50_000, 45_000), output=tmp_path / "dsm.tif", model="sgm")
    assert result["height_range_m"] == pytest.approx([250, 250], abs=0.5)
    assert len(sketched) <= 2 and result["tiles"]["outside_overlap"] > 60


def test_distant_areas_cost_only_their_own_ground(islands, tmp_path, monkeypatch):
    boxes = [shapely.box(640_010 + x, 4_989_910, 640_090 + x, 4_989_990) for x in (0, 10_000)]
    looked, joined = [], []
    measure_site, layers = survey._measure_site, mosaic.Mosaic.layers
    monkeypatch.setattr(survey, "_measure_site", lambda *given: looked.append(1) or measure_site(*given))
    monkeypatch.setattr(mosaic.Mosaic, "layers", lambda *given: joined.append(1) or layers(*given))
    area = write_boxes(tmp_path / "area.gpkg", boxes)
    ifma.dsm(*islands(20_200, 0, 20_000), output=tmp_path / "dsm.tif", model="sgm", aoi=area)
    with rasterio.open(tmp_path / "dsm.tif") as dsm:
        heights_m = dsm.read(1)
    assert len(looked) == len(joined) == 2 and np.isfinite(heights_m).sum() == pytest.approx(
        2 * 160**2, rel=0.05
    )


def test_rectify_refuses_a_whole_scene_before_looking_for_ties(islands, tmp_path, monkeypatch):
    monkeypatch.setattr("ifma.jobs.rectify.MOST_PIXELS", 100_000)
    with pytest.raises(ifma.InputError, match="too large for one rectification"):
        ifma.rectify(*islands(5000), output=tmp_path / "pair")


@pytest.mark.parametrize("change", ["option", "area", "pixels"])
def test_changed_inputs_or_options_never_reuse_tiles(make, town, rasters, tmp_path, monkeypatch, change):
    pixels, camera = rasters.read(town["view_2"]), rasters.camera(town["view_2"])
    views = town["view_1"], rasters.write(tmp_path / "right.tif", pixels, camera)
    fail_at(monkeypatch, work, "process_tile", 5, ZeroDivisionError())
    with pytest.raises(ifma.IfmaError):
        make(views=views)
    if change == "pixels":  # Of the same size, and with the same date.
        before = views[1].stat()
        pixels[0, 0] += 1
        os.utime(rasters.write(views[1], pixels, camera), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (
        make(views=views, no_fill=change == "option", aoi="4,44,5,46" if change == "area" else None)["tiles"][
            "reused"
        ]
        == 0
    )


def test_statistics_beside_a_file_are_no_change_but_nodata_is(rasters, tmp_path):
    path = rasters.write(tmp_path / "dem.tif", np.eye(9, dtype=np.float32))
    sidecar = tmp_path / "dem.tif.aux.xml"
    before = job_key([path, sidecar], None)
    with rasterio.open(path) as raster:
        raster.stats()
    assert sidecar.exists() and job_key([path, sidecar], None) == before
    sidecar.write_text(sidecar.read_text().replace("<Metadata>", "<NoDataValue>0</NoDataValue><Metadata>"))
    assert job_key([path, sidecar], None) != before


def test_a_steep_tiles_range_keeps_its_terrain_within_the_limit():
    rectification = Rectification(np.eye(3), np.eye(3), 0, 3, 0)
    assert tiles.surface_range_px(rectification, (0, 100)) == (-300, 1350)
    low_px, high_px = tiles.surface_range_px(rectification, (0, 600))
    assert low_px < 0 and high_px > 1800 and high_px - low_px == pytest.approx(2048)


def test_a_folder_of_the_users_is_never_taken_for_tiles(make, tmp_path):
    (tmp_path / "dsm_unfinished").mkdir()
    (tmp_path / "dsm_unfinished" / "job.json").write_text("mine")
    with pytest.raises(ifma.InputError, match="Move it"):
        make()
    assert (tmp_path / "dsm_unfinished" / "job.json").read_text() == "mine"


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_process_carries_on(make, town, tmp_path, stop):
    code = "from ifma.pipeline import tiles; tiles.TILE_PX = 130; from ifma.cli.main import run; run()"
    arguments = [
        "dsm",
        town["view_1"],
        town["view_2"],
        "-o",
        tmp_path / "dsm.tif",
        "--model=sgm",
        "--threads=1",
        "--json",
    ]
    with subprocess.Popen(
        [sys.executable, "-c", code, *arguments], env=ENVIRONMENT, stdout=subprocess.PIPE
    ) as child:
        next(event for event in map(json.loads, child.stdout) if event["fraction"] > 0.25)
        child.send_signal(stop)
    assert make()["tiles"]["reused"] >= 2
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


def test_a_cog_that_breaks_off_is_a_clear_error(make, town, tmp_path):
    cut = tmp_path / "cut.tif"
    rasterio.shutil.copy(town["view_2"], cut, driver="COG", blocksize=128)
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size * 4 // 5])
    with pytest.raises(ifma.InputError, match=r"cut\.tif is truncated"):
        make(views=(town["view_1"], cut))
    assert list(tmp_path.iterdir()) == [cut]


@pytest.fixture
def local_cluster():
    from distributed import LocalCluster

    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as running:
        yield running


def test_a_cluster_gives_the_same_dsm_though_a_worker_dies(
    make, local_cluster, town, rasters, tmp_path, monkeypatch
):
    alone, victims = make("alone.tif"), [next(iter(local_cluster.workers.values())).pid]

    def kill_one(event):
        if event.get("fraction", 0) > 0.25 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    monkeypatch.setattr(work, "process_tile", None)
    result = make(scheduler=local_cluster.scheduler_address, on_event=kill_one)
    assert not victims and result["tiles"] == alone["tiles"]
    for name in ("output", "uncertainty", "ortho"):
        np.testing.assert_array_equal(*(rasters.read(run["outputs"][name]) for run in (result, alone)))

    # Only this process can open the file by this name.
    with Path(shutil.copy(town["view_2"], tmp_path)).open("rb") as private:
        (tmp_path / "private.tif").symlink_to(f"/proc/self/fd/{os.dup2(private.fileno(), 900)}")
        with pytest.raises(ifma.InputError, match=r"cannot read .*private\.tif"):
            make(
                "x.tif", (town["view_1"], tmp_path / "private.tif"), scheduler=local_cluster.scheduler_address
            )
        os.close(900)
    monkeypatch.setattr(cluster, "code_version", lambda: "0.0.1")
    with pytest.raises(ifma.InputError, match=r"and this machine 0\.0\.1"):
        make("x.tif", scheduler=local_cluster.scheduler_address)


def test_a_scheduler_that_stops_is_a_clear_error_and_loses_no_tile(make, local_cluster):
    def stop(event):
        if event.get("fraction", 0) > 0.25:
            local_cluster.close()

    with pytest.raises(ifma.IfmaError, match="stopped answering"):
        make(scheduler=local_cluster.scheduler_address, on_event=stop)
    assert make()["tiles"]["reused"] >= 2
