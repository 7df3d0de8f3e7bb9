"""Samples of a DSM and a reference surface, held in memory so that shifts can be tried on them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from ifma.errors import InputError
from ifma.evaluation.comparison import choose_sites
from ifma.evaluation.datums import DatumChange
from ifma.evaluation.references import HeightRaster
from ifma.finishing.dsm import Dsm
from ifma.finishing.roofs import opened
from ifma.finishing.stable_ground import StableGround
from ifma.geometry.box import Box
from ifma.geometry.relief import local_extremes
from ifma.io.placed import cells_under, coarsened
from ifma.progress import Progress

_SITES, _SITE_PX, _LONGEST_REACH_PX = 36, 192, 200
# From this cell size a reference is a global DEM, which shows no buildings and flattens water.
COARSE_M = 8
_WIDEST_CLUTTER_M = 80


@dataclass(frozen=True)
class Patch:
    """`dsm` covers `box` and `reach` cells around it, on `fineness` sub-cells to a side.

    Each holds the mean over a whole cell around it. `clutter` is the part that stands on the ground.
    """

    box: Box
    reference: np.ndarray
    dsm: np.ndarray
    clutter: np.ndarray | None
    reach: int
    fineness: int

    def at(self, fine: np.ndarray, shift: np.ndarray) -> np.ndarray:
        """`dsm` or `clutter` at the box's cells plus `shift`."""
        step = self.fineness
        start = step * (self.reach + shift.clip(-self.reach, self.reach - 1)) + step // 2
        start = start.round(3)  # At a whole cell, its neighbours' holes should not count.
        (left, top), (across, down) = np.floor(start).astype(int), (start % 1).astype(np.float32)
        total = np.zeros(self.box.shape, np.float32)
        for row, row_weight in ((top, 1 - down), (top + 1, down)):
            for column, weight in ((left, 1 - across), (left + 1, across)):
                if row_weight * weight:
                    total += (
                        row_weight
                        * weight
                        * fine[row::step, column::step][: self.box.height, : self.box.width]
                    )
        return total


class Patches:
    """On `grid`: the reference's cells, joined until they are no finer than the DSM's.

    The reference's heights are in the DSM's datum, if both declare theirs.
    """

    def __init__(
        self,
        dsm: Dsm,
        reference: HeightRaster,
        stable: StableGround,
        geoid: object,
        reach_m: float,
        progress: Progress,
    ) -> None:
        self._own, self._reference, self._stable = dsm.heights.placement, reference, stable
        overlap = cells_under(reference.placement, self._own, dsm.heights.path) & reference.placement.box
        if not overlap.area:
            raise InputError(
                f"{dsm.heights.path} and {reference.path} do not overlap. Give two surfaces of the same "
                "place, and check both CRSs."
            )
        cell_m = reference.placement.cropped(overlap).cell_m
        joined = max(round(self._own.cell_m / cell_m), int(np.ceil(reach_m / _LONGEST_REACH_PX / cell_m)), 1)
        self.grid = coarsened(reference.placement.cropped(overlap), joined)
        self.is_coarse = self.grid.cell_m >= COARSE_M and self.grid.cell_m > 3 * self._own.cell_m
        self.reach = 2 * int(reach_m / self.grid.cell_m / 2) + 4
        self._fineness = (
            5 if self.is_coarse else 3 if self.grid.cell_m > max(1.9, 2.5 * self._own.cell_m) else 1
        )
        # A coarse cell's mean is truer with its filled cells than without.
        self._dsm = dsm.heights if self.is_coarse else dsm.measured
        self.to_dsm = self.grid.to(self._own)
        self.datum_change = DatumChange(dsm.heights, reference, self.grid, self.grid.box, geoid)
        read = lru_cache(2 * _SITES)(self._read)

        def heights(box: Box) -> np.ndarray:
            return read(box).at(read(box).dsm, np.zeros(2))

        progress.report(0.03, "Finding stable ground")
        side_px = _SITE_PX if self._fineness == 1 else _SITE_PX // 2
        readers = heights, self._allowed_reference
        sites = choose_sites(self.grid.box, dsm.heights.image, reference.image, readers, side_px, _SITES)
        self.all = [read(site) for site in sites]

    def _allowed_reference(self, box: Box) -> np.ndarray:
        heights = self._reference.seen_through(self.grid.to(self._reference.placement), box, smoothly=True)
        allowed = self._stable.allows(self.grid, box)
        if self.is_coarse:
            low, high = local_extremes(heights, 5)
            is_water = cv2.dilate((low == high).view(np.uint8), np.ones((5, 5), np.uint8)) > 0
            allowed &= ~is_water | (is_water.mean() > 0.9)
        return np.where(allowed, heights - self.datum_change.over(box), np.float32(np.nan))

    def _read(self, box: Box) -> Patch:
        step, around = self._fineness, box.grown(self.reach)
        fine_box = Box(*(step * edge for edge in (around.left, around.top, around.right, around.bottom)))
        fine = self._dsm.seen_through(
            lambda cells: self.to_dsm((cells - step // 2) / step), fine_box, smoothly=True
        )
        clutter = None
        if self.is_coarse:
            clutter = _cell_means(fine - opened(fine, _WIDEST_CLUTTER_M * step / self.grid.cell_m), step)
        return Patch(box, self._allowed_reference(box), _cell_means(fine, step), clutter, self.reach, step)


def _cell_means(fine: np.ndarray, step: int) -> np.ndarray:
    if step == 1:
        return fine
    known = np.isfinite(fine)
    total, share = (
        cv2.blur(own, (step, step))
        for own in (np.where(known, fine, np.float32(0)), known.astype(np.float32))
    )
    # On a slope, the mean of a part of a cell is not the cell's.
    return total / np.where(share > 0.85, share, np.float32(np.nan))
