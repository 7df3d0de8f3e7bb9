"""Census matching costs between a left image and a right strip.

A strip for `count` candidates is `count` columns wider than the left image. Candidate j of left
column x is strip column `x + count - j`, so j grows with disparity and never leaves the strip.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numba.extending import intrinsic

from ifma.compiled import compiled

HALF_WIDTH, HALF_HEIGHT = 4, 3
BITS = (2 * HALF_WIDTH + 1) * (2 * HALF_HEIGHT + 1) - 1
# A little better than chance, so that a surface may run on past the image's edge.
NODATA_COST = round(0.45 * BITS)
_NODATA_CODE = np.uint64(2**64 - 1)


@intrinsic
def _count_bits(_context: Any, value: Any) -> Any:
    return value(value), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


@compiled
def _encode(padded: np.ndarray) -> np.ndarray:
    height, width = padded.shape[0] - 2 * HALF_HEIGHT, padded.shape[1] - 2 * HALF_WIDTH
    codes = np.zeros((height, width), np.uint64)
    for y in range(height):
        code, centre = codes[y], padded[y + HALF_HEIGHT, HALF_WIDTH:]
        for dy in range(2 * HALF_HEIGHT + 1):
            for dx in range(2 * HALF_WIDTH + 1):
                if dy != HALF_HEIGHT or dx != HALF_WIDTH:
                    neighbour = padded[y + dy, dx:]
                    for x in range(width):
                        code[x] = (code[x] << np.uint64(1)) | np.uint64(neighbour[x] < centre[x])
        for x in range(width):
            if np.isnan(centre[x]):
                code[x] = _NODATA_CODE
    return codes


@compiled
def _compare(left: np.ndarray, mirrored_strip: np.ndarray) -> np.ndarray:
    height, width = left.shape
    count = mirrored_strip.shape[1] - width
    costs = np.empty((height, width, count), np.uint8)
    for y in range(height):
        for x in range(width):
            code, cost, candidates = left[y, x], costs[y, x], mirrored_strip[y, width - 1 - x :]
            if code == _NODATA_CODE:
                cost[:] = NODATA_COST
                continue
            for j in range(count):
                differing = np.uint8(_count_bits(code ^ candidates[j]))  # type: ignore[call-arg]
                cost[j] = np.uint8(NODATA_COST) if candidates[j] == _NODATA_CODE else differing
    return costs


def census_costs(left: np.ndarray, strip: np.ndarray) -> np.ndarray:
    """Hamming costs, uint8 `H x W x count`, for float32 images with NaN nodata."""
    margins = ((HALF_HEIGHT, HALF_HEIGHT), (HALF_WIDTH, HALF_WIDTH))
    left_codes, strip_codes = (_encode(np.pad(image, margins, mode="edge")) for image in (left, strip))
    return _compare(left_codes, np.ascontiguousarray(strip_codes[:, ::-1]))
