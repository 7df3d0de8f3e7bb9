"""Curating and adapting in the real QGIS desktop."""

import json

import pytest

OPTIONS = {"STEPS": 20, "BATCH_SIZE": 1, "CROP_HEIGHT": 48, "CROP_WIDTH": 64, "SUBSET": "S1"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("adapting")


@pytest.fixture(scope="module")
def record(desktop, folder, scene, pair):
    task = {"views": list(pair.values()), "truth": scene["TRUTH_DSM"], "options": OPTIONS}
    return desktop("adapting_session.py", folder, {"XDG_DATA_HOME": str(folder)}, **task)


def test_curate_takes_layers_and_an_extent(record, folder):
    assert "--aoi=" in record["log"]
    _, row = (folder / "curation" / "pairs.csv").read_text(encoding="utf-8").splitlines()
    assert "view_1" in row and "view_2" in row


def test_the_dock_resumes_before_and_after_the_first_checkpoint(record, folder):
    assert record["stopped_at_once"][0] == "adapt"
    assert record["stopped_at_once"][1].startswith("Stopped before the first checkpoint")
    assert record["stopped_in_training"][1].startswith("Unfinished, with a checkpoint")
    report = json.loads((folder / "run" / "report.json").read_bytes())
    assert (report["steps"], report["recipe"]["crop_width"]) == (OPTIONS["STEPS"], OPTIONS["CROP_WIDTH"])
    failure, status = record["finished"]
    assert not failure and report["summary"][-1] in status


def test_the_next_run_starts_from_the_same_images(record, pair):
    assert sorted(record["next_run"]["IMAGES"]) == sorted(pair.values())
