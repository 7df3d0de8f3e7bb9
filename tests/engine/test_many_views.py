from dataclasses import replace
from datetime import datetime
from itertools import combinations
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import ifma
from ifma.cli.inspector import answer
from ifma.geometry.fusion import DISAGREEMENT, PAIRS, fuse
from ifma.geometry.gridding import HEIGHT, LAYERS, UNCERTAINTY
from ifma.geometry.pointing import Levelling, Pointing, Sighting
from ifma.geometry.sun import sun_direction
from ifma.io.views import Source, View
from ifma.jobs.render import camera_of, write_truth
from ifma.pipeline import block, pairing
from ifma.pipeline.pairing import candidate_pairs, choose_pairs, pair_cost
from ifma.pipeline.survey import Site, Survey
from ifma.progress import Progress
from ifma.training.renderer.landscape import Style
from ifma.training.renderer.raycast import Viewpoint
from ifma.training.renderer.scene import FIRST_BUILT, Finish, Plot
from ifma.training.renderer.textures import Textures
from ifma.training.sample_town import SampleTown


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    outputs = ifma.render(output=tmp_path_factory.mktemp("views"), size=320, views=4, seed=1)["outputs"]
    return [outputs[f"view_{number}"] for number in range(1, 5)], outputs["truth_dsm"]


def test_views_are_adjusted_together_and_fusing_them_beats_a_pair(scene, rasters, tmp_path):
    views, truth = scene
    errors_px = np.array([[0, 0], [0.4, -0.3], [21, -30], [-0.5, 0.2]])
    moved = [
        rasters.write(tmp_path / f"{index}.tif", rasters.read(view), rasters.camera(view).shifted(error))
        for index, (view, error) in enumerate(zip(views, errors_px, strict=True))
    ]
    cloud = rasters.write(
        tmp_path / "cloud.tif",
        np.random.default_rng(0).integers(1, 999, (320, 320), np.uint16),
        rasters.camera(views[3]),
    )
    settings = {"model": "sgm", "reference": truth}
    result = ifma.dsm(*moved, cloud, output=tmp_path / "all.tif", **settings)
    pair = ifma.dsm(*views[:2], output=tmp_path / "pair.tif", **settings)
    (warning,) = result["warnings"]
    assert "cloud.tif was not used" in warning
    assert np.abs([view["shift_px"] for view in result["views"][:4]] + errors_px).max() < 1
    assert result["mae"] < 0.9 * pair["mae"] and result["evaluation"]["unregistered"]["nmad"] < pair["nmad"]
    assert np.nanmedian(rasters.read(result["outputs"]["disagreement"])) < 0.3
    assert np.nanmedian(rasters.read(result["outputs"]["pairs"])) == len(result["pairs"]) >= 4
    reply = answer({"raster": result["outputs"]["pairs"], "column": 200, "row": 200})
    assert reply["steps"][-1]["value"] == pytest.approx(reply["value"], abs=1.5)
    ifma.dsm(*views[:2], output=tmp_path / "all.tif", model="sgm", overwrite=True)
    assert not (tmp_path / "all_pairs.tif").exists()


@pytest.mark.parametrize("views_without", [1, 4])
def test_a_building_stands_only_if_most_views_show_it(rasters, tmp_path, views_without):
    town, views = SampleTown(224, 2, Style(None, 1e-6, 0, 0)), []
    middle_m, ground_m = town.margin_m + 56, float(np.median(town.truth_m()))
    for index in range(5):
        if index == views_without:
            finish = Finish(0.4, Textures().draw(np.random.default_rng(0), "roof"))
            town.scene.build(Plot(middle_m, middle_m, 14, 14, 0), finish, FIRST_BUILT, ground_m + 16)
        viewpoint = town.viewpoint(index)
        views.append(
            rasters.write(tmp_path / f"{index}.tif", town.photograph(index, viewpoint), camera_of(viewpoint))
        )
    write_truth(tmp_path / "truth.tif", town)
    outputs = ifma.dsm(*views, output=tmp_path / "dsm.tif")["outputs"]
    roof = np.s_[92:132, 92:132]
    below_roof_m = -rasters.error(outputs["output"], tmp_path / "truth.tif")[roof]
    assert (abs(below_roof_m - (0 if views_without == 1 else 16)) < 1.5).mean() > 0.9


def test_the_order_of_a_pair_does_not_matter(scene, rasters, tmp_path):
    for name, ordered in (("a.tif", scene[0][:2]), ("b.tif", scene[0][1::-1])):
        ifma.dsm(*ordered, output=tmp_path / name, model="sgm")
    np.testing.assert_allclose(rasters.read(tmp_path / "a.tif"), rasters.read(tmp_path / "b.tif"), atol=0.01)


@pytest.mark.parametrize("coarse", [0, 1])
def test_pan_matches_colour_of_a_third_of_its_resolution(town, rasters, tmp_path, coarse):
    views = [town["view_1"], town["view_2"]]
    camera = rasters.camera(views[coarse])
    small = cv2.resize(rasters.read(views[coarse]), (128, 128), interpolation=cv2.INTER_AREA)
    shrunk = replace(camera, pixel_offset=(camera.pixel_offset - 1) / 3, pixel_scale=camera.pixel_scale / 3)
    views[coarse] = rasters.write(tmp_path / "colour.tif", np.stack([small, small // 2, small + 90]), shrunk)
    result = ifma.dsm(*views, output=tmp_path / "dsm.tif")
    error = rasters.error(tmp_path / "dsm.tif", town["truth_dsm"])
    assert result["resolution_m"] == 1.5 and np.isfinite(error).mean() > 0.8
    assert abs(np.nanmedian(error)) < 0.4 and np.nanmedian(abs(error)) < 1


def test_the_majority_wins_and_surfaces_are_never_averaged():
    surfaces = np.zeros((5, LAYERS, 1, 4), np.float32)
    surfaces[:, HEIGHT, 0] = np.transpose(
        [[30, 30.2, 10, 10.2, 9.8], [30, 30, 30, 10, np.nan], [30, 10, np.nan, np.nan, np.nan], [np.nan] * 5]
    )
    surfaces[:, UNCERTAINTY] = np.array([0.2, 0.1, 0.8, 0.8, 0.8])[:, None, None]
    fused = fuse(surfaces)[:, 0]
    np.testing.assert_allclose(fused[HEIGHT], [10, 30, 10, np.nan], atol=1e-4)
    np.testing.assert_allclose(fused[PAIRS], [5, 4, 2, np.nan])
    np.testing.assert_allclose(fused[DISAGREEMENT], [8.12, 5, 10, np.nan], atol=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_pointing_removes_what_rows_and_heights_can_show(random_cameras, seed):
    rng = np.random.default_rng(seed)
    true = [*random_cameras(rng, 179.99), None]
    true[2] = replace(true[1], numerators=true[1].numerators + np.eye(20)[:, [3]] * rng.normal(0, 0.03, 2))
    given = [camera.shifted(rng.normal(0, 5, 2), rng.normal(0, 1, (2, 2))) for camera in true]
    grounds = true[0].ground_offset + rng.uniform(-0.6, 0.6, (8, 3)) * true[0].ground_scale

    def triangulated(cameras, views, ground):
        """The height's error, and the right pixel's miss across the epipolar line."""
        left, right = (true[view].project(ground) for view in views)
        low, high = cameras[views[1]].project(cameras[views[0]].localise(left, ground[2] + np.array([0, 1])))
        rise_m = (right - low) @ (high - low) / ((high - low) @ (high - low))
        return rise_m, right - low - rise_m * (high - low)

    pairs = list(combinations(range(3), 2))
    sightings = [
        Sighting(views, ground, triangulated(given, views, ground)[1])
        for views in pairs
        for ground in grounds
    ]
    sightings[3] = replace(sightings[3], offset_px=sightings[3].offset_px * 9)
    pointing = Pointing(given, sightings)
    corrections = pointing.solve()
    cameras = pointing.corrected(corrections)
    levellings = [
        Levelling(ground, {views: triangulated(cameras, views, ground)[0] for views in pairs}, corrections)
        for ground in grounds
    ]
    cameras = pointing.corrected(pointing.solve(levellings))
    for ground in grounds:
        rises_m, misses_px = zip(*(triangulated(cameras, views, ground) for views in pairs), strict=True)
        assert np.ptp(rises_m) < 0.3 and np.abs(misses_px).max() < 0.1


def test_good_pairs_are_chosen_that_link_every_view(scene):
    costs = {
        (left, right): float(right - left) + 20 * (right == 11) for left, right in combinations(range(12), 2)
    }
    chosen = choose_pairs(costs)
    assert len(chosen) == len(set(chosen)) == 18 and sum(11 in views for views in chosen) == 1
    assert {(view, view + 1) for view in range(10)} <= set(chosen)
    views = [View(Source(path)) for path in scene[0][:2]]
    (pair,), by_date = candidate_pairs(views, None, None).values(), []
    for when in ((2020, 6, 1, 10, 31), (2020, 6, 20, 10), (2021, 6, 1, 10), (2020, 12, 1, 10)):
        views[0].acquired, views[1].acquired = datetime(2020, 6, 1, 10, 30), datetime(*when)
        by_date.append(pair_cost(pair, *views))
    assert by_date == sorted(by_date) and by_date[3] > by_date[0] + 2


def test_the_sun_stands_where_almanacs_say():
    east, north, up = sun_direction(datetime(2020, 6, 21, 12, 2), np.array([0, 51.5, 0]))
    assert np.degrees(np.arcsin(up)) == pytest.approx(61.9, abs=0.3) and abs(east) < 0.02 and north < 0
    east, north, _ = sun_direction(datetime(2020, 6, 21), np.array([151, -34, 0]))
    assert east > 0 and north > 0


def test_a_real_view_36_px_off_matches_as_well_as_its_neighbours(data, tmp_path):
    folder, scores = data / "jax068", {}
    for view in ("016", "019"):
        images = (folder / f"JAX_068_{number}_RGB.tif" for number in ("018", view))
        scores[view] = ifma.dsm(
            *images, output=tmp_path / f"{view}.tif", reference=folder / "JAX_068_DSM.tif", model="sgm"
        )
    assert scores["016"]["pointing_correction_px"] > 10
    assert (
        scores["016"]["mae"] < 1.2 * scores["019"]["mae"]
        and scores["016"]["completeness"] > 0.95 * scores["019"]["completeness"]
    )


def test_three_views_of_which_one_pair_is_usable(scene, rasters, tmp_path):
    cloud = rasters.write(
        tmp_path / "cloud.tif", np.full((320, 320), 9, np.uint16), rasters.camera(scene[0][2])
    )
    result = ifma.dsm(*scene[0][:2], cloud, output=tmp_path / "dsm.tif", model="sgm")
    assert np.nanmax(rasters.read(result["outputs"]["pairs"])) == len(result["pairs"]) == 1


def test_a_poor_pair_is_matched_if_it_alone_sees_some_ground(scene, rasters, tmp_path, monkeypatch):
    monkeypatch.setattr(pairing, "_PAIRS_PER_VIEW", 0.7)
    monkeypatch.setattr(block, "pair_cost", lambda _, *views: 9 * all(view.box.area > 1e5 for view in views))
    crop = rasters.write(tmp_path / "crop.tif", rasters.read(scene[0][2])[:150], rasters.camera(scene[0][2]))
    result = ifma.dsm(*scene[0][:2], crop, output=tmp_path / "dsm.tif", model="sgm")
    assert np.isfinite(rasters.error(result["outputs"]["output"], scene[1])).mean() > 0.85


def test_pairs_are_levelled_wherever_they_meet(rasters, tmp_path, monkeypatch):
    """The first pair has many sites, and the others lie beyond its end."""
    views = []
    for index, (lean, west_m) in enumerate(((0, 0), (0.3, 0), (0, 7000), (0.3, 7000), (-0.3, 7000))):
        viewpoint = Viewpoint(np.array([[0.5, 0, west_m], [0, 0.5, 0]]), (lean, 0), (100, 12_000))
        pixels, camera = np.ones(viewpoint.shape, np.uint8), camera_of(viewpoint, (-10, 10))
        views.append(View(Source(rasters.write(tmp_path / f"{index}.tif", pixels, camera))))
    surveys = {}
    for key, pair in candidate_pairs(views, None, None).items():
        grounds = pair.cameras[0].localise(np.array([[x, 50] for x in range(500, 12_000, 1000)]), 250)
        sites = [Site(ground, *np.zeros((3, 2))) for ground in grounds]
        surveys[key] = Survey(pair, (200, 300), (200, 300), sites, True)
    compared = []
    monkeypatch.setattr(block, "process_tile", lambda *_: SimpleNamespace(surface=True))
    monkeypatch.setattr(block, "_offsets_m", lambda surfaces: compared.append(set(surfaces)) or {})
    block._level(dict(sorted(surveys.items())), np.zeros((5, 3, 2)), Progress(None, 1))
    assert [len(pairs) for pairs in compared] == [3] * 9
