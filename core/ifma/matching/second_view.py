"""A second opinion on an unsure match, from matching again with the other view as the reference.

The two err in different places: each spreads roofs over the ground that only it can see.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ifma.compiled import compiled
from ifma.matching.matcher import Match

# The mean expected error from which a second match is worth its time, and the most that one pixel adds.
_UNSURE_PX, _HOPELESS_PX = 0.6, 8
_SAME_SURFACE_PX, _STEP_PX = 1.5, 2.5
# Unsure estimates stand too high more often than too low, so the higher must be this many times surer.
_HANDICAP = 3


def is_unsure(match: Match, valid: np.ndarray) -> bool:
    errors_px = match.uncertainty[::4, ::4][valid[::4, ::4]]
    return bool(errors_px.size and errors_px.clip(max=_HOPELESS_PX).mean() > _UNSURE_PX)


def with_second_view(
    match: Match, left: np.ndarray, strip: np.ndarray, run: Callable[[np.ndarray, np.ndarray], Match]
) -> Match:
    """`run` matches a left image and a strip of these same shapes."""
    width, count = left.shape[1], strip.shape[1] - left.shape[1]
    first = count - int(np.clip(np.median(match.disparity[::4, ::4]), 0, count))
    padded = np.pad(left, [(0, 0), (count, count), (0, 0)][: left.ndim], constant_values=np.nan)
    # Turning both images over keeps the polarity, and shows the network the scene another way up.
    reference = _turned(strip[:, first : first + width])
    second = run(reference, _turned(padded[:, first : first + width + count]))
    seen = np.isfinite(reference if reference.ndim == 2 else reference[..., 0])
    disparity = _turned(np.where(seen, second.disparity, np.float32(np.nan)))
    return _merged(match, *_in_left_view(disparity, _turned(second.uncertainty), first - count))


def _turned(raster: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(raster[::-1, ::-1])


def _merged(match: Match, other: np.ndarray, other_error: np.ndarray) -> Match:
    """The weighted mean where the two agree, and else one of them: never a height between roof and ground."""
    own, error = match.disparity, match.uncertainty
    gap, share = other - own, error / (error + other_error)
    agrees = np.abs(gap) < _SAME_SURFACE_PX
    yields = np.where(gap < 0, other_error / _HANDICAP, other_error * _HANDICAP) < error
    disparity = np.where(agrees, own + share * gap, np.where(yields, other, own))
    uncertainty = np.where(agrees, 2 * share * other_error, np.where(yields, other_error, error))
    return Match(disparity, uncertainty, match.measured, match.steps)


@compiled
def _in_left_view(disparity: np.ndarray, uncertainty: np.ndarray, offset: int) -> np.ndarray:
    """Column s lands on `s + offset + disparity`, and the highest surface wins. NaN where nothing lands."""
    height, width = disparity.shape
    moved = np.full((2, height, width), np.nan, np.float32)
    for y in range(height):
        for column in range(width):
            own = disparity[y, column]
            if np.isnan(own):
                continue
            for side in (-1, 1):
                # Each half of a pixel slopes towards its neighbour, unless a step lies between them.
                rise = disparity[y, min(max(column + side, 0), width - 1)] - own
                rise = rise if abs(rise) < _STEP_PX else 0.0
                start, length = column + offset + own, side + rise
                low, high = min(start, start + length / 2), max(start, start + length / 2)
                for x in range(max(int(np.ceil(low)), 0), min(int(np.ceil(high)), width)):
                    value = own + rise * (x - start) / length
                    if not value <= moved[0, y, x]:
                        moved[0, y, x], moved[1, y, x] = value, uncertainty[y, column]
    return moved
