"""What the shipped land-cover network learns from.

A label is the set of classes that a pixel may be, as bits, so that loosely labelled photographs teach too.
"""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from ifma.adaptation.cover.network import PIXEL_RANGE_M, network_input
from ifma.adaptation.patches import BUILDINGS, OTHER, TREES, WATER, Levels
from ifma.errors import InputError
from ifma.training.renderer.dates import random_sky, with_cars
from ifma.training.renderer.landscape import Style, make_scene
from ifma.training.renderer.lighting import illuminate
from ifma.training.renderer.noise import fractal_noise, log_uniform
from ifma.training.renderer.raycast import View, Viewpoint, render_view
from ifma.training.renderer.scene import FIRST_BUILT, Scene
from ifma.training.renderer.sensor import with_cloud, with_waves
from ifma.training.renderer.textures import FLAIR_CELL_M, Textures

CROP_PX = 160
_OTHER, _WATER, _TREES, _BUILDINGS = (1 << code for code in (OTHER, WATER, TREES, BUILDINGS))
_DRY = _OTHER | _TREES | _BUILDINGS
_ANY = _DRY | _WATER
_FINEST_M = PIXEL_RANGE_M[0]
_LOWEST_ROOF_M = 2.5
_DUBAI = np.array([_ANY, _BUILDINGS, _OTHER | _TREES, _OTHER, _OTHER | _TREES, _WATER], np.uint8)
_FLAIR = np.array([_ANY, _BUILDINGS, *[_OTHER] * 3, _WATER, _TREES, _TREES, _OTHER | _TREES, *[_OTHER] * 247])
# What UC Merced's land uses rule out, and the least share of each class that some imply.
_LAND_USES = {
    "forest": _TREES,
    "runway": _OTHER,
    **dict.fromkeys(("agricultural", "chaparral", "freeway", "overpass", "parkinglot"), _OTHER | _TREES),
    **dict.fromkeys(("airplane", "baseball", "buildings", "dense", "intersection", "mobile", "tennis"), _DRY),
}
_LAND_USES |= {"river": _ANY - _BUILDINGS, "harbor": _ANY, "storage": _DRY}
_LEAST_SHARES = {
    **dict.fromkeys(("buildings", "dense", "mobile"), (0, 0, 0, 0.4)),
    **dict.fromkeys(("river", "harbor"), (0, 0.15, 0, 0)),
}
_NO_SHARES = (0, 0, 0, 0)
_PHOTOGRAPH = Levels(*np.full((3, 3), [[15], [105], [215]], np.float32))


@dataclass(frozen=True)
class Example:
    """`pixels` are uint8 `H x W x 3`. Crops are shrunk by a factor in `shrinking`."""

    pixels: np.ndarray
    allowed: np.ndarray
    shrinking: tuple[float, float]
    least_shares: tuple[float, ...] = _NO_SHARES


def rendered_cover(scene: Scene, viewpoint: Viewpoint, view: View) -> np.ndarray:
    """The class code of what each pixel of a rendered view shows."""
    pixels = np.stack([*np.indices(viewpoint.shape)[::-1], np.ones(viewpoint.shape)], -1)
    cells = (pixels @ viewpoint.ground.T - view.height_m[..., None] * viewpoint.lean) / scene.cell_m
    at = tuple(
        np.clip(cells[..., ::-1].round().astype(int), 0, np.array(scene.solid.shape) - 1).transpose(2, 0, 1)
    )
    # A wall lies between its building's last cell and the ground's first.
    built = (scene.material >= FIRST_BUILT) & (scene.solid > scene.terrain + _LOWEST_ROOF_M)
    is_built = cv2.dilate(built.view(np.uint8), np.ones((3, 3)))[at] > 0
    is_raised = view.height_m > scene.terrain[at] + 0.5
    is_crown = (view.height_m > scene.solid[at] + 0.5) & (view.height_m < scene.crown_top[at] + 0.5)
    return np.select([view.water, is_crown, is_built & is_raised], [WATER, TREES, BUILDINGS]).astype(np.uint8)


def tinted(rng: Generator, grey: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """The renderer is panchromatic, so each class is given a likely hue."""
    hues = np.array([(1, 1, 1), (0.75, 1.05, 1.15), (0.88, 1.13, 0.82), (1.03, 1, 0.98)])
    hues = (hues ** rng.uniform(0.3, 1.4, (4, 1)) * rng.normal(1, 0.03, (4, 3))).astype(np.float32)
    return grey[..., None] * cv2.blur(hues[cover], (3, 3))


def rendered_example(rng: Generator, textures: Textures, side_px: int = 288) -> Example:
    uses = None if rng.random() < 0.2 else tuple(rng.dirichlet((1, 0.6, 1.6, 0.8, 0.6)))
    slope = log_uniform(rng, 0.004, 0.06) if uses else log_uniform(rng, 0.05, 0.9)
    style = Style(uses, slope, log_uniform(rng, 10, 70), log_uniform(rng, 0.03, 0.8), rng.random() < 0.25)
    margin_px = 32
    empty = make_scene(rng, (side_px + 2 * margin_px,) * 2, _FINEST_M, textures, style)
    scene = with_cars(rng, empty, rng.random(), 1.4)
    ground = _FINEST_M * np.array([[1, 0, margin_px], [0, 1, margin_px]])
    viewpoint = Viewpoint(ground, tuple(rng.normal(0, 0.2, 2)), (side_px, side_px))
    view = render_view(scene, illuminate(scene, random_sky(rng)), viewpoint)
    cover, radiance = rendered_cover(scene, viewpoint, view), with_waves(rng, view.radiance, view.water)
    if rng.random() < 0.08:
        radiance, hidden = with_cloud(rng, radiance)
        cover[hidden] = OTHER
    grey = 115 * (np.maximum(radiance, 0) / radiance.mean()) ** rng.uniform(0.5, 0.9)
    return Example(tinted(rng, grey, cover).clip(0, 255).astype(np.uint8), 1 << cover, (0.9, 1.8))


def photographed_examples(folder: Path) -> dict[str, list[Example]]:
    """From the folders flair, dubai and ucmerced."""
    found = {
        "flair": [_flair(path) for path in sorted(folder.glob("flair/*.jpg"))],
        "dubai": [
            Example(_photograph(path), _DUBAI[_beside(path, "classes")], (0.5, 1.1))
            for path in sorted(folder.glob("dubai/*.jpg"))
        ],
        "ucmerced": [
            Example(
                _photograph(path, 0.3),
                np.full((1, 1), allowed, np.uint8),
                (0.8, 1.6),
                _LEAST_SHARES.get(use, _NO_SHARES),
            )
            for use, allowed in _LAND_USES.items()
            for path in sorted(folder.glob(f"ucmerced/{use}*.jpg"))
            * (3 if use in ("forest", "buildings") else 1)
        ],
    }
    if empty := [name for name, examples in found.items() if not examples]:
        raise InputError(f"{folder / empty[0]} holds no .jpg images. Give the folder of the three data sets.")
    return found


def _photograph(path: Path, pixel_m: float = _FINEST_M) -> np.ndarray:
    pixels, scale = cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR), pixel_m / _FINEST_M
    if pixels is None:
        raise InputError(f"{path} is not a readable image. Replace or remove it.")
    return cv2.resize(pixels[..., ::-1], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _beside(path: Path, ending: str) -> np.ndarray:
    file = path.with_name(f"{path.stem}_{ending}.png")
    return np.asarray(cv2.imdecode(np.fromfile(file, np.uint8), cv2.IMREAD_GRAYSCALE))


def _flair(path: Path) -> Example:
    """Tiles without classes are model-labelled: what is tall is a tree if green, or else a building."""
    pixels = _photograph(path, FLAIR_CELL_M)
    if path.with_name(f"{path.stem}_classes.png").exists():
        return Example(pixels, _FLAIR[_beside(path, "classes")].astype(np.uint8), (0.9, 1.5))
    height_m = FLAIR_CELL_M * cv2.resize(_beside(path, "ndsm"), pixels.shape[1::-1])
    red, green, blue = cv2.blur(pixels.astype(np.float32), (5, 5)).transpose(2, 0, 1)
    greenness, is_tall = (2 * green - red - blue) / (red + green + blue + 1), height_m > 3
    cases = [is_tall & (greenness > 0.05), is_tall & (greenness < 0.02) & (green > 80), is_tall, height_m < 1]
    allowed = np.select(cases, [_TREES, _BUILDINGS, _TREES | _BUILDINGS, _OTHER | _WATER], _DRY)
    return Example(pixels, allowed.astype(np.uint8), (0.9, 1.5))


def crop_of(rng: Generator, example: Example) -> tuple[np.ndarray, ...]:
    """The network's input, as another sensor might see it; the labels, at half its size; the least shares."""
    size, middle = example.pixels.shape[1::-1], np.full(2, CROP_PX / 2)
    placing = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), log_uniform(rng, *example.shrinking))
    placing[0] *= rng.choice([-1, 1])
    placing[:, 2] = rng.uniform(0.15, 0.85, 2) * size - placing[:, :2] @ middle

    def cut(raster: np.ndarray, flags: int) -> np.ndarray:
        flags |= cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(raster, placing, (CROP_PX, CROP_PX), flags=flags, borderMode=cv2.BORDER_REFLECT)

    allowed = cut(cv2.resize(example.allowed, size, interpolation=cv2.INTER_NEAREST_EXACT), cv2.INTER_NEAREST)
    pixels: np.ndarray = cut(example.pixels, cv2.INTER_CUBIC).astype(np.float32)
    if rng.random() < 0.35:
        # The shade of towers, cliffs and clouds, which must not pass for water.
        shade = (fractal_noise(rng, allowed.shape, 64, 16, 0.35) - rng.uniform(0, 0.8)) * rng.uniform(5, 40)
        depth = rng.uniform(0.5, 0.92) * np.array([1, 0.98, rng.uniform(0.88, 1)], np.float32)
        pixels *= 1 - shade.clip(0, 1)[..., None] * depth
    if rng.random() < 0.5:
        # A panchromatic band reaches into the infrared, where leaves are bright.
        weights = rng.dirichlet((3, 3, 1.5)) + rng.uniform(0, 0.7) * np.array([-0.5, 1.5, -1])
        pixels = np.dstack([pixels @ weights.astype(np.float32)] * 3)
    else:
        grey = pixels.mean(2, keepdims=True)
        pixels = (grey + rng.uniform(0.5, 1.5) * (pixels - grey)) * rng.normal(1, 0.04, 3).astype(np.float32)
    pixels = 105 * (np.maximum(pixels, 0) / 105) ** log_uniform(rng, 0.7, 1.7)
    pixels = cv2.GaussianBlur(pixels, (0, 0), log_uniform(rng, 0.2, 1.0))
    pixels += log_uniform(rng, 0.3, 3) * rng.standard_normal((CROP_PX, CROP_PX, 1), np.float32)
    has_context = rng.random() < 0.35
    levels = Levels.of(pixels[::8, ::8]) if has_context else _PHOTOGRAPH
    image = network_input(pixels, levels) * log_uniform(rng, 0.7, 1.3) + rng.normal(0, 0.25)
    return image.astype(np.float32), allowed[::2, ::2], np.array(example.least_shares, np.float32)
