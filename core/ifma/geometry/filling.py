"""Filling holes in rasters of height or disparity from the values around them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ifma.compiled import compiled

# Quantiles of the values around a hole. Matchers fatten roofs, so even a small hole leans low.
GROUND_SIDE, LOW_MIDDLE = 0.2, 0.3
_DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
# Values on a hole's very edge are the least sure, often part of a wall, so look a little past it.
_PAST_THE_EDGE = 2


class Donors(NamedTuple):
    """Flat indices of filled cells and of the cells that they copy, and the spread of the values around."""

    holes: np.ndarray
    sources: np.ndarray
    spread: np.ndarray


def find_donors(values: np.ndarray, holes: np.ndarray, quantile: float, reach: int) -> Donors:
    """Rank the nearest values in eight directions, at most `reach` away, and take the one at `quantile`."""
    return Donors(*_find_donors(np.ascontiguousarray(values), np.flatnonzero(holes), quantile, reach))


@compiled
def _find_donors(
    values: np.ndarray, holes: np.ndarray, quantile: float, reach: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    height, width = values.shape
    sources, spread = np.full(len(holes), -1), np.zeros(len(holes), np.float32)
    found, places = np.empty(8, np.float32), np.empty(8, np.int64)
    for index, hole in enumerate(holes):
        count = 0
        for dy, dx in _DIRECTIONS:
            y, x, place, inside = hole // width, hole % width, -1, 0
            for _ in range(reach):
                y, x = y + dy, x + dx
                if not (0 <= y < height and 0 <= x < width) or inside > _PAST_THE_EDGE:
                    break
                if not np.isnan(values[y, x]):
                    place, inside = y * width + x, inside + 1
                elif inside:
                    break
            if place >= 0:
                value, slot = values[place // width, place % width], count
                while slot and found[slot - 1] > value:
                    found[slot], places[slot], slot = found[slot - 1], places[slot - 1], slot - 1
                found[slot], places[slot], count = value, place, count + 1
        if count:
            rank = int(quantile * count)
            sources[index] = places[rank]
            for other in range(count):
                spread[index] += abs(found[other] - found[rank]) / count
    return holes[sources >= 0], sources[sources >= 0], spread[sources >= 0]


@compiled
def occluded_gaps(disparity: np.ndarray) -> np.ndarray:
    """NaN runs about as wide as the step up on their right, which hides them from the right view."""
    hidden = np.zeros(disparity.shape, np.bool_)
    for y in range(disparity.shape[0]):
        last = -1
        for x in range(disparity.shape[1]):
            if not np.isnan(disparity[y, x]):
                step = disparity[y, x] - disparity[y, last]
                if last >= 0 and step > 2 and 0.6 * step - 2 < x - last - 1 < 1.2 * step + 8:
                    hidden[y, last + 1 : x] = True
                last = x
    return hidden
