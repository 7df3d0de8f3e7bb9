"""Measure the matchers on real data: DSMs against LiDAR and s2p, and disparity against US3D's truth."""

from __future__ import annotations

import argparse
import tempfile
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import rasterio
from rasterio.transform import from_origin
from rasterio.warp import Resampling, reproject

import ifma

JAX_PAIRS = (("002", "001"), ("004", "001"), ("007", "019"), ("018", "006"))
# Pairs on which nothing was tuned.
OTHER_JAX_PAIRS = (("009", "010"), ("019", "016"), ("002", "007"), ("010", "004"))
_WATER_CLASS = 9
_LARGEST_SHIFT = 16


def read(path: Path) -> np.ndarray:
    with rasterio.open(path) as raster:
        return raster.read(1)


def on_grid(path: Path, shape: tuple[int, ...], **placement: object) -> np.ndarray:
    placed = np.full(shape, np.nan, np.float32)
    with rasterio.open(path) as raster:
        reproject(
            rasterio.band(raster, 1), placed, dst_nodata=np.nan, resampling=Resampling.nearest, **placement
        )
    return placed


def nearest_filled(heights: np.ndarray) -> np.ndarray:
    holes = np.isnan(heights)
    labels = cv2.distanceTransformWithLabels(
        holes.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    return heights[~holes][labels - 1]


def lidar_errors(dsm: Path, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Errors after the best whole-cell shift and the median offset (NaN on water), and the DSM's holes."""
    east, south, size, cell = np.loadtxt(folder / "JAX_068_DSM.txt")
    truth = np.where(
        read(folder / "JAX_068_CLS.tif") == _WATER_CLASS, np.nan, read(folder / "JAX_068_DSM.tif")
    )
    margin_m, side = _LARGEST_SHIFT * cell, int(size)
    grid = from_origin(east - margin_m, south + size * cell + margin_m, cell, cell)
    heights = on_grid(dsm, (side + 2 * _LARGEST_SHIFT,) * 2, dst_transform=grid, dst_crs="EPSG:32617")
    filled = nearest_filled(heights)

    def errors(window: tuple[slice, slice], step: int = 1) -> np.ndarray:
        difference = filled[window][::step, ::step] - truth[::step, ::step]
        return difference - np.nanmedian(difference)

    windows = [np.s_[y : y + side, x : x + side] for y, x in product(range(2 * _LARGEST_SHIFT + 1), repeat=2)]
    likely = sorted(windows, key=lambda window: np.nanmean(np.abs(errors(window, 7))))[:9]
    best = min(likely, key=lambda window: np.nanmean(np.abs(errors(window))))
    return errors(best), np.isnan(heights[best])


def jacksonville(
    data: Path, model: str, scratch: Path, pairs: tuple[tuple[str, ...], ...] = JAX_PAIRS
) -> None:
    scores = []
    for pair in pairs:
        output = scratch / f"jax_{'_'.join(pair)}.tif"
        images = (data / "jax068" / f"JAX_068_{view}_RGB.tif" for view in pair)
        ifma.dsm(*images, output=output, model=model, overwrite=True)
        errors, holes = lidar_errors(output, data / "jax068")
        land = np.isfinite(errors)
        scores.append([np.abs(errors[land]).mean(), 100 * ((np.abs(errors) > 1) | holes)[land].mean()])
        print(
            "  JAX_068 {}: MAE {:.3f} m, bad {:.1f}%, holes {:.1f}%".format(
                " ".join(pair), *scores[-1], 100 * holes[land].mean()
            )
        )
    print("  JAX_068 mean: MAE {:.3f} m, bad {:.1f}%".format(*np.mean(scores, 0)))


def other_jacksonville(data: Path, model: str, scratch: Path) -> None:
    jacksonville(data, model, scratch, OTHER_JAX_PAIRS)


def all_views(data: Path, model: str, scratch: Path) -> None:
    views = tuple(path.stem.split("_")[2] for path in sorted((data / "jax068").glob("*_RGB.tif")))
    jacksonville(data, model, scratch, (views,))


def us3d(data: Path, model: str, scratch: Path) -> None:
    scores = []
    for truth_path in sorted((data / "us3d").glob("*_LEFT_DSP.tif")):
        stem = truth_path.name.removesuffix("_LEFT_DSP.tif")
        output = scratch / f"{stem}.tif"
        images = (truth_path.with_name(f"{stem}_{side}_RGB.tif") for side in ("LEFT", "RIGHT"))
        result = ifma.match(*images, output=output, model=model, overwrite=True)
        truth = read(truth_path)
        errors = np.abs(nearest_filled(read(output)) - truth)[truth != -999]
        scores.append([errors.mean(), 100 * (errors > 3).mean()])
        print(
            "  {}: EPE {:.3f} px, D1 {:.1f}%".format(stem, *scores[-1]),
            result["polarity"],
            result["range_px"],
        )
    print("  US3D mean: EPE {:.3f} px, D1 {:.1f}%".format(*np.mean(scores, 0)))


def reunion(data: Path, model: str, scratch: Path) -> None:
    folder, output = data / "pleiades-reunion", scratch / "reunion.tif"
    ifma.dsm(folder / "img_01.tif", folder / "img_02.tif", output=output, model=model, overwrite=True)
    with rasterio.open(folder / "s2p_dsm.tif") as peer:
        theirs = peer.read(1)
        ours = on_grid(output, peer.shape, dst_transform=peer.transform, dst_crs=peer.crs)
    differences = (ours - theirs)[np.isfinite(ours + theirs)]
    median = np.median(differences)
    nmad = 1.4826 * np.median(np.abs(differences - median))
    print(
        f"  Réunion against s2p: median {median:.2f} m, NMAD {nmad:.2f} m, "
        f"over 3 m {100 * (np.abs(differences) > 3).mean():.2f}%, "
        f"covered {100 * differences.size / np.isfinite(theirs).sum():.1f}%"
    )


def main() -> None:
    suites = {suite.__name__: suite for suite in (jacksonville, other_jacksonville, all_views, us3d, reunion)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="folder of jax068/, us3d/ and pleiades-reunion/"
    )
    parser.add_argument("--models", nargs="+", default=["default", "sgm"])
    parser.add_argument("--suites", nargs="+", default=list(suites), choices=list(suites))
    parser.add_argument("--keep", type=Path, help="keep the last model's outputs in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for model in arguments.models:
            print(model)
            for name in arguments.suites:
                suites[name](arguments.data, model, arguments.keep or Path(scratch))


if __name__ == "__main__":
    main()
