"""What needs a GPU. Without one, the SGM kernels still run, in Triton's interpreter.

Only torch, NumPy, numba, OpenCV and safetensors are needed here, so that a bare GPU machine will do.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch

HAS_GPU = torch.cuda.is_available()
os.environ["TRITON_INTERPRET"] = str(int(not HAS_GPU))

from ifma.matching.inputs import InputMaker, evidence_on_processor  # noqa: E402
from ifma.matching.matcher import TileTooLargeError, load_matcher  # noqa: E402
from ifma.matching.network_matcher import NetworkMatcher  # noqa: E402
from ifma.models.config import ARCHITECTURES  # noqa: E402
from ifma.models.files import DEFAULT_MODEL, load_model  # noqa: E402
from ifma.models.network import StereoNetwork  # noqa: E402
from ifma.progress import Progress  # noqa: E402
from ifma.training.loop import Trainer  # noqa: E402
from ifma.training.recipes import COMPACT  # noqa: E402
from ifma.training.rendered_crops import RenderedCrops  # noqa: E402
from ifma.training.renderer.textures import Textures  # noqa: E402
from ifma.training.run_folder import RunFolder  # noqa: E402
from ifma.training.team import Team  # noqa: E402

needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="no CUDA device")
RECIPE = replace(COMPACT, steps=30, validation_pixels=120_000, warm_up_steps=3)


@pytest.fixture(scope="module")
def tiles():
    crops = RenderedCrops(Textures(), RECIPE).held_out()
    return [(crop.left, crop.strip(int(np.median(crop.disparity)) - 40, 96)) for crop in crops]


@pytest.mark.parametrize("shape", [(2, 72, 100, 272), (1, 300, 40, 64)] if HAS_GPU else [(2, 8, 12, 12)])
def test_the_sgm_kernels_of_both_devices_are_equal(shape):
    pytest.importorskip("triton")
    from ifma.matching.cuda_evidence import evidence_on_device

    batch, height, width, count = shape
    generator = torch.Generator().manual_seed(0)
    strips = torch.randn(batch, height, width + count, generator=generator)
    lefts = strips[..., 5 : 5 + width] + 0.8 * torch.randn(batch, height, width, generator=generator)
    lefts[0, :2, :3] = strips[-1, :, -4:] = torch.nan
    device = "cuda" if HAS_GPU else "cpu"
    evidence, hints = (part.cpu() for part in evidence_on_device(lefts.to(device), strips.to(device)))
    expected_evidence, expected_hints = evidence_on_processor(lefts, strips)
    assert 0.1 < expected_hints[:, 1].mean() < 1
    torch.testing.assert_close(hints, expected_hints, atol=1e-4, rtol=0)
    torch.testing.assert_close(evidence, expected_evidence, atol=3e-3, rtol=0)


@needs_gpu
def test_sgm_runs_on_the_gpu():
    pytest.importorskip("triton")
    assert InputMaker(ARCHITECTURES["compact"], torch.device("cuda")).notice == ""


@needs_gpu
def test_the_default_model_agrees_with_the_processor_in_batches(tiles):
    on_processor, on_gpu = load_matcher("default", "cpu"), load_matcher("default", "cuda")
    with ThreadPoolExecutor(len(tiles)) as pool:
        matches = list(pool.map(lambda tile: on_gpu(*tile), tiles))
    differences = [
        match.disparity - on_processor(*tile).disparity for match, tile in zip(matches, tiles, strict=True)
    ]
    assert np.abs(differences).mean() < 0.05


@needs_gpu
def test_the_papers_network_agrees_with_the_processor(tiles):
    torch.manual_seed(0)
    network = StereoNetwork(
        replace(ARCHITECTURES["paper"], foundation_width=0, joint_iterations=0, iterations=4)
    )
    for weight in network.parameters():
        weight.data += 1e-3 * torch.randn_like(weight)
    found = [
        NetworkMatcher(network, "paper", torch.device(name))(*tiles[0]).disparity for name in ("cpu", "cuda")
    ]
    assert np.abs(found[0] - found[1]).mean() < 0.05


@needs_gpu
def test_running_out_of_memory_asks_for_smaller_tiles(tiles):
    matcher, strip = load_matcher("default", "cuda"), np.tile(tiles[0][1], (10, 8))
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(2**29 / torch.cuda.mem_get_info()[1])
    try:
        with pytest.raises(TileTooLargeError):
            matcher(strip[:, :2048].copy(), strip)
        assert not matcher.fits(1600 * 2048, 384) and "out of memory" in matcher.notices[-1]
        assert np.isfinite(matcher(*tiles[0]).disparity).all()
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


@needs_gpu
def test_training_runs_on_the_gpu(tmp_path):
    network, team = load_model(DEFAULT_MODEL)[0], Team(torch.device("cuda", 0))
    recipe = replace(RECIPE, rate=2e-4)
    trainer = Trainer(
        network, recipe, RenderedCrops(Textures(), recipe), RunFolder(tmp_path), team, {}, {}, lambda: 0
    )
    trainer.run(Progress(None).report, loaders=4)
    first, last = trainer.notes["first"], trainer.notes["last"]
    assert last["step"] == 30 and first["epe"] != last["epe"] < 1.3 * first["epe"]
