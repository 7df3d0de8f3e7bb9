"""Affine epipolar rectification, which holds for a tile of a pushbroom pair."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from ifma.geometry.box import transform, translation
from ifma.geometry.rpc import Rpc

Values = TypeVar("Values", float, np.ndarray)


@dataclass(frozen=True)
class Rectification:
    """Maps from each image's pixels to rectified ones. The left is a rotation, so it keeps its resolution.

    Disparity is near `(height - height_m) * pixels_per_metre`, and so grows with height.
    `row_error_px` is the most by which the cameras' own matches miss their row.
    """

    left: np.ndarray
    right: np.ndarray
    height_m: float
    pixels_per_metre: float
    row_error_px: float

    def disparity_at(self, height_m: float) -> float:
        return (height_m - self.height_m) * self.pixels_per_metre

    def height_at(self, disparity_px: Values) -> Values:
        return self.height_m + disparity_px / self.pixels_per_metre

    def moved(self, x: float, y: float) -> Rectification:
        return replace(self, left=translation(x, y) @ self.left, right=translation(x, y) @ self.right)

    def shrunk(self, factor: float) -> Rectification:
        """With pixels `factor` times as large."""
        scale = np.diag([1 / factor, 1 / factor, 1])
        return Rectification(
            scale @ self.left,
            scale @ self.right,
            self.height_m,
            self.pixels_per_metre / factor,
            self.row_error_px / factor,
        )

    def pointing_shift(self, row_offset_px: float) -> np.ndarray:
        """The shift of the right camera, across the epipolar lines, that removes a measured row offset."""
        across = self.right[1, :2]
        return row_offset_px * across / (across @ across)


def rectify_area(left: Rpc, right: Rpc, pixels: np.ndarray, heights_m: tuple[float, float]) -> Rectification:
    """Fit to `N x 2` left pixels that cover the area, seen between two heights."""
    middle_m = (heights_m[0] + heights_m[1]) / 2
    levels_m = middle_m + max(heights_m[1] - middle_m, 25) * np.array([-1, 0, 1])
    seen = right.project(left.localise(pixels, levels_m[:, None]))
    matches = np.concatenate([np.broadcast_to(pixels, seen.shape), seen], -1).reshape(-1, 4)
    # The affine epipolar constraint is the direction in which the matches do not vary.
    normal = np.linalg.svd(matches - matches.mean(0), full_matrices=False)[2][-1]
    normal /= np.hypot(*normal[:2])
    to_left = np.array([[normal[1], -normal[0], 0], [normal[0], normal[1], 0], [0, 0, 1]])
    level = np.column_stack([seen[1], np.ones(len(pixels))])
    columns = np.linalg.lstsq(level, transform(to_left, pixels)[:, 0], rcond=None)[0]
    to_right = np.array([columns, [*-normal[2:], normal @ matches.mean(0)], [0, 0, 1]])
    offsets = transform(to_left, pixels) - transform(to_right, seen)
    slope = float((offsets[2, :, 0] - offsets[0, :, 0]).mean() / np.ptp(levels_m))
    # Half a turn reverses the polarity without mirroring.
    turn = np.diag([np.sign(slope), np.sign(slope), 1])
    return Rectification(
        turn @ to_left, turn @ to_right, middle_m, abs(slope), float(abs(offsets[..., 1]).max())
    )
