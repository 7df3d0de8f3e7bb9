"""Scenes with one difficulty each, on a plain whose truth is known."""

import cv2
import numpy as np
import pytest

import ifma
from ifma.jobs.render import camera_of, write_truth
from ifma.training.renderer.landscape import Style
from ifma.training.renderer.scene import FIRST_BUILT, Finish, Plot
from ifma.training.renderer.textures import Textures
from ifma.training.sample_town import PIXEL_M, SampleTown

SIZE = 448
pytestmark = pytest.mark.parametrize("model", ["default", "sgm"])


def around_centre(half_px):
    return (slice(SIZE // 2 - half_px, SIZE // 2 + half_px),) * 2


def plain(tower_m=0, half_side_m=0):
    town = SampleTown(SIZE, 3, Style(None, 0.02, 0, 0))
    middle = town.margin_m + SIZE * PIXEL_M / 2
    finish = Finish(0.4, Textures().draw(np.random.default_rng(0), "roof"), 1.5)
    town.scene.build(Plot(middle, middle, half_side_m, half_side_m, 0), finish, FIRST_BUILT, tower_m)
    return town


@pytest.fixture
def run(tmp_path, rasters, model):
    """Heights minus the truth, and the filled layer. `spoil` may change each image before it is matched."""

    def make_dsm(town, spoil=lambda index, image: None):
        views, truth = [], tmp_path / "truth.tif"
        for index in range(2):
            image = town.photograph(index, town.viewpoint(index))
            spoil(index, image)
            views.append(rasters.write(tmp_path / f"{index}.tif", image, camera_of(town.viewpoint(index))))
        write_truth(truth, town)
        outputs = ifma.dsm(*views, output=tmp_path / "dsm.tif", model=model)["outputs"]
        return rasters.error(outputs["output"], truth), rasters.like(outputs["filled"], truth)

    return make_dsm


def test_a_lone_tower_is_kept(run):
    error, _ = run(plain(tower_m=150, half_side_m=9))
    assert (np.abs(error[around_centre(13)]) < 2).mean() > 0.8


def test_ground_behind_a_building_is_filled_from_the_ground_and_marked(run):
    error, filled = run(plain(tower_m=40, half_side_m=20))
    # The second view leans south, so it cannot see the strip south of the building.
    behind = np.s_[SIZE // 2 + 46 : SIZE // 2 + 54, SIZE // 2 - 25 : SIZE // 2 + 25]
    assert (np.abs(error[behind]) < 2).mean() > 0.8
    assert (filled[behind] == 1).mean() > 0.8


@pytest.mark.parametrize("kind", ["cloud", "calm water", "waves"])
def test_large_unmatched_areas_stay_empty(run, kind):
    def spoil(index, image):
        noise = cv2.GaussianBlur(np.random.default_rng(index).normal(size=(180, 180)), (0, 0), 0.8)
        level, deviation = {"cloud": (2500, 30), "calm water": (200, 8), "waves": (300, 120)}[kind]
        if index or kind != "cloud":
            image[around_centre(90)] = level + deviation * noise

    error, _ = run(plain(), spoil)
    assert np.isnan(error[around_centre(64)]).mean() > 0.98
    assert np.isfinite(error[30:100, 30:-30]).mean() > 0.98


def test_a_roof_that_does_not_match_is_not_sunk(run):
    def spoil(index, image):
        image[around_centre(42)] = np.random.default_rng(index).uniform(400, 1200, (84, 84))

    error, _ = run(plain(tower_m=15, half_side_m=15), spoil)
    assert (error[around_centre(26)] < -8).mean() < 0.03
