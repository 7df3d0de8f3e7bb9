"""Each part of the paper's network against a known answer or the plain formula."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

import ifma
from ifma.matching.inputs import InputMaker
from ifma.models import attention
from ifma.models.alignment import align_depth
from ifma.models.attention import HEADS, RelativeAttention, RowAttention, encode_offsets
from ifma.models.building import new_network
from ifma.models.config import ARCHITECTURES, PAPER
from ifma.models.files import load_model, save_model
from ifma.models.foundation import Foundation
from ifma.models.frequency import FrequencyRefinement
from ifma.models.layers import InstanceNorm, warp_strip
from ifma.models.lookup import PyramidLookup, lookup_width
from ifma.models.network import StereoNetwork
from ifma.models.update import ConvGru
from ifma.models.upsampling import ConvexUpsampling
from ifma.models.volume import correlate, mean_disparity
from ifma.options import COMMANDS
from ifma.training.losses import compact_loss, sequence_loss

SMALL = replace(PAPER, state_width=16, iterations=2, joint_iterations=2, foundation_width=8)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def noise_inputs(config, height=48, width=80, count=32):
    strip = np.random.default_rng(0).standard_normal((height, width + count, 3), np.float32)
    make_inputs = InputMaker(config, torch.device("cpu"))
    return make_inputs([make_inputs.channels(strip[:, 9 : 9 + width], strip)])


def test_the_volume_peaks_at_a_planted_negative_shift():
    least, planes, shift = -6, 10, -4
    right = torch.randn(1, 96, 5, 60)
    # Left column x, which is column 20 + x of the scene, shows right column x - shift.
    left, strip = right[..., 20 - shift : 40 - shift], right[..., 20 - least - planes : 40 - least]
    volume = correlate(left, strip, 8, cosine=False)
    assert volume.shape == (1, 8, 5, 20, planes)
    torch.testing.assert_close(volume[0, 3, ..., shift - least], left[0, 36:48].square().mean(0))
    found = least + mean_disparity((30 * volume.mean(1)).softmax(-1))
    torch.testing.assert_close(found, torch.full_like(found, shift), atol=1e-3, rtol=0)


@pytest.mark.parametrize("most_scores", [2**25, 1])
@pytest.mark.parametrize(
    ("own", "other", "shift", "reach"), [(6, 6, 0, None), (5, 9, 2, (-4, -1)), (9, 5, -2, (1, 4))]
)
def test_attention_equals_the_naive_formula(monkeypatch, most_scores, own, other, shift, reach):
    monkeypatch.setattr(attention, "_MOST_SCORES", most_scores)
    layer, tokens, others = RelativeAttention(16), torch.randn(3, own, 16), torch.randn(3, other, 16)
    query = layer.query(layer.norm(tokens))
    key = layer.key(layer.norm(others))
    value = layer.value(layer.norm(others))
    expected = torch.zeros_like(tokens)
    for i in range(own):
        admitted = [j for j in range(other) if not reach or reach[0] <= i - j <= reach[1]]
        if admitted:
            encodings = encode_offsets(torch.tensor([i - j + float(shift) for j in admitted]), 16)
            q, k = query[:, i : i + 1], key[:, admitted]
            scores = (q * k + layer.query(encodings) * k + q * layer.key(encodings)).unflatten(
                -1, (HEADS, -1)
            )
            weights = (scores.sum(-1, keepdim=True) / 2).softmax(1)
            expected[:, i] = layer.out(
                (weights * value[:, admitted].unflatten(-1, (HEADS, -1))).sum(1).flatten(1)
            )
    torch.testing.assert_close(layer(tokens, others, shift, reach), expected, atol=1e-5, rtol=0)


def test_cross_attention_reads_the_search_range_of_its_own_row_only():
    layers = RowAttention(8, 1)
    layers.within[0].out.weight.data.zero_()
    left, strip = torch.randn(1, 8, 3, 10), torch.randn(1, 8, 3, 14, requires_grad=True)
    layers(left, strip)[0][0, :, 1, 5].square().sum().backward()
    assert strip.grad[0].any(0).nonzero().tolist() == [[1, column] for column in (6, 7, 8, 9)]


def test_the_lookup_interpolates_both_volumes_at_two_levels():
    geometry = torch.randn(1, 8, 2, 6, 8)
    all_pairs = torch.randn(1, 2, 6, 14)
    disparity = 40 * torch.rand(1, 1, 2, 6) - 4
    found = PyramidLookup(geometry, all_pairs)(disparity)
    assert found.shape[1] == lookup_width(PAPER) == 162

    def around(values, place, level):
        values = values.numpy().reshape(-1, 2**level).mean(1)
        return np.interp(
            place / 2**level + np.arange(-4, 5), np.arange(-1, len(values) + 1), np.pad(values, 1)
        )

    for y, x in np.ndindex(2, 6):
        plane, expected = disparity[0, 0, y, x].item() / 4, []
        for level in (0, 1):
            expected += [
                np.transpose([around(channel, plane, level) for channel in geometry[0, :, y, x]]).ravel()
            ]
            expected += [around(all_pairs[0, y, x], x + 8 - plane, level)]
        np.testing.assert_allclose(found[0, :, y, x], np.concatenate(expected), atol=1e-5)


def test_alignment_recovers_scale_and_offset_without_the_lowest_fifth_or_padding():
    depth = torch.rand(3, 1, 20, 30) * torch.tensor([1e-3, 50, 0]).view(3, 1, 1, 1) + 1e-3
    valid = torch.ones(3, 1, 20, 30, dtype=bool)
    exact = depth * torch.tensor([4e3, -0.7, 1]).view(3, 1, 1, 1) - 12
    valid[..., 25:] = False
    is_low = depth < depth[..., :25].flatten(1).quantile(0.19, 1).view(3, 1, 1, 1)
    disparity = exact + 100 * (is_low | ~valid)
    aligned = align_depth(depth, disparity, valid)
    torch.testing.assert_close(aligned[:2], exact[:2], atol=1e-3, rtol=0)
    assert torch.equal(aligned[2], disparity[2])


def test_the_gru_follows_its_equations():
    gru, (state, given), biases = ConvGru(4, 4, 3), torch.randn(2, 1, 4, 5, 6), torch.randn(1, 12, 5, 6)
    z, r = (gru.gates(torch.cat([state, given], 1)) + biases[:, :8]).sigmoid().chunk(2, 1)
    expected = (1 - z) * state + z * (gru.candidate(torch.cat([r * state, given], 1)) + biases[:, 8:]).tanh()
    torch.testing.assert_close(gru(state, [given], biases), expected)
    torch.testing.assert_close(InstanceNorm()(state), functional.instance_norm(state))


def test_warping_by_the_true_disparity_leaves_no_flaw():
    strip = torch.arange(40.0).expand(1, 3, 2, 40) * torch.tensor([1, 2, 3]).view(1, 3, 1, 1)
    seen = warp_strip(strip, torch.full((1, 1, 2, 24), 5.5))
    torch.testing.assert_close(seen[0, 1, 0], 2 * (torch.arange(24) + 16 - 5.5))


def test_upsampling_is_convex_and_refinement_starts_as_the_identity():
    upsampling, coarse = ConvexUpsampling(SMALL), torch.randn(1, 1, 8, 12) * 20
    torch.nn.init.normal_(upsampling.weights[1].weight)
    fine = upsampling(coarse, torch.randn(1, 16, 8, 12), torch.randn(1, 32, 16, 24))
    highest = functional.interpolate(functional.max_pool2d(coarse, 3, 1, 1), scale_factor=4)
    assert fine.shape == (1, 1, 32, 48) and (fine <= highest + 1e-4).all() and fine.min() < 0
    refinement, pictures = FrequencyRefinement(SMALL), (torch.randn(1, 3, 32, 48), torch.randn(1, 3, 32, 64))
    assert torch.equal(refinement([fine, -fine], *pictures), fine)
    refinement.head.bias.data.fill_(-50)
    torch.testing.assert_close(refinement([fine, -fine], *pictures), fine - 50)


def test_the_steps_come_in_the_papers_order_and_in_bfloat16_too(tiny_foundation):
    network = StereoNetwork(
        replace(SMALL, iterations=25, joint_iterations=7), Foundation(str(tiny_foundation))
    )
    for plain, is_training in ((15, True), (25, False)):
        with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=is_training):
            prediction = network.train(is_training)(noise_inputs(SMALL), True)
        order = ["initial", *["plain"] * plain, "aligned mono", *["mono", "stereo"] * 7]
        assert [step.branch for step in prediction.steps] == order
        assert {(step.fine.shape, step.fine.dtype) for step in prediction.steps} == {
            ((1, 1, 48, 80), torch.float32)
        }
    offered = next(option for option in COMMANDS["train"].options if option.name == "architecture")
    assert offered.suggestions == tuple(ARCHITECTURES)


def test_depth_anything_with_a_real_backbone_gives_what_transformers_does(make_foundation):
    import transformers

    taps = {"out_indices": [3, 6, 9, 12], "reshape_hidden_states": False}
    folder = make_foundation(0, transformers.Dinov2Backbone.from_pretrained("facebook/dinov2-small", **taps))
    network, colour = new_network(PAPER, str(folder)), torch.randn(1, 3, 64, 96)
    maps, depth = network.foundation(colour, True)
    assert [tuple(own.shape[1:]) for own in maps] == [(64, 16, 24), (64, 8, 12), (64, 4, 6), (64, 2, 3)]
    pixels = functional.interpolate(colour, (56, 84), mode="bilinear", antialias=True)
    theirs = transformers.AutoModelForDepthEstimation.from_pretrained(folder)(pixels).predicted_depth
    torch.testing.assert_close(depth[0], functional.adaptive_avg_pool2d(theirs, (16, 24)), atol=0, rtol=1e-3)
    with torch.no_grad():
        assert network.eval()(noise_inputs(PAPER, 32, 48)).disparity.isfinite().all()


def test_a_model_file_takes_only_its_own_foundation_model(make_foundation, tiny_foundation, tmp_path):
    home, path = shutil.copytree(tiny_foundation, tmp_path / "home"), tmp_path / "model.safetensors"
    network = StereoNetwork(SMALL, Foundation(str(home)))
    save_model(path, network, {})
    moved = home.rename(tmp_path / "moved")
    with pytest.raises(ifma.InputError, match=r"needs the foundation model .*home"):
        load_model(path)
    with pytest.raises(ifma.InputError, match="trained with other weights"):
        load_model(path, str(make_foundation(1)))
    with pytest.raises(ifma.InputError, match="relative depth"):
        load_model(path, str(make_foundation(0, depth_estimation_type="metric")))
    inputs = noise_inputs(SMALL)
    assert torch.equal(load_model(path, str(moved))[0](inputs).disparity, network(inputs).disparity)
    (moved / "model.safetensors").unlink()
    torch.save(network.foundation.model.state_dict(), moved / "pytorch_model.bin")
    with pytest.raises(ifma.InputError, match="cannot be loaded"):
        load_model(path, str(moved))


class CudaAutocast(TorchFunctionMode):
    """CUDA's autocast takes these to float32, and the processor's does not."""

    WIDENED = (
        "exp",
        "log1p",
        "rsqrt",
        "square",
        "sum",
        "softmax",
        "log_softmax",
        "layer_norm",
        "interpolate",
    )

    def __torch_function__(self, function, types, args=(), kwargs=None):
        if getattr(function, "__name__", "") in self.WIDENED and args[0].dtype == torch.bfloat16:
            args = (args[0].float(), *args[1:])
        return function(*args, **kwargs or {})


@pytest.mark.parametrize("config", [ARCHITECTURES["compact"], replace(SMALL, training_iterations=2)])
def test_networks_learn_in_the_mixed_precision_of_cuda(config, tiny_foundation):
    network = StereoNetwork(config, Foundation(str(tiny_foundation)) if config.foundation_width else None)
    inputs = noise_inputs(config, 32, 48)
    with torch.autocast("cpu", torch.bfloat16), CudaAutocast():
        prediction = network(inputs, True)
    assert {step.fine.dtype for step in prediction.steps} | {prediction.disparity.dtype} == {torch.float32}
    truth = torch.full_like(prediction.disparity, 23)
    (compact_loss if config.sgm_evidence else sequence_loss)(prediction, truth).backward()
    assert all(weight.grad.isfinite().all() for weight in network.aggregation.parameters())
