"""From the tiles' pieces to the DSM's layers, one block of cells at a time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ifma.geometry.box import Box
from ifma.geometry.filling import GROUND_SIDE, find_donors
from ifma.geometry.fusion import fuse
from ifma.geometry.gridding import FILLED, HEIGHT, LAYERS, UNCERTAINTY, Surface, coarsen
from ifma.geometry.map_grid import MapGrid
from ifma.pipeline.surfaces import PlacedPiece

# In sub-cells: a block's side, and how far hidden ground looks for its height.
_BLOCK, _HIDDEN_REACH = 768, 160


class Mosaic:
    """`cells` is the least box of the grid's cells that holds every piece."""

    def __init__(self, pieces: Sequence[PlacedPiece], grid: MapGrid, fill: bool, is_fused: bool) -> None:
        self._pieces = [piece for piece in pieces if piece.box]
        self._factor = grid.subdivision
        self._fill = fill
        corners = np.array([piece.box.corners for piece in self._pieces if piece.box])
        self._lows, self._highs = corners.min(1), corners.max(1)
        self.cells = Box.around(corners.reshape(-1, 2) // self._factor)
        self._is_fused = is_fused
        # Every pair's surface of a block is held at once.
        self.block_cells = max(_BLOCK // (1 + is_fused) // self._factor, 1)

    def reaches(self, cells: Box) -> bool:
        return bool(self._meeting(self._sub_cells(cells)))

    def layers(self, cells: Box) -> np.ndarray:
        """The layers of gridding.py, and if fused those of fusion.py too. Some piece must reach `cells`."""
        box = self._sub_cells(cells)
        pairs = sorted({piece.pair for piece in self._meeting(box)})
        surfaces = np.empty((len(pairs), LAYERS, *box.shape), np.float32)
        for layers, pair in zip(surfaces, pairs, strict=True):
            layers[:] = self._surface(pair, box)
        layers = fuse(surfaces) if self._is_fused else surfaces[0]
        return coarsen(layers, self._factor, cells.left + cells.top) if self._factor > 1 else layers

    def _sub_cells(self, cells: Box) -> Box:
        return Box(*(self._factor * edge for edge in (cells.left, cells.top, cells.right, cells.bottom)))

    def _meeting(self, box: Box) -> list[PlacedPiece]:
        meets = ((self._lows < (box.right, box.bottom)) & (self._highs >= (box.left, box.top))).all(1)
        return [self._pieces[index] for index in np.flatnonzero(meets)]

    def _surface(self, pair: int, box: Box) -> np.ndarray:
        surface = Surface.empty(box.grown(_HIDDEN_REACH * self._fill))
        for piece in self._meeting(surface.box):
            if piece.pair == pair:
                surface.absorb(piece.load())
        inner, heights = box.within(surface.box), surface.layers[HEIGHT]
        if self._fill:
            holes = np.zeros_like(surface.hidden)
            holes[inner] = surface.hidden[inner] & np.isnan(heights[inner])
            donors = find_donors(heights, holes, GROUND_SIDE, _HIDDEN_REACH)
            layers = surface.layers.reshape(LAYERS, -1)
            layers[:, donors.holes] = layers[:, donors.sources]
            layers[UNCERTAINTY, donors.holes] += 0.25 * donors.spread
            layers[FILLED, donors.holes] = 1
        return surface.layers[(slice(None), *inner)]
