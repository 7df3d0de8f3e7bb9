from dataclasses import replace

import numpy as np
import pytest
import torch

from ifma.matching.inputs import InputMaker
from ifma.models.config import ARCHITECTURES, NetworkConfig
from ifma.models.foundation import Foundation
from ifma.models.network import ALIGNED, INITIAL, MONO, PLAIN, STEREO, Prediction, Step, StereoNetwork
from ifma.training.batches import batch_of
from ifma.training.losses import compact_loss, confidence_loss, sequence_loss
from ifma.training.optimiser import Optimiser, orthogonalise
from ifma.training.recipes import COMPACT, PAPER, choose_recipe
from ifma.training.rendered_crops import RenderedCrops
from ifma.training.renderer.dates import Sky
from ifma.training.renderer.landscape import Style, make_scene
from ifma.training.renderer.lighting import illuminate
from ifma.training.renderer.raycast import Viewpoint, render_view
from ifma.training.renderer.scene import FIRST_BUILT, Finish, Plot
from ifma.training.renderer.textures import Textures
from ifma.training.watchdog import Watchdog

CPU = torch.device("cpu")


def test_a_tower_leans_and_casts_its_shadow_as_geometry_says():
    scene = make_scene(np.random.default_rng(0), (120, 200), 1, Textures(), Style(None, 1e-6, 0, 0))
    scene.albedo[:] = 0.3
    scene.build(Plot(100, 60, 10.2, 10.2, 0), Finish(0.3), FIRST_BUILT, 40)
    lighting = illuminate(scene, Sky(azimuth=0, elevation=np.pi / 4, ambient=0.2))
    view = render_view(scene, lighting, Viewpoint(np.eye(3)[:2], (0.5, 0), (120, 200)))
    roof = np.flatnonzero(view.height_m[60] > 39.8)
    assert (roof[0], roof[-1]) == pytest.approx((110, 130), abs=1)
    assert view.height_m[60, 100] == pytest.approx(21, abs=0.5)
    assert np.flatnonzero(view.radiance[60] < 0.1)[0] == pytest.approx(50, abs=1.5)


def test_labels_are_where_the_images_match():
    recipe = replace(COMPACT, batch_size=2, crop_height=64, crop_width=128)
    source, make_inputs, errors = RenderedCrops(Textures(), recipe), InputMaker(NetworkConfig(), CPU), []
    for step in range(0, 24, 3):
        rng = np.random.default_rng(step)
        batch = batch_of(rng, source.crops(rng, step), 128, make_inputs)
        hints = batch.inputs.hints
        errors.append((hints[:, :1] - batch.disparity)[(batch.visible > 0) & (hints[:, 1:] > 0)])
    errors = torch.cat(errors)
    assert abs(errors.median()) < 0.08
    assert errors.abs().median() < 0.65


def test_orthogonalising_brings_singular_values_near_one():
    values = torch.linalg.svdvals(orthogonalise(torch.randn(90, 20, generator=torch.manual_seed(0))))
    assert values.min() > 0.6 and values.max() < 1.25


@pytest.mark.parametrize(
    "name", ["compact", "compact with the additions", *(f"paper-{n}" for n in range(1, 6))]
)
def test_every_model_learns_and_only_its_trainable_weights_get_gradients(name, tiny_foundation):
    torch.manual_seed(0)
    config = ARCHITECTURES.get(name) or NetworkConfig(
        foundation_width=1, joint_iterations=1, attention_pairs=1
    )
    if config.pyramid_update:  # Narrower and shorter, for time.
        config = replace(
            config, state_width=32, training_iterations=2, joint_iterations=min(config.joint_iterations, 2)
        )
    foundation = Foundation(str(tiny_foundation)) if config.foundation_width else None
    network = StereoNetwork(
        replace(config, foundation_width=foundation.width if foundation else 0), foundation
    )
    recipe = replace(PAPER if config.pyramid_update else COMPACT, batch_size=2, crop_height=48, crop_width=64)
    rng = np.random.default_rng(0)
    inputs, truth, visible, *_ = batch_of(
        rng, RenderedCrops(Textures(), recipe).crops(rng, 0), 32, InputMaker(config, CPU)
    )
    inputs, optimiser, errors, reached = (
        network.with_frozen(inputs),
        Optimiser(network, recipe, {}),
        [],
        set(),
    )
    for _ in range(14 if recipe.is_papers else 40):
        prediction = network(inputs, recipe.is_papers)
        loss = (sequence_loss if recipe.is_papers else compact_loss)(prediction, truth)
        (loss + confidence_loss(prediction, truth, visible)).backward()
        reached |= {
            key for key, weight in network.named_parameters() if weight.grad is not None and weight.grad.any()
        }
        assert optimiser.step(5e-4 if recipe.is_papers else 3e-3)
        errors.append((prediction.disparity - truth).abs().nanmean().item())
    assert errors[-1] < 0.7 * errors[0]
    frozen = ("foundation.", *(() if config.train_backbone else ["features.backbone."]))
    assert reached == {key for key, _ in network.named_parameters() if not key.startswith(frozen)}


def test_the_sequence_loss_is_the_papers_formula():
    truth = torch.tensor([[[[1.0, torch.nan]]]])
    branches = [INITIAL, PLAIN, PLAIN, ALIGNED, MONO, STEREO]
    steps = [
        Step(branch, None, torch.full_like(truth, value))
        for branch, value in zip(branches, (4, 3, 1.5, 99, -1, 77), strict=True)
    ]
    gamma = 0.9**5
    expected = 2.5 + gamma**3 * 1.5 + gamma**2 * 0.125 + gamma * 1.5 + 0.02
    prediction = Prediction(None, steps, torch.full_like(truth, 1.2), None, None)
    assert sequence_loss(prediction, truth).item() == pytest.approx(expected)
    assert sequence_loss(prediction, truth * torch.nan).item() == 0


def test_the_papers_schedule_is_one_cycle():
    recipe = choose_recipe("us3d", is_compact=False, is_new=True)
    rates = [recipe.rate_at(step, step / 50_000) for step in (0, 249, 499, 25_250, 49_999)]
    assert rates == pytest.approx([4e-7, 1e-4, 2e-4, 1e-4, 0], abs=1e-8)
    assert (recipe.range_px, recipe.batch_size, recipe.crop_height, recipe.crop_width) == (
        (-96, 96),
        4,
        320,
        736,
    )


def test_the_watchdog_forgives_hard_batches_but_not_a_lasting_rise():
    watchdog, rng = Watchdog(), np.random.default_rng(0)
    for step in range(2000):
        watchdog.watch(40 if step % 97 == 50 else rng.lognormal(0, 0.8), step != 700)
        assert not watchdog.has_diverged
    for _ in range(60):
        watchdog.watch(25, True)
    assert watchdog.has_diverged
