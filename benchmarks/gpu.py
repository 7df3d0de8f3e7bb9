"""Runs the CUDA tests, then times the networks on a 1,024 px pair with a range of 192 px.

For a bare GPU machine: it needs no network, data or GDAL, and nothing installed from this checkout. It does
need torch, NumPy, numba, OpenCV, safetensors, platformdirs, filelock, pytest and transformers.
"""

from __future__ import annotations

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "core"))

import numpy as np  # noqa: E402
import torch  # noqa: E402

from ifma.matching.inputs import InputMaker  # noqa: E402
from ifma.matching.network_matcher import NetworkMatcher  # noqa: E402
from ifma.models.config import PAPER  # noqa: E402
from ifma.models.devices import choose_device, describe_devices, mixed_precision  # noqa: E402
from ifma.models.files import DEFAULT_MODEL, load_model  # noqa: E402
from ifma.models.foundation import Foundation  # noqa: E402
from ifma.models.network import StereoNetwork  # noqa: E402

COUNT = 192


def paper_network() -> StereoNetwork:
    """With random weights, Depth Anything V2 Small's too: they take as long as trained ones."""
    import transformers

    with tempfile.TemporaryDirectory() as folder:
        transformers.DepthAnythingForDepthEstimation(transformers.DepthAnythingConfig()).save_pretrained(
            folder
        )
        return StereoNetwork(PAPER, Foundation(folder))


def median_ms(work: Callable[[], object], device: torch.device, repeats: int) -> float:
    times = []
    for _ in range(repeats + 1):
        started = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(1000 * (time.perf_counter() - started))
    return statistics.median(times[1:])


def time_network(name: str, network: StereoNetwork, device: torch.device, size: int, repeats: int) -> None:
    strip = np.random.default_rng(0).standard_normal((size, size + COUNT), np.float32)
    left, matcher, make_inputs = (
        strip[:, 90 : 90 + size].copy(),
        NetworkMatcher(network, name, device),
        InputMaker(network.config, device),
    )
    channels = make_inputs.channels(left, strip)

    @torch.inference_mode()
    def on_device() -> None:
        inputs = make_inputs([channels])
        with mixed_precision(device):
            network(inputs)

    def in_threads() -> None:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda _: matcher(left, strip), range(8)))

    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    alone = median_ms(on_device, device, repeats)
    peak_gb = f"{torch.cuda.max_memory_allocated(device) / 1e9:.2f}" if device.type == "cuda" else ""
    whole, batched = (
        median_ms(lambda: matcher(left, strip), device, repeats),
        median_ms(in_threads, device, 1) / 8,
    )
    print(f"| {name} | {alone:.0f} | {whole:.0f} | {batched:.0f} | {peak_gb} |", *matcher.notices, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--device", default="cuda", help="'cpu', with a small --size, tries this script")
    parser.add_argument("--size", type=int, default=1024)
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    device = choose_device(arguments.device)
    print(*describe_devices(), sep="\n", flush=True)
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "-ra", "--confcutdir=tests/cuda", "tests/cuda"], cwd=ROOT
    )
    print(
        "| Model | SGM and network, ms | Arrays to arrays, ms | Each of 8 at once, ms | Peak GB "
        "|\n|---|---|---|---|---|"
    )
    time_network("default", load_model(DEFAULT_MODEL)[0], device, arguments.size, arguments.repeats)
    time_network("paper", paper_network(), device, arguments.size, arguments.repeats)
    sys.exit(tests.returncode)


if __name__ == "__main__":
    main()
