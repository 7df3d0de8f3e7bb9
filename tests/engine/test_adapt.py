import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import rasterio
from safetensors.torch import load_file

import ifma
from ifma.adaptation.curriculum import recipe_for
from ifma.adaptation.holding import hold_aside
from ifma.adaptation.lesson_crops import LessonCrops
from ifma.adaptation.lessons import LessonStore
from ifma.adaptation.matches import match_from_left
from ifma.adaptation.site_surface import SiteSurface, grid_at
from ifma.adaptation.verdict import BETTER, SAME, WORSE, agreements, verdict
from ifma.geometry.box import Box
from ifma.matching.agreement import local_correlation, warp_strip
from ifma.matching.matcher import load_matcher
from ifma.matching.radiometry import local_contrast

SMALL = {"steps": 4, "batch_size": 2, "crop_height": 48, "crop_width": 64, "embedding": "none", "threads": 1}


class StopError(Exception):
    pass


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return Path(
        ifma.render(output=tmp_path_factory.mktemp("views"), size=224, views=4, seed=1)["outputs"]["output"]
    )


@pytest.fixture(scope="module")
def adapted(scene, tmp_path_factory):
    return ifma.adapt(scene, output=tmp_path_factory.mktemp("run"), **SMALL)


@pytest.fixture(scope="module")
def store(adapted):
    return LessonStore(Path(adapted["outputs"]["output"], "lessons"))


def test_a_folder_of_views_gives_a_model_and_a_verdict(adapted):
    assert adapted["fused"] and adapted["pairs"]["labelled"] == 6 and adapted["steps"] == 4
    assert (adapted["validation"], adapted["unit"]) == ("pairs kept aside", "m")
    assert adapted["variants"]["accepted"] >= 12 and adapted["combinations"] > 40
    assert 0 < adapted["first_disagreement"] < 1.5 and adapted["verdict"] in (BETTER, SAME, WORSE)
    assert ("is better" in adapted["summary"][-1]) == (adapted["verdict"] == BETTER)
    assert load_matcher(adapted["outputs"]["model"], "cpu").has_steps


def test_the_fused_teacher_knows_more_than_the_student(scene, store, rasters):
    lessons, student, errors = store.site(1), load_matcher("default", "cpu"), []
    grid = grid_at(lessons[0].candidate)
    heights = rasters.like(scene / "truth_dsm.tif", store.surface_path(1))
    truth = SiteSurface(grid, cells_of(store.surface_path(1), grid), heights, 0 * heights)
    for lesson in lessons[::2]:
        pair = lesson.candidate
        both = (
            np.stack([store.labels(pair), match_from_left(pair, pair.box, student).disparity])
            - truth.project(pair)[0]
        )
        both = both[:, np.isfinite(both).all(0)]
        errors.append(np.abs(both - np.median(both, 1, keepdims=True)).mean(1))
    teacher_px, student_px = np.mean(errors, 0)
    assert teacher_px < 0.95 * student_px


def cells_of(path, grid):
    with rasterio.open(path) as raster:
        left, top = round(raster.bounds.left / grid.cell_size), round(-raster.bounds.top / grid.cell_size)
        return Box(0, 0, raster.width, raster.height).moved(left, top)


def test_labels_fit_the_real_pair_and_its_variants_however_a_crop_is_turned(store):
    holding = hold_aside(store.site(1), store)
    assert not {part.lesson.candidate.key for part in holding.held} & {
        part.lesson.candidate.key for part in holding.training
    }
    source = LessonCrops(holding, store, recipe_for("auto", "d", True), "all", False, None)
    crops = [crop for step in range(3) for crop in source.crops(np.random.default_rng(step), step)]

    def fit(images, disparity):
        warped = warp_strip(local_contrast(images.strip(-64, 128)), disparity + 64)
        return local_correlation(local_contrast(images.left), warped, 9)[np.isfinite(disparity)].mean()

    for crop in crops:
        for images in (crop, crop.real):
            assert fit(images, crop.disparity) > max(fit(images, crop.disparity + shift) for shift in (-1, 1))
    details = [[local_contrast(own.left).ravel() for own in (crop, crop.real)] for crop in crops]
    assert min(np.corrcoef(*both)[0, 1] for both in details) < 0.97


def test_a_stopped_run_carries_on_to_the_same_weights(rectified, tmp_path):
    pairs = tmp_path / "pairs"
    pairs.mkdir()
    for side in ("left", "right"):
        shutil.copy(rectified[side], pairs)
    whole = ifma.adapt(pairs, output=tmp_path / "whole", **SMALL)
    assert (whole["validation"], whole["unit"], whole["fused"]) == ("a strip of each pair", "px", False)
    messages = []
    for stage in ("Finding water", "Training"):

        def stop(event, stage=stage):
            messages.append(event["message"])
            if event["message"].startswith(stage):
                raise StopError

        with pytest.raises(StopError):
            ifma.adapt(pairs, output=tmp_path / "run", on_event=stop, **SMALL)
    assert messages.count("Scoring the pairs") == 1
    ifma.adapt(pairs, output=tmp_path / "run", **SMALL)
    first, second = (load_file(tmp_path / name / "checkpoint.safetensors") for name in ("whole", "run"))
    assert all(first[name].equal(second[name]) for name in first)

    with pytest.raises(ifma.InputError, match="holds a run with loss d"):
        ifma.adapt(pairs, output=tmp_path / "run", loss="b", **SMALL)
    (pairs / "left.tif").touch()
    with pytest.raises(ifma.InputError, match="have changed"):
        ifma.adapt(pairs, output=tmp_path / "run", **SMALL)
    record = tmp_path / "run/lessons/run.json"
    record.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ifma.InputError, match="newer IFMA Stereo"):
        ifma.adapt(pairs, output=tmp_path / "run", **SMALL)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"teacher": "absent.onnx"}, "absent.onnx does not exist"),
        ({"teacher": "."}, "need the pairs that they were made on"),
        ({"model": "sgm"}, "sgm does not exist"),
        ({"loss": "a"}, "learns from true disparity"),
        ({"crop_width": 50}, "multiples of 16"),
        ({"editor": "gemini"}, "has no key"),
    ],
)
def test_bad_options_leave_nothing(scene, settings, message, tmp_path, monkeypatch):
    for key in ("GEMINI_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.delenv(key, raising=False)
    with pytest.raises(ifma.InputError, match=message):
        ifma.adapt(scene, output=tmp_path / "run", **SMALL | settings)
    assert not (tmp_path / "run").exists()


def test_a_users_own_folder_of_lessons_is_never_replaced(scene, tmp_path):
    (tmp_path / "lessons").mkdir()
    (tmp_path / "lessons/notes.txt").touch()
    with pytest.raises(ifma.InputError, match="not from an earlier run"):
        ifma.adapt(scene, output=tmp_path, overwrite=True, **SMALL)
    with pytest.raises(ifma.InputError, match="neither two images with RPCs"):
        ifma.adapt(tmp_path / "lessons", output=tmp_path / "run")


def test_less_noise_wins_and_neither_blur_nor_holes_can(town, rasters):
    surface, rng = rasters.read(town["truth_dsm"]), np.random.default_rng(0)
    noises = [
        cv2.GaussianBlur(rng.normal(0, 2, surface.shape).astype(np.float32), (0, 0), 1) for _ in range(2)
    ]
    old = [surface + noise for noise in noises]

    def judged(new):
        return verdict(*agreements([tuple(old)], [tuple(new)], 0.5))

    assert judged([surface + 0.7 * noise for noise in noises]) == BETTER
    assert judged([old[0] + 5, old[1]]) == SAME
    for sigma in (0.5, 1, 2, 8, 100):
        blurred = [cv2.GaussianBlur(own, (0, 0), sigma) for own in old]
        before, after = agreements([tuple(old)], [tuple(blurred)], 0.5)
        assert after.disagreement < before.disagreement and verdict(before, after) != BETTER
    assert judged([np.where(np.abs(old[0] - old[1]) > 1, np.nan, own) for own in old]) == WORSE
