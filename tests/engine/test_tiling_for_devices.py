"""Batches and shrinking tiles, which a GPU needs and the processor can stand in for."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import ifma
from ifma.matching.batching import Batcher
from ifma.matching.matcher import TileTooLargeError, load_matcher
from ifma.models.network import StereoNetwork


def test_waiting_tiles_of_one_kind_run_together_and_get_their_own_answers():
    batches, all_waiting = [], threading.Event()

    def run(tiles):
        all_waiting.wait()
        batches.append(tiles)
        if 11 in tiles:
            raise ValueError("odd one")
        return [-tile for tile in tiles]

    batcher = Batcher(run)
    with ThreadPoolExecutor(12) as pool:
        futures = [pool.submit(batcher, tile, tile % 2 if tile < 11 else "other", 3) for tile in range(12)]
        while len(batcher._waiting) < 9:
            time.sleep(0.01)
        all_waiting.set()
    assert [future.result() for future in futures[:11]] == [-tile for tile in range(11)]
    assert isinstance(futures[11].exception(), ValueError)
    assert max(map(len, batches)) == 3 and all(len({tile % 2 for tile in batch}) == 1 for batch in batches)


def test_a_batch_equals_its_tiles_alone():
    matcher = load_matcher("default", "cpu")
    strips = np.random.default_rng(0).standard_normal((2, 32, 96), np.float32)
    batch = [
        matcher._inputs.channels(strip[:, shift : shift + 64], strip)
        for strip, shift in zip(strips, (5, 20), strict=True)
    ]
    for together, tile in zip(matcher._match_batch(batch), batch, strict=True):
        np.testing.assert_allclose(together.disparity, matcher._match_batch([tile])[0].disparity, atol=0.05)


@pytest.mark.parametrize("most_pixels", [70_000, 0])
def test_running_out_of_memory_shrinks_the_tiles_and_says_so(
    rectified, rasters, tmp_path, monkeypatch, most_pixels
):
    forward = StereoNetwork.forward

    def short_of_memory(network, inputs, *others):
        if inputs.left[0, 0].numel() > most_pixels:
            raise torch.OutOfMemoryError
        return forward(network, inputs, *others)

    monkeypatch.setattr(StereoNetwork, "forward", short_of_memory)
    pair, output = (rectified["left"], rectified["right"]), tmp_path / "d.tif"
    if not most_pixels:
        with pytest.raises(ifma.IfmaError, match="too little free memory"):
            ifma.match(*pair, output=output)
        return
    (warning,) = ifma.match(*pair, output=output)["warnings"]
    assert "ran out of memory" in warning
    assert np.nanmedian(abs(rasters.read(output) - rasters.read(rectified["truth"]))) < 0.15


def test_tiles_that_were_already_waiting_do_not_shrink_the_next_ones_further(monkeypatch):
    def short_of_memory(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(StereoNetwork, "forward", short_of_memory)
    matcher, strip = load_matcher("default", "cpu"), np.zeros((256, 288), np.float32)
    for _ in range(8):
        with pytest.raises(TileTooLargeError):
            matcher(strip[:, :256], strip)
    assert matcher.fits(128 * 256, 32) and not matcher.fits(256 * 256, 32)
