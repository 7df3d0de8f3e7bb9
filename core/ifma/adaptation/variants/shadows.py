"""Shadows on an image's own pixels: where a sun would cast them, and lifting those that are there."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import cv2
import numpy as np

from ifma.adaptation.patches import grey_of
from ifma.training.renderer.dates import Sky
from ifma.training.renderer.lighting import shadow_heights

# A matcher's heights are this rough, and must not shade themselves.
_ROUGHNESS_M, _PENUMBRA_M = 0.4, 0.8
_STEEPEST = 1.5
_SEARCH_PX = 192
_LEAST_AGREEMENT = 0.15
# Logarithms of sunlit over shaded ground.
_SHALLOWEST, _DEEPEST = 0.15, 1.6


class Relief:
    """The surface that an image shows, stood upright.

    `lean` is how many columns and rows a point moves for each metre that it rises. A sky's azimuth runs from
    the image's columns towards its rows.
    """

    def __init__(self, heights_m: np.ndarray, pixel_m: float, lean: np.ndarray) -> None:
        self.heights_m, self.pixel_m, self.lean = heights_m, pixel_m, lean
        self.known = np.isfinite(heights_m)
        self._above_m = _filled(heights_m - np.nanmin(heights_m))
        rows, columns = (
            (own - np.float32(step) * self._above_m).round().astype(np.intp)
            for own, step in zip(np.indices(heights_m.shape, np.float32), lean[::-1], strict=True)
        )
        rows, columns = rows - rows.min(), columns - columns.min()
        self._surface_m = np.zeros((rows.max() + 1, columns.max() + 1), np.float32)
        self._cells = rows * self._surface_m.shape[1] + columns
        np.maximum.at(self._surface_m.ravel(), self._cells.ravel(), self._above_m.ravel())

    def reduced(self, step: int) -> Relief:
        return Relief(self.heights_m[::step, ::step], self.pixel_m * step, self.lean / step)

    @cached_property
    def _slopes(self) -> np.ndarray:
        """Of hills and roofs, across and down; walls are left out."""
        steps = np.dstack(np.gradient(self._above_m, np.float32(self.pixel_m))[::-1])
        is_wall = cv2.dilate((np.hypot(*cv2.split(steps)) > _STEEPEST).view(np.uint8), np.ones((5, 5)))
        steps[is_wall > 0] = 0
        return cv2.GaussianBlur(steps, (0, 0), min(1.5 / self.pixel_m, 4))

    def over(self, shade: np.ndarray) -> np.ndarray:
        """What stands above the shaded pixels near it: a roof beside its shadow, however dark it is."""
        reach = np.ones((2 * round(3 / self.pixel_m) + 1,) * 2)
        return self._above_m > cv2.dilate(np.where(shade > 0.9, self._above_m, np.float32(-9)), reach) + 2

    def slope_light(self, sky: Sky) -> np.ndarray:
        """Against that on level ground. Skylight evens it out."""
        towards = (sky.sun[:2] / sky.sun[2]).astype(np.float32)
        return (1 - 0.6 * (self._slopes @ towards)).clip(0.65, 1.4)

    def shade(self, sky: Sky) -> np.ndarray:
        """From 0 in the sun to 1 in full shadow."""
        depth_m = shadow_heights(self._surface_m, self.pixel_m, sky).take(self._cells) - self._above_m
        # A wall's pixels all lie under its top, which does not shade the sunny side.
        under_m = self._surface_m.take(self._cells) - self._above_m
        faces_sun = self.lean @ sky.sun[:2] < 0
        depth_m = np.where(faces_sun & (depth_m <= under_m), np.float32(0), depth_m)
        return ((depth_m - _ROUGHNESS_M) / _PENUMBRA_M).clip(0, 1)


def _filled(heights_m: np.ndarray) -> np.ndarray:
    """Holes are mostly ground that one view could not see, so they take the low side of their rim."""
    holes = np.isnan(heights_m)
    if not holes.any():
        return heights_m.astype(np.float32)
    low = cv2.erode(np.where(holes, 1e9, heights_m).astype(np.float32), np.ones((9, 9)))
    nearest = cv2.distanceTransformWithLabels(
        holes.view(np.uint8), cv2.DIST_L1, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.where(holes, low[~holes][nearest[1] - 1], heights_m).astype(np.float32)


def find_sun(relief: Relief, grey: np.ndarray, guess: Sky | None) -> Sky | None:
    """The sky whose shadows best explain what is dark, or None if none does. `grey` is above 0, or NaN."""
    step = max(round(grey.size**0.5 / _SEARCH_PX), 1)
    seen = np.isfinite(grey[::step, ::step]) & relief.known[::step, ::step]
    if seen.sum() < 100:
        return None
    coarse, darkness = relief.reduced(step), -np.log(grey[::step, ::step][seen])
    darkness = (darkness - darkness.mean()) / (darkness.std() + 1e-6)

    def agreement(sky: Sky) -> float:
        shade = coarse.shade(sky)[seen]
        return float((shade * darkness).mean() / (shade.std() + 0.02))

    around = [
        Sky(azimuth, elevation, 0) for azimuth in np.arange(16) * np.pi / 8 for elevation in (0.55, 0.95)
    ]
    best = guess or max(around, key=agreement)
    for turn in (0.06, 0.03) if guess else (0.2, 0.1, 0.05, 0.03):
        near = [
            replace(best, azimuth=best.azimuth + turn * side, elevation=best.elevation + turn * rise)
            for side, rise in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
        ]
        best = max((sky for sky in near if sky.elevation > 0.05), key=agreement, default=best)
    return best if agreement(best) > _LEAST_AGREEMENT else None


def lifted(
    light: np.ndarray, relief: Relief, sun: Sky, spared: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """`light` (`H x W x C`, above 0) as if all were sunlit, and each channel's share that shadows kept.

    The relief says roughly where the shadows are; the image's own darkness gives their outlines.
    What is `spared` is dark of itself.
    """
    grey, expected, pixel_m = grey_of(light), relief.shade(sun), relief.pixel_m
    tone = np.log(cv2.GaussianBlur(grey, (0, 0), 0.6))
    reach, step = np.ones((2 * round(1 / pixel_m) + 1,) * 2), np.ones((3, 3))
    core = (expected > 0.9) & ~spared
    near = cv2.dilate(core.view(np.uint8), reach) > 0
    beside = (cv2.dilate(near.view(np.uint8), reach, iterations=3) > 0) & ~near & ~spared
    if min(core.sum(), beside.sum()) < 50:
        return light, None
    dark, lit = np.median(light[core][::3], 0), np.median(light[beside][::3], 0)
    dark_tone, lit_tone = float(np.log(dark.mean())), float(np.log(lit.mean()))
    if (depth := min(lit_tone - dark_tone, _DEEPEST)) < _SHALLOWEST:
        return light, None
    is_dark = ((tone < lit_tone - 0.5 * depth) & ~spared & ~relief.over(expected)).view(np.uint8)
    # Thin dark lines are the edges of things.
    shadow = cv2.morphologyEx(is_dark & near, cv2.MORPH_OPEN, step)
    for _ in range(round(1.5 / pixel_m)):
        shadow = cv2.dilate(shadow, step) & is_dark
    inner = cv2.erode(cv2.morphologyEx(shadow, cv2.MORPH_CLOSE, step), step)
    rim = cv2.dilate(shadow, step, iterations=2)
    inside = _mean_nearby(tone, inner, dark_tone, 9)
    rise = (lit_tone + 0.1 - inside).clip(0, depth)
    # The penumbra is brought up to the level on either side, so that no outline is left.
    level = np.minimum(_mean_nearby(tone, 1 - rim, lit_tone, 9), inside + rise)
    rise = np.where(inner, rise, np.minimum((level - tone).clip(0), rise) * rim)
    # Skylight's blue is taken off, not scaled: scaling would raise the noise of the colours too.
    cast = (lit - lit.mean()) - (dark - dark.mean())
    brighter = (grey * (np.exp(rise) - 1))[..., None]
    return light + brighter + cv2.blur(rise / depth, (3, 3))[..., None] * cast, dark / lit


def outline(region: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(region.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((5, 5))) > 0


def _mean_nearby(values: np.ndarray, where: np.ndarray, otherwise: float, window_px: int) -> np.ndarray:
    weights, window = where.astype(np.float32), (window_px, window_px)
    return (cv2.blur(values * weights, window) + 0.01 * otherwise) / (cv2.blur(weights, window) + 0.01)
