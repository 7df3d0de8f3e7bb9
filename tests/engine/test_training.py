from dataclasses import replace

import numpy as np
import pytest
import torch

from ifma import InputError
from ifma.models.config import NetworkConfig
from ifma.models.files import load_model
from ifma.models.network import StereoNetwork
from ifma.training.batches import RenderedBatches
from ifma.training.loop import Recipe, train
from ifma.training.losses import supervised_loss
from ifma.training.optimiser import Optimiser, orthogonalise
from ifma.training.renderer.dates import Sky
from ifma.training.renderer.landscape import Style, make_scene
from ifma.training.renderer.lighting import illuminate
from ifma.training.renderer.raycast import Viewpoint, render_view
from ifma.training.renderer.scene import FIRST_BUILT, Finish, Plot
from ifma.training.renderer.textures import Textures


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
    batches, errors = RenderedBatches(Textures(), 0, 2, (64, 128)), []
    for batch in map(batches.__getitem__, range(0, 24, 3)):
        hints = batch.inputs[3]
        errors.append((hints[:, :1] - batch.disparity)[(batch.visible > 0) & (hints[:, 1:] > 0)])
    errors = np.concatenate(errors)
    assert abs(np.median(errors)) < 0.08
    assert np.median(np.abs(errors)) < 0.5


def test_orthogonalising_brings_singular_values_near_one():
    values = torch.linalg.svdvals(orthogonalise(torch.randn(90, 20, generator=torch.manual_seed(0))))
    assert values.min() > 0.6 and values.max() < 1.25


def test_the_network_can_learn_a_batch():
    torch.manual_seed(0)
    batch, network = RenderedBatches(Textures(), 0, 1, (48, 64))[0], StereoNetwork(NetworkConfig())
    optimiser, losses = Optimiser(network, {}), []
    for step in range(25):
        prediction = network(*map(torch.from_numpy, batch.inputs))
        loss = supervised_loss(
            prediction, torch.from_numpy(batch.disparity), torch.from_numpy(batch.visible)
        )[0]
        loss.backward()
        optimiser.step(3e-3, step)
        losses.append(loss.item())
    assert losses[-1] < 0.7 * losses[0]


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path):
    recipe = Recipe(4, batch_size=1, crop_height=32, crop_width=64, checkpoint_steps=2, validation_batches=1)

    def run(folder, report, recipe=recipe):
        train(
            lambda: StereoNetwork(NetworkConfig()),
            recipe,
            Textures(),
            tmp_path / folder,
            torch.device("cpu"),
            report,
        )
        return load_model(tmp_path / folder / "checkpoint.safetensors")[0].state_dict()

    def stop(_line):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run("stopped", stop)
    lines = []
    resumed, whole = run("stopped", lines.append), run("whole", print)
    assert [line["step"] for line in lines] == [4]
    assert all(torch.equal(resumed[name], whole[name]) for name in whole)
    with pytest.raises(InputError, match="another recipe"):
        run("stopped", print, replace(recipe, seed=1))
