import csv
from pathlib import Path

import cv2
import numpy as np
import pyogrio
import pytest
import shapely
from rasterio.features import shapes
from rasterio.transform import Affine

import ifma
from ifma.jobs import difference as job
from tests.engine.surveys import EAST_M, GRID, UTM, village, write

VILLAGE = village()
RAZED = np.isin(VILLAGE.houses, (1, 6, 11))
AFTER = np.where(RAZED, VILLAGE.ground, VILLAGE.heights) + 3 * (VILLAGE.houses == 4)


def noise(seed, size_m):
    """Correlated, as a matcher's is."""
    smooth = cv2.GaussianBlur(np.random.default_rng(seed).normal(0, 1, EAST_M.shape), (0, 0), 2)
    return size_m * smooth / smooth.std()


@pytest.fixture
def houses(tmp_path):
    """They share one name, and the last lies far away."""
    found = shapes(VILLAGE.houses.astype(np.int16), VILLAGE.houses > 0, transform=GRID)
    outlines = [shapely.geometry.shape(shape) for shape, _ in sorted(found, key=lambda own: own[1])]
    fields = [np.full(17, "=house", object), np.arange(1, 18)]
    outlines = shapely.to_wkb([*outlines, shapely.box(0, 0, 9, 9)])
    pyogrio.raw.write(
        tmp_path / "houses.gpkg", outlines, fields, ["name", "Zone"], geometry_type="Polygon", crs=UTM
    )
    return tmp_path / "houses.gpkg"


def table(result):
    with Path(result["outputs"]["zones_csv"]).open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_damage_per_building(houses, rasters, tmp_path, monkeypatch):
    monkeypatch.setattr(job, "BLOCK_PX", 64)
    before = write(tmp_path / "before.tif", VILLAGE.heights + noise(1, 0.2))
    after = write(tmp_path / "after.tif", AFTER + noise(2, 0.2) - 4, Affine.translation(2.5, 1) * GRID)
    result = ifma.difference(before, after, output=tmp_path / "c.tif", zones=houses, threads=1)
    truth, rows = AFTER - VILLAGE.heights, table(result)
    change, detected = (rasters.read(result["outputs"][name]) for name in ("output", "detected"))
    assert np.nanstd(change - truth) == pytest.approx(0.2 * 2**0.5, rel=0.1)
    assert (detected[truth != 0] != 0).mean() > 0.95 and (detected[truth == 0] != 0).mean() < 0.015
    assert result["loss_m3"] == pytest.approx(-truth[RAZED].sum() / 4, rel=0.03)
    assert result["zones"] == {"lowered": 3, "raised": 1, "unchanged": 12, "not measured": 1}
    misses = []
    for number, row in enumerate(rows[:16], 1):
        own = VILLAGE.houses == number
        assert float(row["median_change_m"]) == pytest.approx(np.median(change[own]), abs=1e-3)
        assert (row["name"], row["source_Zone"], float(row["area_m2"])) == (
            "'=house",
            str(number),
            own.sum() / 4,
        )
        misses.append(abs(float(row["volume_m3"]) - truth[own].sum() / 4) / float(row["volume_error_m3"]))
    assert np.mean(np.array(misses) < 1) > 0.85 and np.mean(misses) > 0.08
    assert (rows[16]["volume_m3"], rows[16]["measured_percent"]) == ("", "0.0")


def test_filled_cells_are_no_change_and_uncertain_ones_need_more(houses, rasters, tmp_path):
    filled = (VILLAGE.houses == 1) | ((VILLAGE.houses == 6) & (np.arange(200) % 2 == 0))
    expected_m = np.where(EAST_M > 20, 0.8, 0.1)
    write(tmp_path / "after_filled.tif", filled)
    write(tmp_path / "after_uncertainty.tif", expected_m)
    paths = (
        write(tmp_path / "before.tif", VILLAGE.heights),
        write(tmp_path / "after.tif", AFTER + expected_m * noise(0, 1.25)),
    )
    result = ifma.difference(*paths, output=tmp_path / "c.tif", zones=houses, no_align=True)
    change, threshold, detected = (
        rasters.read(result["outputs"][name]) for name in ("output", "threshold", "detected")
    )
    assert (np.isnan(change) == filled).all() and np.isnan(detected[filled]).all()
    assert [np.nanmedian(threshold[own]) for own in (EAST_M < 20, EAST_M > 20)] == pytest.approx(
        [0.32, 2.6], rel=0.3
    )
    rows, lost = table(result), (AFTER - VILLAGE.heights)[VILLAGE.houses == 6].sum() / 4
    assert rows[0]["verdict"] == "not measured" and float(rows[5]["measured_percent"]) == pytest.approx(
        50, abs=4
    )
    assert [float(rows[5][name]) for name in ("volume_m3", "scaled_volume_m3")] == pytest.approx(
        [lost / 2, lost], rel=0.08
    )


def test_without_layers_rough_ground_needs_more_change(rasters, tmp_path):
    woods = EAST_M > 20
    dates = [
        write(tmp_path / f"{seed}.tif", heights + np.where(woods, 0.6, 0.1) * noise(seed, 1))
        for seed, heights in enumerate((VILLAGE.heights, AFTER))
    ]
    result = ifma.difference(*dates, output=tmp_path / "c.tif", no_align=True)
    detected = rasters.read(result["outputs"]["detected"]) != 0
    assert detected[woods & (VILLAGE.heights == AFTER)].mean() < 0.05 and detected[RAZED].mean() > 0.95


def test_a_coarser_date_in_feet_gives_its_own_cells(rasters, tmp_path):
    coarse = AFTER.reshape(50, 4, 50, 4).mean((1, 3)) / 0.3048
    paths = (
        write(tmp_path / "a.tif", VILLAGE.heights),
        write(tmp_path / "b.tif", coarse, GRID * Affine.scale(4), unit="ft"),
    )
    result = ifma.difference(*paths, output=tmp_path / "c.tif", threshold=0.5)
    assert result["resolution_m"] == pytest.approx(2) and result["threshold_m"] == 0.5
    assert result["net_m3"] == pytest.approx((AFTER - VILLAGE.heights).sum() / 4, rel=0.03)
