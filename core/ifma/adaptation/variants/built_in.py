"""Seasons computed from the image, its land cover and its heights. No pixel moves."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta

import cv2
import numpy as np
from numpy.random import Generator

from ifma.adaptation.patches import BUILDINGS, SEASONS, TREES, WATER, Patch, grey_of, has_colour
from ifma.adaptation.variants.drafts import Draft, SeasonSource
from ifma.adaptation.variants.shadows import Relief, find_sun, lifted, outline
from ifma.geometry.sun import sun_direction
from ifma.geometry.viewing import local_metres
from ifma.options.appearance import BUILT_IN
from ifma.training.renderer.dates import Sky
from ifma.training.renderer.noise import fractal_noise

NO_HEIGHTS = "Shadows were not recast where there are no heights."
# For an image that is not placed, taken as north up.
_ANYWHERE = np.array([0.0, 38.0, 0.0])
_ELEVATIONS = np.radians([24, 78])
# The darkest shadow still gets some skylight.
_SKYLIGHT = 0.06
_USUAL_SHADE = 0.35
_SNOW = np.array([0.97, 0.99, 1.03], np.float32)
_HAZE = np.array([0.62, 0.68, 0.8], np.float32)
_NOISE_PX = 256

Hue = tuple[float, float, float]


@dataclass(frozen=True)
class Look:
    """Hues are against the plant's own brightness. Crowns vary between two; `bare` is the leafless share."""

    day: int
    grass: Hue
    crowns: tuple[Hue, Hue]
    bare: float
    most_snow: float
    most_haze: float


_LOOKS = {
    "spring": Look(85, (0.88, 1.28, 0.72), ((1.12, 1.5, 0.78), (0.95, 1.2, 0.8)), 0.25, 0, 0.2),
    "summer": Look(172, (1.1, 1.15, 0.75), ((0.62, 0.98, 0.58), (0.75, 1.05, 0.6)), 0, 0, 0.12),
    "autumn": Look(298, (1.25, 1.1, 0.75), ((1.7, 1.3, 0.6), (1.5, 0.85, 0.58)), 0.2, 0, 0.25),
    "winter": Look(355, (1.2, 1.08, 0.88), ((0.7, 0.82, 0.7), (0.8, 0.85, 0.75)), 0.8, 0.85, 0.15),
}
_BRANCHES: Hue = (1.08, 0.98, 0.9)


class BuiltInSeasons(SeasonSource):
    """A season's sun is the same for every image; its leaves, snow and haze are each image's own."""

    name = BUILT_IN
    # Shadows fall in from outside.
    margin_px = 128

    def __init__(self, seed: int) -> None:
        self._seed = seed

    def drafts(self, patch: Patch, pixels: np.ndarray, cover: np.ndarray) -> Iterator[Draft]:
        ground = _Ground(patch, pixels, cover)
        identity = zlib.crc32(f"{patch.view.path.parent.name}/{patch.view.path.name}".encode())
        for index, season in enumerate(SEASONS):
            look, rng = _LOOKS[season], np.random.default_rng([self._seed, index, identity])
            sky = ground.sky_on(look.day, np.random.default_rng([self._seed, index]))
            made, edges = ground.dressed(look, sky, rng)
            yield Draft(season, made, note=None if ground.relief else NO_HEIGHTS, shadow_edges=edges)


class _Ground:
    """A patch in even sunlight. Light runs from about 0 to 1, in one channel if the image is grey."""

    def __init__(self, patch: Patch, pixels: np.ndarray, cover: np.ndarray) -> None:
        self._patch, levels = patch, patch.levels()
        self._missing = np.isnan(pixels[..., 0])
        channels = 3 if has_colour(pixels) else 1
        spans = levels.bright - levels.dark
        # Each channel's own, so that snow comes out as white as the image's brightest things.
        self._span = (levels.span + spans - spans.mean()).clip(levels.span / 3)[:channels]
        self._black = levels.dark[:channels] - _SKYLIGHT * self._span
        light = np.fmax((pixels[..., :channels] - self._black) / self._span, np.float32(0.02))
        self._typical = float((levels.middle.mean() - self._black.mean()) / levels.span)
        light[self._missing] = self._typical
        self._place, self._to_image, lean = _orientation(patch)
        self.relief, shade_colour, self._old_edges = None, None, np.zeros(cover.shape, bool)
        if patch.heights_m is not None and np.isfinite(patch.heights_m).any() and min(patch.box.shape) > 1:
            self.relief = Relief(patch.heights_m, patch.pixel_m, lean)
            when = patch.view.acquired if patch.camera else None
            guess = self._sky(sun_direction(when, self._place)) if when else None
            grey = np.where(self._missing | (cover == WATER), np.float32(np.nan), grey_of(light))
            if sun := find_sun(self.relief, grey, guess):
                spared = self._missing | (cover == WATER) | (cover == TREES)
                light, shade_colour = lifted(light, self.relief, sun, spared)
                self._old_edges = outline(grey_of(light) > 1.15 * grey)
                light /= self.relief.slope_light(sun)[..., None]
        self._shade_colour = np.full(channels, _USUAL_SHADE) if shade_colour is None else shade_colour
        self._light, self._grey = light, grey_of(light)
        self._trees, self._water, self._roofs = (
            cv2.GaussianBlur((cover == code).astype(np.float32), (0, 0), 1.5)
            for code in (TREES, WATER, BUILDINGS)
        )
        self._surroundings = cv2.blur(self._grey, (9, 9))
        self._grass = self._greenness() * (1 - self._trees - self._water - self._roofs)

    def sky_on(self, day: int, rng: Generator) -> Sky:
        """`day` is of a northern year."""
        solar_hour, is_southern = rng.uniform(9.5, 14), self._place[1] < 0
        when = datetime(2021, 1, 1) + timedelta(day + 182 * int(is_southern), hours=solar_hour)
        return self._sky(sun_direction(when, self._place * (0, 1, 0)), _ELEVATIONS)

    def dressed(self, look: Look, sky: Sky, rng: Generator) -> tuple[np.ndarray, np.ndarray | None]:
        """The pixels, and the outlines of the old and the new shadows."""
        stands, boughs = self._noise(rng, 12, 0.6), self._noise(rng, 1.2, 1)
        bare = self._trees * _share(stands, look.bare, 2)
        light = self._with_leaves(look, self._noise(rng, 9, 0.7), boughs, bare)
        if look.most_snow:
            light = self._with_snow(
                light, rng.uniform(0.45, look.most_snow), self._noise(rng, 24, 0.7), boughs, bare
            )
        ripples = np.exp(rng.normal(0, 0.25) + rng.uniform(0, 0.08) * boughs)
        gain = (1 + self._water * (ripples - 1)) * (1 + rng.uniform(0.02, 0.08) * stands * (1 - self._roofs))
        light *= gain[..., None]
        edges = None
        if self.relief:
            shade = cv2.GaussianBlur(self.relief.shade(sky), (0, 0), 0.8) * (1 - 0.5 * bare)
            edges = self._old_edges | outline(shade > 0.25)
            kept = np.clip(self._shade_colour * rng.uniform(0.85, 1.2), 0.15, 0.6).astype(np.float32)
            light = _mixed(light * self.relief.slope_light(sky)[..., None], light * kept, shade)
        haze = rng.uniform(0, look.most_haze) * (1 + 0.3 * self._noise(rng, 300, 0.5)).clip(0, 2)
        light = _mixed(light, self._hue(_HAZE), haze) * self._span + self._black
        light = np.repeat(light, 3 // light.shape[2], 2)
        light[self._missing] = np.nan
        return light, edges

    def _with_leaves(self, look: Look, kinds: np.ndarray, boughs: np.ndarray, bare: np.ndarray) -> np.ndarray:
        light = _mixed(self._light, self._grey[..., None] * self._hue(look.grass), 0.85 * self._grass)
        hue = _mixed(self._hue(look.crowns[0]), self._hue(look.crowns[1]), _share(kinds, 0.5, 0.7))
        light = _mixed(light, (self._grey * (1 + 0.08 * boughs))[..., None] * hue, 0.85 * self._trees)
        if not look.bare:
            return light
        # Without leaves a crown loses its modelling, and the ground shows through.
        twigs = (0.3 * self._grey + 0.4 * self._surroundings + 0.3 * self._typical) * (1 + 0.13 * boughs)
        return _mixed(light, twigs[..., None] * self._hue(_BRANCHES), bare)

    def _with_snow(
        self, light: np.ndarray, amount: float, drifts: np.ndarray, boughs: np.ndarray, bare: np.ndarray
    ) -> np.ndarray:
        """Lawns hold snow best, roofs less, and paving, where colour tells it apart, least."""
        open_ground = 1 - self._trees - self._water - self._roofs
        holds = 0.35 * open_ground + 0.5 * self._grass + 0.4 * self._roofs + 0.25 * bare
        lying = holds * _share(drifts + 0.15 * boughs, amount, 1.2)
        # Thin snow follows what is under it.
        snow = 0.65 + 0.35 * (self._grey / self._surroundings).clip(0, 1.6)
        return _mixed(light, snow[..., None] * self._hue(_SNOW), lying)

    def _greenness(self) -> np.ndarray:
        if self._light.shape[2] == 1:
            return np.zeros_like(self._grey)
        red, green, blue = cv2.split(cv2.blur(self._light, (3, 3)))
        return (((2 * green - red - blue) / (red + green + blue) - 0.03) / 0.06).clip(0, 1)

    def _hue(self, hue: Hue | np.ndarray) -> np.ndarray:
        own = np.asarray(hue, np.float32)
        return own if self._light.shape[2] == 3 else own.mean(keepdims=True)

    def _noise(self, rng: Generator, longest_m: float, persistence: float) -> np.ndarray:
        """Of about unit deviation, and tied to the image's pixels, so that patches join."""
        longest_px, box = longest_m / self._patch.pixel_m, self._patch.box
        step = min(8 / longest_px, 1.0)
        tile = fractal_noise(rng, (_NOISE_PX, _NOISE_PX), longest_px * step, 1.5, persistence)
        placing = np.array([[step, 0, step * box.left], [0, step, step * box.top]])
        placing[:, 2] %= 2 * _NOISE_PX
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(
            tile / tile.std(), placing, box.shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT
        )

    def _sky(self, sun: np.ndarray, elevations: np.ndarray | tuple[float, float] = (0.1, 1.55)) -> Sky:
        across, down = self._to_image @ sun[:2]
        return Sky(float(np.arctan2(down, across)), float(np.clip(np.arcsin(sun[2]), *elevations)), 0)


def _orientation(patch: Patch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The image's place, the matrix from metres east and north to its pixels, and its lean."""
    camera = patch.camera
    if camera is None:
        return _ANYWHERE, np.diag([1, -1]), np.zeros(2)
    place = camera.localise(patch.view.box.centre, camera.ground_offset[2])
    steps = local_metres(camera.localise(patch.view.box.centre + np.eye(2), place[2]), place)[:, :2]
    return place, np.linalg.inv(steps.T), camera.project(place + np.array([0, 0, 1])) - camera.project(place)


def _share(noise: np.ndarray, share: float, sharpness: float) -> np.ndarray:
    """Near 1 on about `share` of the pixels."""
    return (0.5 + sharpness * (noise + 4 * (share - 0.5))).clip(0, 1)


def _mixed(first: np.ndarray, second: np.ndarray, weight: np.ndarray) -> np.ndarray:
    # NumPy is slow to broadcast along so short an axis.
    return first + cv2.merge([weight] * first.shape[-1]).reshape(*weight.shape, -1) * (second - first)
