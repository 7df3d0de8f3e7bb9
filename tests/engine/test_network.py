import json
from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from ifma import InputError
from ifma.matching.inputs import InputMaker
from ifma.matching.matcher import load_matcher
from ifma.matching.radiometry import normalise
from ifma.models.config import NetworkConfig
from ifma.models.devices import choose_device
from ifma.models.files import DEFAULT_MODEL, load_model, save_model
from ifma.models.network import StereoNetwork
from ifma.models.outlook import _proposals
from ifma.models.volume import correlate, peak_disparity


@pytest.fixture
def shifted(town, rasters):
    """A left image and a strip in which its every pixel is candidate 21."""
    strip = normalise(rasters.read(town["view_1"]).astype(np.float32)[:96, :208])
    return strip[:, 48 - 21 : -21].copy(), strip


def batch(left, strip):
    make_inputs = InputMaker(NetworkConfig(), torch.device("cpu"))
    return make_inputs([make_inputs.channels(left, strip)])


def test_correlation_reads_the_right_columns():
    left, strip = torch.randn(2, 8, 3, 5) * 30, torch.randn(2, 8, 3, 9) * 30
    volume = correlate(left, strip, 2, cosine=True)
    for x in range(5):
        for plane in range(4):
            expected = torch.cosine_similarity(left[:, 4:, :, x], strip[:, 4:, :, x + 4 - plane])
            assert torch.allclose(volume[:, 1, :, x, plane], expected, atol=1e-4)


@pytest.mark.parametrize("model", ["default", "ncc"])
def test_a_known_shift_is_found(shifted, model):
    match = load_matcher(model, "cpu")(*shifted)
    assert np.median(np.abs(match.disparity - 21)) < 0.15
    assert match.measured.mean() > 0.95
    assert DEFAULT_MODEL.stat().st_size < 10_000_000


def test_bfloat16_gives_the_same_answer(shifted):
    network = load_model(DEFAULT_MODEL)[0]
    with torch.inference_mode():
        exact = network(batch(*shifted)).disparity
        with torch.autocast("cpu", torch.bfloat16):
            fast = network(batch(*shifted)).disparity
    assert fast.dtype == torch.float32
    assert (fast - exact).abs().mean() < 0.05


def test_another_configuration_survives_saving(tmp_path, shifted):
    config = replace(
        NetworkConfig(), state_width=16, iterations=5, gate_kernel=3, hourglass_widths=(8, 8, 16)
    )
    network = StereoNetwork(config)
    save_model(tmp_path / "other.safetensors", network, {"note": 1})
    loaded, notes, _ = load_model(tmp_path / "other.safetensors")
    assert (loaded.config, notes) == (config, {"note": 1})
    before, after = network(batch(*shifted)), loaded(batch(*shifted))
    assert len(after.steps) == 6 and torch.equal(before.logits, after.logits)


def test_a_file_from_before_the_outlook_opens_as_it_was(tmp_path, shifted):
    lacking = {"deep_levels": 0, "outlook_widths": (), "second_view": False, "error_floor_px": 0}
    network = StereoNetwork(NetworkConfig(**lacking))
    config = {name: value for name, value in asdict(network.config).items() if name not in lacking}
    header = json.dumps({"format_version": 1, "config": config, "notes": {}})
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    save_file(tensors, tmp_path / "old.safetensors", {"ifma_stereo": header})
    loaded = load_model(tmp_path / "old.safetensors")[0]
    assert loaded.config == network.config
    assert torch.equal(loaded(batch(*shifted)).disparity, network(batch(*shifted)).disparity)


def test_the_outlook_proposes_the_second_peak_and_the_sure_surfaces_around():
    probability = torch.zeros(1, 24, 24, 48)
    probability[..., 10] = 1
    probability[0, :, 18:] = torch.eye(48)[35]
    probability[0, 12, 12] = 0.55 * torch.eye(48)[20] + 0.45 * torch.eye(48)[4]
    probability[0, 12, 13] = 0.5 * torch.eye(48)[2] + 0.5 * torch.eye(48)[40]  # Low, but unsure.
    offsets, _ = _proposals(peak_disparity(probability), probability)
    assert (20 + offsets[0, :, 12, 12]).tolist() == pytest.approx([4, 10, 10, 35])


def test_files_that_are_not_our_models_are_refused(tmp_path):
    torch.save({"weights": torch.zeros(2)}, tmp_path / "pickle.pt")
    save_file({"weights": torch.zeros(2)}, tmp_path / "foreign.safetensors")
    (tmp_path / "cut.safetensors").write_bytes(DEFAULT_MODEL.read_bytes()[:100_000])
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=path.name):
            load_model(path)
    save_file({}, tmp_path / "future.safetensors", {"ifma_stereo": json.dumps({"format_version": 99})})
    with pytest.raises(InputError, match="newer"):
        load_model(tmp_path / "future.safetensors")


def test_devices_are_never_swapped_in_silence():
    assert choose_device("auto").type == ("cuda" if torch.cuda.is_available() else "cpu")
    for name in ("cuda:64", "tpu"):
        with pytest.raises(InputError, match=name):
            choose_device(name)
    with pytest.raises(InputError, match="processor only"):
        load_matcher("sgm", "cuda")
