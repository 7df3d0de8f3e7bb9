"""One session of the real QGIS desktop, with the built zip. Its screenshots stay in runs/screenshots/."""

import numpy as np
import pytest
from osgeo import gdal


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("desktop")


@pytest.fixture(scope="module")
def record(desktop, pair, folder):
    return desktop("desktop_session.py", folder, pair=pair)


def test_the_dialog_folds_advanced_options_and_shows_progress(record):
    assert record["advanced_folded"]
    assert record["first_progress_s"] < 2


def test_the_run_ends_with_styled_layers(record):
    assert sorted(row for row in record["legend"] if not row[0].startswith(("view", "truth"))) == [
        ["DSM", "singlebandpseudocolor", True],
        ["DSM hillshade", "hillshade", True],
        ["DSM uncertainty", "singlebandpseudocolor", False],
        ["Orthoimage", "singlebandgray", False],
    ], record["log"]


def test_the_map_is_drawn_in_colour(record, folder):
    colours = gdal.Open(str(folder / "map.png")).ReadAsArray()[:3]
    assert np.mean(np.ptp(colours, axis=0) > 20) > 0.25


def test_a_dry_run_from_the_dialog(record):
    log = record["estimate_log"]
    assert record["estimate_layers"] == [["Footprints", "categorizedSymbol", True]], log
    assert [log.count(flag) for flag in ("--aoi=", "--mask=", "--rpc=", "--geoid=ellipsoid")] == [1, 1, 2, 1]
    assert "not correctly generated" not in log


def test_the_cancel_button(record, folder):
    assert record["cancel_s"] < 2
    assert record["legend_after_cancel"] == record["legend_before_cancel"]
    assert list((folder / "cancelled").iterdir()) == []


def test_a_refused_run_does_not_load_the_old_file(record):
    assert "Replace existing output" in record["refusal_log"]
    assert record["legend_after_refusal"] == []


def test_batch_mode_runs_and_styles_each_row(record, folder):
    for row in (1, 2):
        assert gdal.Open(str(folder / f"row_{row}.tif")).GetGeoTransform()[1] == row
        assert [f"row_{row}.tif", "singlebandpseudocolor"] in record["batch_layers"]
        assert [f"row_{row}.tif", "hillshade"] in record["batch_layers"]


def test_unloading_removes_the_provider(record):
    assert record["unloaded"]
