import sys

import laspy
import numpy as np
import pytest
import rasterio
from pyproj import CRS, Transformer
from rasterio.transform import from_origin

import ifma
from ifma.io.las_files import LasFile
from tests.engine.surveys import (
    CORNER,
    EAST_M,
    ELLIPSOIDAL,
    GRID,
    NORTH_M,
    US_FOOT_M,
    UTM,
    as_points,
    village,
    write,
    write_cloud,
    write_geoid,
)

VILLAGE = village()
FILLED = (EAST_M > 20) & (NORTH_M > 10)


@pytest.fixture
def dsm(tmp_path):
    write(tmp_path / "dsm_filled.tif", FILLED)
    write(tmp_path / "dsm_ortho.tif", np.broadcast_to(np.arange(200), (200, 200)))
    return write(tmp_path / "dsm.tif", np.where(NORTH_M < -45, np.nan, VILLAGE.heights), tags=ELLIPSOIDAL)


def test_a_plain_export_changes_nothing(dsm, rasters, tmp_path):
    ifma.export(dsm, output=tmp_path / "out.tif")
    with rasterio.open(tmp_path / "out.tif") as raster:
        assert raster.tags(ns="IMAGE_STRUCTURE")["LAYOUT"] == "COG" and raster.transform == GRID
        assert raster.tags()["VERTICAL_DATUM"] == "WGS84 ellipsoid"
        np.testing.assert_array_equal(raster.read(1), rasters.read(dsm))
    ifma.export(dsm, output=tmp_path / "out.tif", no_fill=True, overwrite=True)
    assert np.isnan(rasters.read(tmp_path / "out.tif")[FILLED]).all()
    # Replacing it removes the layers that it had, and none of the user's files.
    (tmp_path / "out_points.csv").touch()
    ifma.export(write(tmp_path / "bare.tif", EAST_M), output=tmp_path / "out.tif", overwrite=True)
    assert {path.name for path in tmp_path.glob("out*")} == {"out.tif", "out_report.json", "out_points.csv"}


@pytest.mark.parametrize(
    ("crs", "resolution", "unit_m"),
    [("EPSG:4326", None, 1), ("EPSG:2236+6360", 1, US_FOOT_M), ("EPSG:3857", 0.3, 1), (None, 2, 1)],
)
def test_another_crs_datum_and_resolution(dsm, tmp_path, crs, resolution, unit_m):
    write(dsm, 20 + 0.3 * EAST_M - 0.2 * NORTH_M, tags=ELLIPSOIDAL)
    geoid = write_geoid(tmp_path / "navd88.tif")
    result = ifma.export(dsm, output=tmp_path / "out.tif", crs=crs, resolution=resolution, geoid=geoid)
    with rasterio.open(tmp_path / "out.tif") as raster, rasterio.open(result["outputs"]["filled"]) as flags:
        flat, vertical = CRS(raster.crs.to_wkt()).sub_crs_list
        x, y, heights = as_points(raster.read(1), raster.transform)
        filled = flags.read(1).ravel()
    assert "NAVD88" in vertical.name and vertical.axis_info[0].unit_conversion_factor == pytest.approx(unit_m)
    east, north = (
        Transformer.from_crs(flat, UTM, always_xy=True).transform(x, y) - np.array(GRID * (100, 100))[:, None]
    )
    inside = np.maximum(abs(east), abs(north)) < 48
    np.testing.assert_allclose(heights[inside] * unit_m, (49.5 + 0.3 * east - 0.2 * north)[inside], atol=0.02)
    assert np.isfinite(heights).sum() * result["resolution_m"] ** 2 == pytest.approx(100**2, rel=0.03)
    assert (filled == ((east > 20) & (north > 10)))[inside].mean() > 0.99 and set(filled[inside]) == {0, 1}


def test_a_cloud_has_each_cell_with_its_colour_and_flag(dsm, tmp_path):
    ifma.export(dsm, output=tmp_path / "dsm.laz")
    cloud, known = laspy.read(tmp_path / "dsm.laz"), (NORTH_M >= -45).ravel()
    np.testing.assert_allclose(cloud.xyz.T, as_points(VILLAGE.heights)[:, known], atol=6e-4, rtol=0)
    assert cloud.header.are_points_compressed and cloud.header.parse_crs().to_epsg() == 32617
    assert (cloud.synthetic == FILLED.ravel()[known]).all() and (
        cloud.green[:200] == 257 * np.arange(200)
    ).all()
    assert LasFile.open(tmp_path / "dsm.laz").datum.name == "WGS84 ellipsoid"
    colours = np.uint8([200, 90, 10])[:, None, None] * np.ones((3, 60, 60), np.uint8)
    with rasterio.open(
        tmp_path / "rgb.tif", "w", "GTiff", 60, 60, 3, UTM, from_origin(*GRID * (-18, -18), 2, 2), "uint8"
    ) as raster:
        raster.write(colours)
    ifma.export(dsm, output=tmp_path / "feet.las", colour=tmp_path / "rgb.tif", crs="EPSG:2236")
    cloud = laspy.read(tmp_path / "feet.las")
    assert [set(cloud[name] // 257) for name in ("red", "green", "blue")] == [{200}, {90}, {10}]
    assert LasFile.open(tmp_path / "feet.las").metres_per_unit == 1


def test_height_above_a_given_terrain(dsm, rasters, tmp_path):
    in_feet = write(tmp_path / "dtm.tif", (VILLAGE.ground + 29.5) / US_FOOT_M, crs=f"{UTM}+6360")
    cloud = write_cloud(
        tmp_path / "all.laz",
        np.hstack([as_points(VILLAGE.ground), as_points(VILLAGE.heights)]),
        np.repeat([2, 6], 200 * 200),
    )
    for terrain, options in ((in_feet, {"geoid": write_geoid(tmp_path / "geoid.tif")}), (cloud, {})):
        ifma.export(dsm, output=tmp_path / "out.tif", terrain=terrain, overwrite=True, **options)
        np.testing.assert_allclose(
            rasters.read(tmp_path / "out.tif")[:190], (VILLAGE.heights - VILLAGE.ground)[:190], atol=2e-3
        )


def test_extracted_terrain_keeps_a_hill_and_loses_a_wide_hall(rasters, tmp_path, monkeypatch):
    monkeypatch.setattr("ifma.finishing.terrain._BLOCK_PX", 128)
    x, y = np.meshgrid(np.arange(400.0), np.arange(400.0))
    built = 9.0 * ((abs(x - 300) < 45) & (abs(y - 90) < 35)) + 6 * ((x % 50 < 12) & (y % 60 > 45))
    hill = 300 + 0.05 * x + 25 * np.exp(-((x - 130) ** 2 + (y - 260) ** 2) / 90**2)
    dsm = write(tmp_path / "dsm.tif", hill + built, from_origin(*CORNER, 1, 1))
    ifma.export(dsm, output=tmp_path / "out.tif", above_ground=True)
    error = abs(rasters.read(tmp_path / "out.tif") - built)
    assert np.percentile(error, 95) < 0.7 and error[90, 300] < 1 and error[260, 130] < 1.5
    assert {path.name for path in tmp_path.iterdir()} == {"dsm.tif", "out.tif", "out_report.json"}


def test_what_cannot_be_exported_rightly_is_refused(dsm, tmp_path, monkeypatch):
    bare, geoid = write(tmp_path / "bare.tif", VILLAGE.heights), write_geoid(tmp_path / "geoid.tif")
    monkeypatch.setitem(sys.modules, "bulldozer", None)
    for source, name, options, message in (
        (dsm, "out.png", {}, "names no format"),
        (dsm, "../" + tmp_path.name + "/dsm.tif", {"overwrite": True}, "is an input"),
        (bare, "out.tif", {"geoid": geoid}, "--from-geoid"),
        (dsm, "out.tif", {"crs": "EPSG:2154"}, "another part of the world"),
        (dsm, "out.tif", {"resolution": 0.01}, "coarser --resolution"),
        (dsm, "out.tif", {"terrain": write(tmp_path / "msl.tif", VILLAGE.ground + 29.5)}, "with 'align'"),
        (dsm, "out.tif", {"above_ground": True}, "extra 'terrain'"),
        (write(tmp_path / "void.tif", np.nan * EAST_M), "out.laz", {}, "no height to write"),
    ):
        with pytest.raises(ifma.InputError, match=message):
            ifma.export(source, output=tmp_path / name, **options)
    assert not list(tmp_path.glob("out*"))
    result = ifma.export(bare, output=tmp_path / "out.tif", geoid=geoid, from_geoid="ellipsoid")
    assert result["height_range"] == pytest.approx(np.percentile(VILLAGE.heights, (2, 98)) + 29.5, abs=0.01)


def test_a_cloud_in_a_projection_that_only_wkt_2_can_state(tmp_path):
    dsm = write(tmp_path / "dsm.tif", VILLAGE.heights[:40, :40])
    ifma.export(dsm, output=tmp_path / "a.laz", crs="EPSG:8857")
    assert laspy.read(tmp_path / "a.laz").header.parse_crs().to_epsg() == 8857
