"""Scoring DSMs by the field's usual protocol, with none of the code that `ifma evaluate` has."""

from __future__ import annotations

from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import rasterio
from rasterio.transform import Affine
from rasterio.warp import Resampling, reproject

_LARGEST_SHIFT = 16


class Truth(NamedTuple):
    """NaN where nothing is scored."""

    heights: np.ndarray
    transform: Affine
    crs: object

    @classmethod
    def of(cls, path: Path) -> Truth:
        with rasterio.open(path) as raster:
            return cls(raster.read(1, masked=True).filled(np.nan), raster.transform, raster.crs)


def read(path: Path) -> np.ndarray:
    with rasterio.open(path) as raster:
        return raster.read(1)


def on_grid(path: Path, truth: Truth, margin: int = 0) -> np.ndarray:
    placed = np.full(np.add(truth.heights.shape, 2 * margin), np.nan, np.float32)
    grid = {"dst_transform": truth.transform * Affine.translation(-margin, -margin), "dst_crs": truth.crs}
    with rasterio.open(path) as raster:
        reproject(rasterio.band(raster, 1), placed, dst_nodata=np.nan, resampling=Resampling.nearest, **grid)
    return placed


def nearest_filled(heights: np.ndarray) -> np.ndarray:
    holes = np.isnan(heights)
    labels = cv2.distanceTransformWithLabels(
        holes.view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )[1]
    return heights[~holes][labels - 1]


def registered_errors(dsm: Path, truth: Truth, *layers: Path) -> list[np.ndarray]:
    """Errors after the best whole-cell shift and the median offset, the holes, and `layers` as shifted."""
    heights, (rows, columns) = on_grid(dsm, truth, _LARGEST_SHIFT), truth.heights.shape
    filled = nearest_filled(heights)

    def errors(window: tuple[slice, slice], step: int = 1) -> np.ndarray:
        difference = filled[window][::step, ::step] - truth.heights[::step, ::step]
        return difference - np.nanmedian(difference)

    shifts = product(range(2 * _LARGEST_SHIFT + 1), repeat=2)
    windows = [np.s_[y : y + rows, x : x + columns] for y, x in shifts]
    likely = sorted(windows, key=lambda window: np.nanmean(np.abs(errors(window, 7))))[:9]
    best = min(likely, key=lambda window: np.nanmean(np.abs(errors(window))))
    shifted = [on_grid(layer, truth, _LARGEST_SHIFT)[best] for layer in layers]
    return [errors(best), np.isnan(heights[best]), *shifted]


def print_scores(name: str, dsm: Path, truth: Truth) -> tuple[float, float]:
    """Gives the MAE, and the percentage of cells that are missing or over 1 m off."""
    errors, holes = registered_errors(dsm, truth)
    scored = np.isfinite(errors)
    scores = np.abs(errors[scored]).mean(), 100 * ((np.abs(errors) > 1) | holes)[scored].mean()
    print(f"  {name}: MAE {scores[0]:.3f} m, bad {scores[1]:.1f}%, holes {100 * holes[scored].mean():.1f}%")
    return scores


def print_agreement(name: str, dsm: Path, other: Truth) -> None:
    differences = on_grid(dsm, other) - other.heights
    differences = differences[np.isfinite(differences)]
    median = np.median(differences)
    spread = np.abs(differences - median)
    print(
        f"  {name}: median {median:.2f} m, NMAD {1.4826 * np.median(spread):.2f} m, "
        f"mean spread {spread.mean():.2f} m, over 3 m from the median {100 * (spread > 3).mean():.2f}%, "
        f"covered {100 * differences.size / np.isfinite(other.heights).sum():.1f}%"
    )


def print_calibration(errors: np.ndarray, expected: np.ndarray, gross: float) -> None:
    """How well the expected absolute errors rank and size the real ones."""
    order = np.argsort(expected)
    errors, expected = np.abs(errors[order]), expected[order]
    ratio = (errors[: int(0.8 * len(errors))] > gross).mean() / (errors > gross).mean()
    fifths = zip(np.array_split(errors, 5), np.array_split(expected, 5), strict=True)
    print(
        f"  Errors over {gross:g} in the surest 80%, against all: {ratio:.2f}. Real over expected error, "
        f"by fifths: {', '.join(f'{real.mean() / own.mean():.2f}' for real, own in fifths)}"
    )
