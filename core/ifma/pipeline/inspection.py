"""Matching one pixel's surroundings again, to show how the matcher decided."""

from __future__ import annotations

from base64 import b64encode
from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box, transform
from ifma.geometry.placement import Placement
from ifma.io.images import Image, Warped
from ifma.matching.matcher import SIZE_STEP, Matcher
from ifma.matching.radiometry import normalise
from ifma.matching.ties import ENOUGH_TIES
from ifma.pipeline.disparity import ROW_SEARCH_PX, TALLEST_PX
from ifma.pipeline.epipolar import EpipolarPair
from ifma.pipeline.survey import Survey
from ifma.pipeline.tiles import Tile, rectify_tile

_CONTEXT_PX, _TIES_PX, _PATCH_PX, _CORRELATED_PX = 96, 192, 40, 5
_MOST_CANDIDATES = 384
_SPARE_PX = 8


@dataclass(frozen=True)
class Spot:
    """A left pixel of a pair whose disparity grows with height, and which may be mirrored for that.

    The result's value is `origin + per_px * disparity`.
    """

    pair: EpipolarPair
    pixel: Box
    range_px: tuple[float, float]
    origin: float
    per_px: float

    def disparity_of(self, value: float) -> float:
        return (value - self.origin) / self.per_px


class Locator(Protocol):
    def __call__(self, cell: np.ndarray, value: float) -> Spot:
        """Where the images show the result's (column, row), whose value is about `value`."""


@dataclass(frozen=True)
class DisparityLocator:
    left: Image
    right: Image
    polarity: str
    row_offset_px: float

    def __call__(self, cell: np.ndarray, value: float) -> Spot:
        pair = EpipolarPair(Warped(self.left, np.eye(3)), Warped(self.right, np.eye(3)))
        pixel, range_px = Box.around(cell[None]), (value - TALLEST_PX, value + TALLEST_PX)
        ties = pair.ties(pixel.grown(_TIES_PX), range_px, ROW_SEARCH_PX, 48)
        pair = pair.aligned(
            float(np.median(ties.row_offset)) if len(ties) >= ENOUGH_TIES else self.row_offset_px
        )
        if self.polarity == "positive":
            return Spot(pair, pixel, range_px, 0, 1)
        return Spot(pair.mirrored(), pixel.mirrored(), (-range_px[1], -range_px[0]), 0, -1)


@dataclass(frozen=True)
class SurfaceLocator:
    """The DSM's heights plus `rise_m` are ellipsoidal."""

    scene: Survey
    placement: Placement
    rise_m: float

    def __call__(self, cell: np.ndarray, value: float) -> Spot:
        left, right = self.scene.pair.cameras
        seen = left.project(np.append(self.placement.degrees(cell[None])[0], value + self.rise_m))
        if not np.isfinite(seen).all() or not (Box.around(seen[None]) & self.scene.pair.images[0].box).area:
            raise InputError("The left image does not show this place. Click inside the pair's overlap.")
        pair, rectification, range_px = rectify_tile(
            self.scene, Tile(Box.around(seen[None]).grown(_TIES_PX).corners)
        )
        pixel = transform(rectification.left, seen).round()
        heights_m = value + np.array([0, 50])
        ground = left.localise(transform(np.linalg.inv(rectification.left), pixel), heights_m + self.rise_m)
        disparities = pixel[0] - transform(rectification.right, right.project(ground))[:, 0]
        per_px, origin = np.polyfit(disparities, heights_m, 1).tolist()
        return Spot(pair, Box.around(pixel[None]), range_px, origin, per_px)


def inspect(spot: Spot, matcher: Matcher, marks: dict[str, float]) -> dict:
    """Patches, scores and estimates, in the result's unit.

    `marks` are values to show; the first is the centre.
    """
    window = Box(*(spot.pixel.left, spot.pixel.top) * 2).grown(_CONTEXT_PX)
    marked = [spot.disparity_of(value) for value in marks.values()]
    limits = [*(spot.pair.sketch(window, spot.range_px).range_in(window) or ()), *marked]
    reach = _MOST_CANDIDATES // 2
    least = int(max(min(limits) - _SPARE_PX, marked[0] - reach))
    count = max(int(min(max(limits) + _SPARE_PX, marked[0] + reach)) - least, 2 * SIZE_STEP)
    count += -count % SIZE_STEP
    left, strip = normalise(spot.pair.left.read(window)), normalise(spot.pair.strip(window, least, count))
    if np.isnan(left[_CONTEXT_PX, _CONTEXT_PX]):
        raise InputError("The left image has no data here. Click inside the pair's overlap.")
    explanation = matcher.explain(
        *spot.pair.images_for(matcher, window, least, count), _CONTEXT_PX, _CONTEXT_PX
    )
    candidates = np.arange(count)
    columns = _CONTEXT_PX + count - candidates
    shown = np.clip(
        [_CONTEXT_PX + count + least - disparity for disparity in marked], columns.min(), columns.max()
    )
    first, last = round(shown.min()) - _PATCH_PX, round(shown.max()) + _PATCH_PX
    rows, mirror = slice(_CONTEXT_PX - _PATCH_PX, _CONTEXT_PX + _PATCH_PX + 1), spot.per_px < 0

    def value_of(candidate: np.ndarray | float) -> np.ndarray:
        return np.round(spot.origin + spot.per_px * np.add(candidate, least), 3)

    def patch_column(column: np.ndarray | float) -> np.ndarray:
        return np.subtract(last, column) if mirror else np.subtract(column, first)

    scores = {
        explanation.score_name: explanation.scores,
        "Patch correlation": _correlation(left, strip)[columns - _CORRELATED_PX],
    }
    return {
        "left": _patch(left[rows, rows], mirror) | {"column": _PATCH_PX, "row": _PATCH_PX},
        "right": _patch(strip[rows, first : last + 1], mirror)
        | {"row": _PATCH_PX}
        | {
            name: float(patch_column(_CONTEXT_PX + count + least - at))
            for name, at in zip(marks, marked, strict=True)
        },
        "candidates": value_of(candidates).tolist(),
        "candidate_columns": patch_column(columns).tolist(),
        "scores": {name: values.astype(float).round(4).tolist() for name, values in scores.items()},
        "steps": [{"name": name, "value": float(value_of(at))} for name, at in explanation.steps.items()],
        "rerun_uncertainty": round(explanation.uncertainty * abs(spot.per_px), 3),
    }


def _correlation(left: np.ndarray, strip: np.ndarray) -> np.ndarray:
    """ZNCC of the window's middle with each place along the strip."""
    rows = slice(_CONTEXT_PX - _CORRELATED_PX, _CONTEXT_PX + _CORRELATED_PX + 1)
    scores = cv2.matchTemplate(
        np.nan_to_num(strip[rows]), np.nan_to_num(left[rows, rows]), cv2.TM_CCOEFF_NORMED
    )
    return np.nan_to_num(scores[0]).clip(-1, 1)


def _patch(grey: np.ndarray, mirror: bool) -> dict:
    """Bytes row by row, stretched; nodata is black."""
    known = grey[np.isfinite(grey)]
    dark, bright = np.percentile(known, (1, 99)) if known.size else (0, 1)
    levels = np.nan_to_num(255 * (grey - dark) / max(bright - dark, 0.3)).clip(0, 255).astype(np.uint8)
    pixels = (levels[:, ::-1] if mirror else levels).tobytes()
    return {"width": grey.shape[1], "height": grey.shape[0], "grey": b64encode(pixels).decode()}
