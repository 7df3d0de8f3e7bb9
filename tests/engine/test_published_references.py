"""One reference in the forms that agencies publish gives one score."""

import csv
import sys
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from pyproj import Transformer
from rasterio.transform import Affine

import ifma
from ifma.io.check_points import read_check_points
from ifma.io.las_files import LasFile
from tests.engine.surveys import (
    ELLIPSOIDAL,
    GRID,
    US_FOOT_M,
    UTM,
    as_points,
    village,
    write,
    write_cloud,
    write_geoid,
)

TRUTH = village().heights
NOISE = np.random.default_rng(1).normal(0, 0.2, TRUTH.shape)


@pytest.fixture(scope="module")
def dsm(tmp_path_factory):
    moved = Affine.translation(1.5, -1) * GRID
    return write(tmp_path_factory.mktemp("dsm") / "dsm.tif", TRUTH + NOISE + 2, moved, tags=ELLIPSOIDAL)


@pytest.fixture
def scores(dsm, tmp_path):
    def score(reference, **options):
        result = ifma.evaluate(dsm, reference, output=tmp_path / "out", overwrite=True, threads=1, **options)
        figures = {name: result[name] for name in ("mae", "rmse", "nmad", "completeness")}
        moved = {name: result["registration"][name] for name in ("east_m", "north_m", "up_m")}
        return figures | moved | {"raw": result["unregistered"]["mae"]}

    return score


def test_raster_tiles_clouds_and_feet_above_the_geoid_score_alike(scores, tmp_path):
    expected, rng = scores(write(tmp_path / "one.tif", TRUTH)), np.random.default_rng(0)
    assert expected["mae"] == pytest.approx(np.abs(NOISE).mean(), rel=0.02)
    for name in ("tiles/west", "clouds"):
        (tmp_path / name).mkdir(parents=True)
    write(tmp_path / "tiles" / "west" / "a.TIF", TRUTH[:, :90])
    write(tmp_path / "tiles" / "b.tif", TRUTH[:, 80:], GRID * Affine.translation(80, 0))
    write(tmp_path / "tiles" / "far.tif", TRUTH, Affine.translation(90_000, 0) * GRID)
    (tmp_path / "tiles" / "._b.tif").write_bytes(b"\0\5")
    # With lower returns, and noise of both classes, in any order.
    top = as_points(TRUTH)
    points = np.hstack([top, *(top[:, ::7] + [[0], [0], [rise]] for rise in (-0.3, -40, 300))])
    classes = np.repeat([1, 2, 7, 18], [top.shape[1], *[top[:, ::7].shape[1]] * 3])
    order = rng.permutation(len(classes))
    points, classes = points[:, order], classes[order]
    for name, own in (("n.laz", points[1] > 3_357_750), ("s.las", points[1] <= 3_357_750)):
        write_cloud(tmp_path / "clouds" / name, points[:, own], classes[own])
    geoid, in_feet = write_geoid(tmp_path / "geoid.tif"), (TRUTH + 29.5) / US_FOOT_M
    keys = {1024: 1, 3072: 32617, 4096: 5703, 4099: 9003}
    for reference, options in (
        (tmp_path / "tiles", {}),
        (tmp_path / "clouds", {}),
        (write_cloud(tmp_path / "all.laz", points, classes), {}),
        (write(tmp_path / "feet.tif", in_feet, crs=f"{UTM}+6360"), {"geoid": geoid}),
        (write_cloud(tmp_path / "feet.laz", as_points(in_feet), crs=f"{UTM}+6360"), {"geoid": geoid}),
        (write_cloud(tmp_path / "old.las", as_points(in_feet), keys=keys), {"geoid": geoid}),
        (write(tmp_path / "bare.tif", in_feet, crs=None), {"geoid": geoid, "reference_crs": f"{UTM}+6360"}),
    ):
        assert scores(reference, **options) == pytest.approx(expected, abs=1e-3), reference


def test_scattered_returns_in_state_plane_feet_are_gridded_without_bias(scores, tmp_path):
    rng = np.random.default_rng(0)
    columns, rows = rng.uniform(0, 200, (2, 150_000))
    x, y = Transformer.from_crs(UTM, 2236, always_xy=True).transform(*GRID * (columns, rows))
    heights = TRUTH[rows.astype(int), columns.astype(int)] / US_FOOT_M
    found = scores(write_cloud(tmp_path / "lidar.laz", np.array([x, y, heights]), crs="EPSG:2236"))
    assert [found[name] for name in ("east_m", "north_m", "up_m")] == pytest.approx([1.5, -1, 2], abs=0.1)
    assert found["nmad"] < 0.25


def test_geotiff_keys_that_spell_out_a_projection_are_read(tmp_path):
    keys = {1024: 1, 2048: 4269, 3072: 32767, 3074: 16017, 3076: 9001, 4096: 5703, 4099: 9003}
    cloud = LasFile.open(write_cloud(tmp_path / "old.las", as_points(TRUTH[:9]), keys=keys))
    assert cloud.crs.to_epsg(20) == 26917 and cloud.metres_per_unit == US_FOOT_M
    assert cloud.datum.name == "North American Vertical Datum 1988"


def test_unusable_references_are_refused(scores, tmp_path, monkeypatch):
    whole = write_cloud(tmp_path / "whole.laz", as_points(TRUTH))
    for name in ("empty", "twice", "mixed"):
        (tmp_path / name).mkdir()
    for name in ("twice/dsm.tif", "twice/dtm.tif", "mixed/a.tif"):
        write(tmp_path / name, TRUTH)
    (tmp_path / "mixed" / "cut.laz").write_bytes(whole.read_bytes()[:9000])
    (tmp_path / "cut.las").write_bytes(
        write_cloud(tmp_path / "whole.las", as_points(TRUTH)).read_bytes()[:-3000]
    )
    (tmp_path / "swapped.csv").write_text("x,y,z\n3357750,436050,20\n")
    (tmp_path / "far.csv").write_text("x,y,z\n1000,2000,20\n")
    for name, message in {
        "empty": "holds 0 tiles",
        "twice": "cover the same ground",
        "mixed": "both rasters and point clouds",
        "mixed/cut.laz": "truncated",
        "cut.las": "truncated",
        "swapped.csv": "x and y swapped",
        "far.csv": "No point of",
        "gone.laz": "does not exist",
        write_cloud(tmp_path / "noise.laz", as_points(TRUTH), 7): "other than noise",
        write_cloud(tmp_path / "far.laz", as_points(TRUTH) + 9000): "does not overlap",
        write_cloud(tmp_path / "feet.laz", as_points(TRUTH / 0.3048)): "seems to be in feet",
    }.items():
        with pytest.raises(ifma.InputError, match=message):
            scores(tmp_path / name)
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(ifma.InputError, match="extra 'points'"):
        scores(whole)
    assert not (tmp_path / "out").exists()


def test_check_points_are_scored_where_they_lie(dsm, tmp_path):
    chosen = np.random.default_rng(0).choice(
        np.arange(200 * 200).reshape(200, 200)[9:-9, 9:-9].ravel(), 300, False
    )
    x, y, z = as_points(TRUTH)[:, chosen]
    degrees = np.column_stack(Transformer.from_crs(UTM, 4326, always_xy=True).transform(x, y))
    names = np.array([f"=P{number}" for number in range(300)], object)
    layer = {"geometry_type": "Point", "crs": "EPSG:4326"}
    pyogrio.raw.write(
        tmp_path / "a.gpkg", shapely.to_wkb(shapely.points(degrees)), [names, z], ["Name", "Elev"], **layer
    )
    solid = shapely.to_wkb(shapely.points(x, y, z))
    pyogrio.raw.write(tmp_path / "b.shp", solid, [], [], geometry_type="Point Z", crs=UTM)
    np.savetxt(
        tmp_path / "c.csv",
        np.column_stack([degrees[:, ::-1], z / 0.3048]),
        delimiter=",",
        header="Lat,Lon,Height (ft)",
        comments="",
    )
    raw = (TRUTH + NOISE + 2).ravel()[chosen - 2 * 200 - 3] - z
    for name in ("c.csv", "b.shp", "a.gpkg"):
        result = ifma.evaluate(dsm, tmp_path / name, output=tmp_path / "out", overwrite=True)
        assert result["unregistered"]["rmse"] == pytest.approx(np.sqrt(np.mean(raw**2)), abs=1e-3)
        assert [result["registration"][way] for way in ("east_m", "north_m", "up_m")] == pytest.approx(
            [1.5, -1, 2], abs=0.4
        )
        assert result["pixels"] == 300 and result["rmse"] < 0.3
    with Path(result["outputs"]["points_csv"]).open(encoding="utf-8-sig") as file:
        first = next(csv.DictReader(file))
    assert first["name"] == "'=P0" and float(first["unregistered_error_m"]) == pytest.approx(raw[0], abs=1e-3)


@pytest.mark.parametrize("seed", range(40))
def test_a_table_reads_alike_however_it_was_saved(tmp_path, seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform((4e5, 3e6, -50), (5e5, 4e6, 2000), (5, 3)).round(3)
    separator, has_commas, is_grouped = rng.choice(list(",;\t|")), rng.random() < 0.5, rng.random() < 0.3
    marks = str.maketrans(".,", ",.") if has_commas else {}
    headings = [["X", "Y", "Z"], ["easting", "NORTHING", "Elevation (m)"], ["E_m", " N_m ", "h"]][seed % 3]
    rows = [["Id", *headings]] + [
        [f"é {row}", *(format(value, ",.3f" if is_grouped else ".3f").translate(marks) for value in own)]
        for row, own in enumerate(values)
    ]
    order = rng.permutation(4)
    with (tmp_path / "p.csv").open("w", newline="", encoding=rng.choice(["utf-8", "utf-8-sig"])) as file:
        file.write("Survey of X, Y and Z; May\r\n\r\n" * (seed % 2))
        csv.writer(file, delimiter=separator).writerows(
            [*([row[column] for column in order] for row in rows), [""] * 4]
        )
    points = read_check_points(tmp_path / "p.csv", None, None)
    assert np.column_stack([points.places, points.heights]).tolist() == values.tolist()
    assert points.names[1] == "é 1"


def test_a_row_of_units_reads_as_units_in_the_headings(tmp_path):
    tables = {
        "row": "id,x,y,z\n-,[m],[m],[ft]\n",
        "headings": "id,x (m),y (m),z (ft)\n",
        "bare": "id,x,y,z\n",
    }
    for name, head in tables.items():
        (tmp_path / f"{name}.csv").write_text(head + "a,436050,3357750,100\n")
    row, headings, bare = (
        repr(read_check_points(tmp_path / f"{name}.csv", None, None)).replace(f"{name}.csv", "")
        for name in tables
    )
    assert row == headings != bare


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x;y;z\n436050;3357750;1,234\n", "Line 2 .* '1,234' .* decimal comma or a thousands"),
        ("x,y,z\n436050,5,3357750,5,20,1\n", "6 cells under 3 headings"),
        ("x,y,h,elevation\n1,2,3,4\n", "several columns of heights.*--height-field: h, elevation"),
        ("x,y,code\n1,2,3\n", "no column of heights"),
        ("x,y,z\n1,2,3\n1,2,tall\n", "Line 3 .* not a number"),
        ("a,b,c\n1,2,3\n", "no line that names its coordinates"),
    ],
)
def test_an_ambiguous_table_is_named(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(ifma.InputError, match=message):
        read_check_points(tmp_path / "p.csv", None, None)


@pytest.mark.parametrize(
    ("heading", "is_ellipsoidal"), [("Ell. height (m)", True), ("h_ell", True), ("well_level", False)]
)
def test_a_heading_may_name_the_ellipsoid(tmp_path, heading, is_ellipsoidal):
    (tmp_path / "a.csv").write_text(f"x,y,{heading}\n1,2,3\n")
    assert bool(read_check_points(tmp_path / "a.csv", None, heading).datum) == is_ellipsoidal
