"""Measure matchers and peers: DSMs against LiDAR and rendered truth, and disparity against US3D's."""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from rasterio.transform import from_origin

import ifma
from landscapes import GROUND_M, KINDS, write_landscape
from peers import PEERS, REUNION_GROUND_M, ROOT, make_dsm_with
from surface_scores import (
    Truth,
    nearest_filled,
    print_agreement,
    print_calibration,
    print_scores,
    read,
    registered_errors,
)

JAX_PAIRS = (("002", "001"), ("004", "001"), ("007", "019"), ("018", "006"))
OTHER_JAX_PAIRS = (("009", "010"), ("019", "016"), ("002", "007"), ("010", "004"))
_WATER_CLASS = 9
# CARS needs to be told about where the ground is.
_JAX_GROUND_M, _QUARRY_GROUND_M = -20, 200


def make_dsm(model: str, images: Sequence[Path], output: Path, ground_m: float, cell_m: float = 0.5) -> Path:
    if model in PEERS:
        make_dsm_with(model, images, output, ground_m, cell_m)
    else:
        ifma.dsm(*images, output=output, model=model, overwrite=True)
    return output


def jax_lidar(data: Path) -> Truth:
    heights, classes = (read(data / "jax068" / f"JAX_068_{name}.tif") for name in ("DSM", "CLS"))
    east, south, size, cell = np.loadtxt(data / "jax068" / "JAX_068_DSM.txt")
    grid = from_origin(east, south + size * cell, cell, cell)
    return Truth(np.where(classes == _WATER_CLASS, np.nan, heights), grid, "EPSG:32617")


def jacksonville(
    data: Path, model: str, scratch: Path, pairs: tuple[tuple[str, ...], ...] = JAX_PAIRS
) -> None:
    lidar, scores, cells = jax_lidar(data), [], []
    for pair in pairs:
        images, started = [data / "jax068" / f"JAX_068_{view}_RGB.tif" for view in pair], time.perf_counter()
        dsm = make_dsm(model, images, scratch / f"jax_{'_'.join(pair)}.tif", _JAX_GROUND_M)
        scores.append(
            print_scores(f"JAX_068 {' '.join(pair)}, {time.perf_counter() - started:.0f} s", dsm, lidar)
        )
        if model not in PEERS:
            errors, _, expected = registered_errors(dsm, lidar, dsm.with_stem(f"{dsm.stem}_uncertainty"))
            cells.append(np.stack([errors, expected])[:, np.isfinite(errors + expected)])
    print("  JAX_068 mean: MAE {:.3f} m, bad {:.1f}%".format(*np.mean(scores, 0)))
    if cells:
        print_calibration(*np.hstack(cells), gross=3)  # type: ignore[misc]


def other_jacksonville(data: Path, model: str, scratch: Path) -> None:
    jacksonville(data, model, scratch, OTHER_JAX_PAIRS)


def all_views(data: Path, model: str, scratch: Path) -> None:
    views = tuple(path.stem.split("_")[2] for path in sorted((data / "jax068").glob("*_RGB.tif")))
    jacksonville(data, model, scratch, (views,))


def us3d(data: Path, model: str, scratch: Path) -> None:
    scores, pixels = [], []
    line = "  {}: EPE {:.3f} px, D1 {:.1f}%; without the median offset {:.3f} px, {:.1f}%"
    for truth_path in sorted((data / "us3d").glob("*_LEFT_DSP.tif")):
        stem = truth_path.name.removesuffix("_LEFT_DSP.tif")
        images = (truth_path.with_name(f"{stem}_{side}_RGB.tif") for side in ("LEFT", "RIGHT"))
        outputs = ifma.match(*images, output=scratch / f"{stem}.tif", model=model, overwrite=True)["outputs"]
        truth = read(truth_path)
        disparity, expected = (nearest_filled(read(outputs[name])) for name in ("output", "uncertainty"))
        errors = (disparity - truth)[truth != -999]
        both = np.abs(errors), np.abs(errors - np.median(errors))
        scores.append([score for own in both for score in (own.mean(), 100 * (own > 3).mean())])
        pixels.append(np.stack([both[1], expected[truth != -999]]))
        print(line.format(stem, *scores[-1]))
    print(line.format("US3D mean", *np.mean(scores, 0)))
    print_calibration(*np.hstack(pixels), gross=3)  # type: ignore[misc]


def reunion(data: Path, model: str, scratch: Path) -> None:
    folder = data / "pleiades-reunion"
    images = folder / "img_01.tif", folder / "img_02.tif"
    dsm = make_dsm(model, images, scratch / "reunion.tif", REUNION_GROUND_M)
    print_agreement("Réunion against s2p", dsm, Truth.of(folder / "s2p_dsm.tif"))


def quarry(data: Path, model: str, scratch: Path) -> None:
    views = [data / "pleiades-quarry" / f"img_0{number}.tif" for number in (1, 2, 3)]
    fore, aft = (
        make_dsm(model, views[first : first + 2], scratch / f"quarry_{first}.tif", _QUARRY_GROUND_M)
        for first in (0, 1)
    )
    print_agreement("Quarry, the fore pair against the aft", fore, Truth.of(aft))


def landscapes(data: Path, model: str, scratch: Path) -> None:
    for kind, (_, factor) in KINDS.items():
        name = kind.replace(" ", "_")
        views, truth = write_landscape(kind, ROOT / "runs" / "landscapes" / name)
        dsm = make_dsm(model, views, scratch / f"{name}.tif", GROUND_M, 0.5 * factor)
        print_scores(f"Rendered {kind}", dsm, Truth.of(truth))


SUITES = (jacksonville, other_jacksonville, all_views, us3d, reunion, quarry, landscapes)
# Peers take no rectified pair, and the others would cost them an hour.
_PEER_SUITES = (jacksonville, quarry, landscapes)


def main() -> None:
    suites = {suite.__name__: suite for suite in SUITES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="the folder that docs/benchmarks.md describes"
    )
    parser.add_argument("--models", nargs="+", default=["default", "sgm"], help="matchers, 'cars' or 's2p'")
    parser.add_argument("--suites", nargs="+", default=list(suites), choices=list(suites))
    parser.add_argument("--keep", type=Path, help="keep the last model's outputs in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for model in arguments.models:
            print(model, flush=True)
            for suite in map(suites.__getitem__, arguments.suites):
                if model not in PEERS or suite in _PEER_SUITES:
                    suite(arguments.data.resolve(), model, (arguments.keep or Path(scratch)).resolve())


if __name__ == "__main__":
    main()
