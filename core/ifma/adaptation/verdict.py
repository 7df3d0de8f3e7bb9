"""Whether a new model is better than the old, without labels.

Two measurements of one surface should agree. Blurred ones do too, so they must also share as much detail.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from ifma.adaptation.candidates import Candidate
from ifma.adaptation.matches import match_from_left, seen_from_right
from ifma.adaptation.site_surface import grid_at, ground_at, mosaic_of, piece_of
from ifma.geometry.box import Box, transform
from ifma.geometry.gridding import HEIGHT
from ifma.matching.matcher import Matcher
from ifma.progress import in_threads

BETTER, WORSE, SAME = "better", "worse", "no different"
# Smaller changes may be chance.
_CLEAR_CHANGE = 0.03
# In pixels' widths or in disparity: a blunder counts as no more than this, and so does a hole.
_BLUNDER = 12
_DETAIL_PX = 2
Measurements = tuple[np.ndarray, np.ndarray]


class Agreement(NamedTuple):
    """`detail` is how much of their fine relief two measurements have in common; noise adds nothing to it."""

    disagreement: float
    detail: float


class Trial:
    """Pairs of one site are compared on the ground; a pair on its own, from the left and from the right."""

    def __init__(self, windows: Sequence[tuple[Candidate, Box]], threads: int) -> None:
        sites: dict[int, list[tuple[Candidate, Box]]] = defaultdict(list)
        for pair, box in windows:
            sites[pair.site].append((pair, box))
        self._windows, self._threads = windows, threads
        whole = all(box.height * 2 > box.width for _, box in windows)
        self._sites = [site for site in sites.values() if len(site) > 1 and whole]
        self.unit = "m" if self._sites else "px"
        self._scale = windows[0][0].windows[0].pixel_m if self._sites else 1

    def measure(self, matcher: Matcher) -> list[Measurements]:
        if self._sites:
            return [both for site in self._sites for both in combinations(self._heights(site, matcher), 2)]

        def both_ways(window: tuple[Candidate, Box]) -> Measurements:
            disparity = match_from_left(*window, matcher).disparity
            return disparity, seen_from_right(*window, disparity, matcher)

        return list(in_threads(both_ways, self._windows, self._threads))

    def agreements(self, old: list[Measurements], new: list[Measurements]) -> tuple[Agreement, Agreement]:
        return agreements(old, new, self._scale)

    def _heights(self, site: list[tuple[Candidate, Box]], matcher: Matcher) -> list[np.ndarray]:
        (first, box), grid = site[0], grid_at(site[0][0])
        centre = ground_at(first, box.centre)
        cells = Box.square_at(grid.to_sub_cells(centre[None])[0, :2], min(box.shape))

        def heights_of(window: tuple[Candidate, Box]) -> np.ndarray:
            pair = window[0]
            own = Box.square_at(transform(pair.matrices[0], pair.cameras[0].project(centre)), min(box.shape))
            mosaic = mosaic_of([piece_of(pair, own, match_from_left(pair, own, matcher), grid)], grid)
            if mosaic and mosaic.reaches(cells):
                return mosaic.layers(cells)[HEIGHT]
            return np.full(cells.shape, np.nan, np.float32)

        return list(in_threads(heights_of, site, self._threads))


def agreements(old: list[Measurements], new: list[Measurements], scale: float) -> tuple[Agreement, Agreement]:
    """Over the pixels that either model measured twice. `scale` is a pixel's worth in their unit."""
    sums, pixels = np.zeros((2, 2)), 0
    for own in zip(old, new, strict=True):
        differences = [first - second for first, second in own]
        either = np.isfinite(differences).any(0)
        pixels += int(either.sum())
        for model, difference in enumerate(differences):
            known = np.isfinite(difference)
            offset = np.median(difference[known]) if known.any() else 0
            sums[model, 0] += np.fmin(np.abs(difference - offset), _BLUNDER * scale)[either].sum()
            sums[model, 1] += np.nansum(np.multiply(*(_detail(side, scale) for side in own[model])))
    first, second = (
        Agreement(total, max(shared, 0) ** 0.5) for total, shared in (sums / max(pixels, 1)).tolist()
    )
    return first, second


def verdict(old: Agreement, new: Agreement) -> str:
    keeps_detail = new.detail >= (1 - _CLEAR_CHANGE) * old.detail
    if new.disagreement < (1 - _CLEAR_CHANGE) * old.disagreement and keeps_detail:
        return BETTER
    return SAME if new.disagreement <= (1 + _CLEAR_CHANGE) * old.disagreement and keeps_detail else WORSE


def _detail(surface: np.ndarray, scale: float) -> np.ndarray:
    known = np.isfinite(surface)
    centred = np.where(known, surface - (np.median(surface[known]) if known.any() else 0), 0).astype(
        np.float32
    )
    total, weight = (cv2.GaussianBlur(own, (0, 0), _DETAIL_PX) for own in (centred, known.astype(np.float32)))
    fine = np.clip(centred - total / np.maximum(weight, 1e-6), -_BLUNDER * scale, _BLUNDER * scale)
    return np.where(known, fine, np.nan)
