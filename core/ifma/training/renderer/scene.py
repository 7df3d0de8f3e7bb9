"""The rasters that describe a landscape, and how shapes are put into them."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from math import cos, sin

import numpy as np

from ifma.compiled import compiled
from ifma.training.renderer.sampling import mirrored_bilinear

# Materials. Each built part takes one of the numbers from FIRST_BUILT up, which picks its facade.
LAND, PAVING, WATER, FIRST_BUILT, MATERIALS = 0, 1, 2, 3, 256
NO_CROWN_M = -1e4
_PLAIN = np.ones((2, 2), np.float32)


class Roof(IntEnum):
    FLAT = 0
    PARAPET = 1
    GABLE = 2
    HIP = 3
    VAULT = 4
    SAWTOOTH = 5
    DRAPED = 6


@dataclass(frozen=True)
class Plot:
    """A turned rectangle: its centre and half sides in metres, and its angle in radians."""

    x: float
    y: float
    half_length: float
    half_width: float
    angle: float

    def part(
        self, along: float, across: float, half_length: float, half_width: float, turn: float = 0
    ) -> Plot:
        """A rectangle placed in this one's own frame."""
        c, s = cos(self.angle), sin(self.angle)
        x, y = self.x + c * along - s * across, self.y + s * along + c * across
        return Plot(x, y, half_length, half_width, self.angle + turn)


@dataclass(frozen=True)
class Finish:
    """Albedo is `tone`, varied by a texture of `texel_m` and by ribs `rib_m` apart."""

    tone: float
    texture: np.ndarray = field(default_factory=lambda: _PLAIN)
    contrast: float = 1
    texel_m: float = 0.3
    rib_m: float = 1
    rib_contrast: float = 0
    rim: float = 1


@dataclass(frozen=True)
class FlatRoof:
    plot: Plot
    height_m: float
    tone: float
    material: int


@dataclass
class Scene:
    """Float32 rasters of square cells. `solid` is ground and buildings; trees float between two crowns."""

    cell_m: float
    terrain: np.ndarray
    solid: np.ndarray
    albedo: np.ndarray
    material: np.ndarray
    crown_top: np.ndarray
    crown_bottom: np.ndarray
    crown_albedo: np.ndarray
    # Per tree, 0 to 1: how readily it drops its leaves.
    deciduous: np.ndarray
    # Per material: tone, window contrast, bay width (m), storey height (m).
    facades: np.ndarray
    parking: list[Plot] = field(default_factory=list)
    flat_roofs: list[FlatRoof] = field(default_factory=list)

    @property
    def size_m(self) -> tuple[float, float]:
        return self.solid.shape[1] * self.cell_m, self.solid.shape[0] * self.cell_m

    def cell_at(self, x: float, y: float) -> tuple[int, int]:
        rows, columns = self.solid.shape
        return min(max(int(y / self.cell_m), 0), rows - 1), min(max(int(x / self.cell_m), 0), columns - 1)

    def random_plot(self, rng: np.random.Generator, least_m: float, most_m: float) -> Plot:
        """Anywhere and at any angle, with half sides between the two lengths."""
        (x, y), (half_length, half_width) = rng.uniform(0, self.size_m), rng.uniform(least_m, most_m, 2)
        return Plot(x, y, half_length, half_width, rng.uniform(0, np.pi))

    def paint(self, plot: Plot, finish: Finish, material: int, rounded: bool = False) -> None:
        """Cover the surface inside `plot` without changing its height."""
        self.build(plot, finish, material, 0, Roof.DRAPED, 0, rounded)

    def build(
        self,
        plot: Plot,
        finish: Finish,
        material: int,
        eaves_m: float,
        roof: Roof = Roof.FLAT,
        rise_m: float = 0,
        rounded: bool = False,
    ) -> None:
        """Raise a prism to the absolute height `eaves_m`, wherever it stands above what is there."""
        outline = (plot.x, plot.y, plot.half_length, plot.half_width, plot.angle, eaves_m, rise_m)
        look = (finish.tone, finish.contrast, finish.texel_m, finish.rib_m, finish.rib_contrast, finish.rim)
        rasters = (self.solid, self.albedo, self.material)
        numbers = np.array((*outline, *look, self.cell_m), np.float64)
        _stamp(*rasters, finish.texture, numbers, int(material), int(roof), bool(rounded))


@compiled
def _stamp(
    solid: np.ndarray,
    albedo: np.ndarray,
    materials: np.ndarray,
    texture: np.ndarray,
    numbers: np.ndarray,
    material: int,
    roof: int,
    rounded: bool,
) -> None:
    x, y, length, width, angle, eaves, rise, tone, contrast, texel, rib, rib_contrast, rim, cell = numbers
    c, s = cos(angle), sin(angle)
    reach_x, reach_y = abs(c) * length + abs(s) * width, abs(s) * length + abs(c) * width
    for row in range(max(int((y - reach_y) / cell), 0), min(int((y + reach_y) / cell) + 2, solid.shape[0])):
        for col in range(
            max(int((x - reach_x) / cell), 0), min(int((x + reach_x) / cell) + 2, solid.shape[1])
        ):
            along = c * (col * cell - x) + s * (row * cell - y)
            across = c * (row * cell - y) - s * (col * cell - x)
            inset = min(length - abs(along), width - abs(across))
            if rounded:
                inset = width * (1 - np.hypot(along / length, across / width))
            if inset < 0:
                continue
            height = eaves
            if roof == Roof.PARAPET and inset < max(0.5, 1.5 * cell):
                height += rise
            elif roof == Roof.GABLE:
                height += rise * (1 - abs(across) / width)
            elif roof == Roof.HIP:
                height += rise * inset / min(width, length)
            elif roof == Roof.VAULT:
                height += rise * (1 - (1 - inset / width if rounded else across / width) ** 2)
            elif roof == Roof.SAWTOOTH:
                height += rise * (along / 7 % 1)
            if roof != Roof.DRAPED:
                if height <= solid[row, col]:
                    continue
                solid[row, col] = height
            photo = mirrored_bilinear(texture, (along + length) / texel, (across + width) / texel)
            value = tone * max(1 + contrast * (photo - 1), 0.1)
            if rib_contrast and along / rib % 1 < 0.3:
                value *= 1 + rib_contrast
            albedo[row, col] = value * rim if inset < 0.6 else value
            materials[row, col] = material
