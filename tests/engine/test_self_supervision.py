"""SeasonStereo's losses, against known answers and loops that follow the paper's text."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from ifma.adaptation.curriculum import PUBLISHED, combinations, recipe_for
from ifma.adaptation.patches import SEASONS
from ifma.models.network import INITIAL, PLAIN, Inputs, Prediction, Step
from ifma.training.batches import Batch, RealBatch
from ifma.training.losses import sequence_loss
from ifma.training.self_supervision import photometric_loss, self_supervised_loss, smoothness_loss, unoccluded

COUNT = 8


def rasters(*arrays):
    return [torch.as_tensor(np.asarray(array))[None, None] for array in arrays]


@pytest.fixture
def real():
    """Every pixel is a building, at candidate 3."""
    (strip,) = rasters(np.random.default_rng(0).random((24, 32 + COUNT), np.float32))
    return RealBatch(strip[..., COUNT - 3 : -3], strip, torch.ones(1, 1, 24, 32, dtype=bool))


def test_a_roof_hides_as_much_ground_as_it_is_high():
    (disparity,) = rasters(np.float32([[0] * 6 + [3] * 4 + [0] * 2]))
    assert unoccluded(disparity, 12).flatten().tolist() == [True] * 3 + [False] * 3 + [True] * 6
    assert not unoccluded(disparity + 2, 12)[0, 0, 0, :2].any()


@pytest.mark.parametrize("seed", range(5))
def test_the_z_buffer_equals_a_plain_loop(seed):
    disparity = np.random.default_rng(seed).uniform(-3, 12, (4, 30)).astype(np.float32)
    landing = np.rint(np.arange(30) + COUNT - disparity)
    expected = [
        [
            0 <= own < 30 + COUNT and value >= row[places == own].max() - 0.5
            for value, own in zip(row, places, strict=True)
        ]
        for row, places in zip(disparity, landing, strict=True)
    ]
    assert unoccluded(*rasters(disparity), 30 + COUNT)[0, 0].tolist() == expected


def test_the_photometric_term_follows_its_formula(real):
    everywhere, at = real.buildings, lambda candidate: torch.full((1, 1, 24, 32), float(candidate))
    assert photometric_loss(at(3), real, everywhere) == pytest.approx(0, abs=1e-5)
    left, warped = real.left[0, 0].double().numpy(), real.strip[0, 0, :, COUNT - 5 : -5].double().numpy()
    terms = []
    for row, column in np.ndindex(24, 32):
        a, b = (
            own[max(row - 5, 0) : row + 6, max(column - 5, 0) : column + 6].ravel() for own in (left, warped)
        )
        ssim = (2 * a.mean() * b.mean() + 1e-4) * (2 * np.cov(a, b, bias=True)[0, 1] + 9e-4)
        ssim /= (a.mean() ** 2 + b.mean() ** 2 + 1e-4) * (a.var() + b.var() + 9e-4)
        terms.append(0.85 * (1 - ssim) / 2 + 0.15 * abs(left - warped)[row, column])
    assert photometric_loss(at(5), real, everywhere) == pytest.approx(np.mean(terms), rel=1e-4)
    assert photometric_loss(at(5), real._replace(buildings=~everywhere), everywhere) == 0
    assert photometric_loss(at(5), real._replace(strip=real.strip * np.nan), everywhere) == 0


@pytest.mark.parametrize("start", [2.6, 3.4])
def test_the_photometric_term_pulls_towards_the_match(real, start):
    disparity = torch.full((1, 1, 24, 32), start, requires_grad=True)
    photometric_loss(disparity, real, real.buildings).backward()
    assert np.sign(disparity.grad.sum().item()) == np.sign(start - 3)


def test_smoothness_forgives_steps_at_edges_and_outside_the_valid_pixels():
    rows, columns = np.indices((5, 9), np.float32)
    slope, step, flat, valid = rasters(2 * columns - rows, 32 * (columns > 4), 0 * rows, rows >= 0)
    assert smoothness_loss(slope, flat, valid) == pytest.approx(3 / 64)
    assert smoothness_loss(step.float(), flat, valid) == pytest.approx(0.5 / 8)
    assert smoothness_loss(step.float(), step / 32, valid) == pytest.approx(0.5 / 8 / np.e)
    assert smoothness_loss(step.float(), flat, *rasters(columns != 4)) == 0


def test_each_estimate_counts_with_the_published_weights(real):
    estimate = torch.arange(32.0).expand(1, 1, 24, 32) / 8
    steps = [Step(branch, estimate, estimate) for branch in (INITIAL, PLAIN, PLAIN)]
    batch = Batch(Inputs(0 * real.left, real.strip), estimate, real.buildings, real)
    prediction = Prediction(None, steps, estimate, None, None)
    photometric, smoothness = photometric_loss(estimate, real, real.buildings), 1 / 8 / 64
    for loss, expected in {"b": 0, "c": 0.1 * photometric, "d": 0.1 * (photometric + smoothness)}.items():
        recipe = recipe_for("published", loss, is_compact=False)
        total = self_supervised_loss(prediction, batch, recipe, last_only=False)
        assert total == pytest.approx(float(expected) * (2 + 0.9**15), rel=1e-5)
    assert replace(recipe, photometric_weight=0, smoothness_weight=0) == PUBLISHED
    assert (recipe.label_weight, recipe.rate, recipe.steps, recipe.crop_width) == (0.05, 5e-5, 50_000, 512)


def test_rehearsed_crops_count_by_their_weight_and_have_no_photometric_or_smoothness_term(real):
    estimate = torch.cat([torch.full((1, 1, 24, 32), 3.0), torch.arange(32.0).expand(1, 1, 24, 32) / 4])
    steps = [Step(branch, estimate, estimate) for branch in (INITIAL, PLAIN)]
    prediction, weights = Prediction(None, steps, estimate, None, None), torch.tensor([1, 3]).view(2, 1, 1, 1)
    truth = estimate + torch.tensor([2.5, 0]).view(2, 1, 1, 1)
    assert sequence_loss(prediction, truth, weights) == pytest.approx(2 * (2.5 - 0.5) / 4)
    both = RealBatch(*(torch.cat([own, own]) for own in real[:3]), weights == 1, 0.25)
    batch = Batch(Inputs(both.left, both.strip), truth, both.buildings, both, weights)
    recipe = recipe_for("auto", "d", is_compact=True)
    assert self_supervised_loss(prediction, batch, recipe, True) == pytest.approx(0, abs=1e-4)
    assert (
        self_supervised_loss(prediction, batch._replace(real=both._replace(is_real=True)), recipe, True)
        > 0.01
    )


def test_subsets_have_the_published_numbers_of_combinations():
    looks = ["real", *SEASONS]
    for subset, expected in {"S1": (1, 0), "S2": (5, 0), "S3": (3, 2), "all": (5, 20)}.items():
        found = combinations(subset, [looks, looks], [0])
        assert len(set(found)) == len(found) == sum(expected)
        assert sum(left != right for left, right in found) == expected[1]
    assert set(combinations("auto", [["real"], ["real", "winter"]], [0])) == {
        ("real", "real"),
        ("real", "winter"),
    }
    assert combinations("auto", [["real"], ["real"]], [0]) == [("real", "real")]
