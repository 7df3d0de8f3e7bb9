"""From an image of ground points to a raster of heights."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ifma.compiled import compiled
from ifma.geometry.box import Box

# A surface raster's layers. FILLED is 1 where a height was inferred, not measured.
# WEIGHT falls towards a tile's edge.
LAYERS = 5
HEIGHT, UNCERTAINTY, GREY, FILLED, WEIGHT = range(LAYERS)
# Tiles that differ by more than this saw different surfaces, whose mean would be neither.
_LARGEST_BLEND_M = 2.0
# Neighbouring pixels further apart on the ground than this many pixel sizes span hidden ground.
_LONGEST_EDGE = 2.6


@dataclass(frozen=True)
class Surface:
    """Float32 `5 x H x W` layers over `box`, NaN where empty. `hidden` marks ground out of sight."""

    box: Box
    layers: np.ndarray
    hidden: np.ndarray

    @classmethod
    def empty(cls, box: Box) -> Surface:
        return cls(box, np.full((LAYERS, *box.shape), np.nan, np.float32), np.zeros(box.shape, bool))

    def absorb(self, part: Surface) -> None:
        """Take in another surface, fading from one to the other where they overlap."""
        shared = part.box & self.box
        if not shared.area:
            return
        inside, given = shared.within(self.box), shared.within(part.box)
        layers, others = self.layers[(slice(None), *inside)], part.layers[(slice(None), *given)]
        close = np.abs(others[HEIGHT] - layers[HEIGHT]) < _LARGEST_BLEND_M
        old, new = layers[:, close], others[:, close]
        blended = old[HEIGHT] + (new[HEIGHT] - old[HEIGHT]) * new[WEIGHT] / (old[WEIGHT] + new[WEIGHT])
        np.copyto(layers, others, where=np.isnan(layers[HEIGHT]) | (others[WEIGHT] > layers[WEIGHT]))
        layers[HEIGHT][close] = blended
        self.hidden[inside] |= part.hidden[given]


def grid_points(cells: np.ndarray, layers: np.ndarray, pixel_cells: float) -> Surface:
    """Join neighbouring pixels into triangles and keep the highest one over each cell's centre.

    `cells` is `H x W x 2`, (column, row) with integers at cell centres and NaN for no point; `layers` is
    `5 x H x W`. Nothing is averaged across a step, so roof edges stay sharp and slopes unbiased.
    """
    extremes = [[extreme(cells[..., axis]) for axis in range(2)] for extreme in (np.nanmin, np.nanmax)]
    surface = Surface.empty(Box.around(np.array(extremes)))
    local = np.ascontiguousarray(cells - (surface.box.left, surface.box.top))
    _rasterise(
        local, np.ascontiguousarray(layers), _LONGEST_EDGE * pixel_cells, surface.layers, surface.hidden
    )
    return surface


@compiled
def _rasterise(
    cells: np.ndarray, layers: np.ndarray, longest: float, out: np.ndarray, hidden: np.ndarray
) -> None:
    for row in range(cells.shape[0] - 1):
        for column in range(cells.shape[1] - 1):
            for half in range(2):
                a, b, c = (row + half, column + half), (row, column + 1), (row + 1, column)
                x, y = cells[a[0], a[1], 0], cells[a[0], a[1], 1]
                bx, by = cells[b[0], b[1], 0] - x, cells[b[0], b[1], 1] - y
                cx, cy = cells[c[0], c[1], 0] - x, cells[c[0], c[1], 1] - y
                area = bx * cy - by * cx
                if not abs(area) > 1e-9:
                    continue
                stretched = max(bx * bx + by * by, cx * cx + cy * cy) > longest * longest
                for j in range(int(np.ceil(y + min(0, by, cy) - 1e-7)), int(y + max(0, by, cy) + 1e-7) + 1):
                    for i in range(
                        int(np.ceil(x + min(0, bx, cx) - 1e-7)), int(x + max(0, bx, cx) + 1e-7) + 1
                    ):
                        u, v = ((i - x) * cy - (j - y) * cx) / area, ((j - y) * bx - (i - x) * by) / area
                        if min(u, v, 1 - u - v) < -1e-7:
                            continue
                        if stretched:
                            hidden[j, i] = True
                            continue
                        for layer in range(LAYERS):
                            first = layers[layer, a[0], a[1]]
                            value = first + u * (layers[layer, b[0], b[1]] - first)
                            value += v * (layers[layer, c[0], c[1]] - first)
                            if layer == HEIGHT and value <= out[HEIGHT, j, i]:
                                break
                            out[layer, j, i] = np.rint(value) if layer == FILLED else value


@compiled
def coarsen(layers: np.ndarray, factor: int, parity: int = 0) -> np.ndarray:
    """Give each block its median sub-cell, which is a real height, and its mean grey.

    `parity` is the first block's row plus its column, in the whole grid.
    """
    coarse = np.full((len(layers), layers.shape[1] // factor, layers.shape[2] // factor), np.nan, np.float32)
    heights, places = np.empty(factor * factor, np.float32), np.empty((factor * factor, 2), np.int64)
    for row in range(coarse.shape[1]):
        for column in range(coarse.shape[2]):
            count, grey = 0, 0.0
            for y in range(row * factor, (row + 1) * factor):
                for x in range(column * factor, (column + 1) * factor):
                    if not np.isnan(layers[HEIGHT, y, x]):
                        heights[count], places[count, 0], places[count, 1] = layers[HEIGHT, y, x], y, x
                        count, grey = count + 1, grey + layers[GREY, y, x]
            if 2 * count >= factor * factor:
                # With an even count, alternate between the two middle heights, so that slopes are unbiased.
                y, x = places[np.argsort(heights[:count])[(count - (row + column + parity) % 2) // 2]]
                for layer in range(len(layers)):
                    coarse[layer, row, column] = grey / count if layer == GREY else layers[layer, y, x]
    return coarse
