"""From disparity to ground points."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ifma.compiled import compiled
from ifma.geometry.box import Box, transform
from ifma.geometry.cubic import Cubic
from ifma.geometry.rectification import Rectification
from ifma.geometry.rpc import Rpc


def triangulate(
    disparity: np.ndarray,
    box: Box,
    cameras: tuple[Rpc, Rpc],
    rectification: Rectification,
    to_map: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Float64 `H x W x 3` points for the rectified pixels of `box`; NaN where the disparity is.

    `to_map` turns `N x 3` ground points into the coordinates wanted. Over a tile, the whole chain from
    (column, row, disparity) is a cubic to within millimetres, so only its samples go through the cameras.
    """
    low_m, high_m = (rectification.height_at(float(extreme(disparity))) for extreme in (np.nanmin, np.nanmax))
    pixels = np.tile(box.grown(8).lattice(5), (5, 1))
    heights_m = np.repeat(np.linspace(low_m - 20, high_m + 20, 5), 25)
    ground = cameras[0].localise(transform(np.linalg.inv(rectification.left), pixels), heights_m)
    sampled = pixels[:, 0] - transform(rectification.right, cameras[1].project(ground))[:, 0]
    cubic = Cubic.fit(np.column_stack([pixels - (box.left, box.top), sampled]), to_map(ground))
    return _evaluate(
        np.ascontiguousarray(disparity), cubic.centre, cubic.scale, np.ascontiguousarray(cubic.coefficients.T)
    )


@compiled
def _evaluate(
    disparity: np.ndarray, centre: np.ndarray, scale: np.ndarray, coefficients: np.ndarray
) -> np.ndarray:
    points = np.empty((*disparity.shape, 3))
    for row in range(disparity.shape[0]):
        y = (row - centre[1]) / scale[1]
        for column in range(disparity.shape[1]):
            x, z = (column - centre[0]) / scale[0], (disparity[row, column] - centre[2]) / scale[2]
            for axis in range(3):
                c = coefficients[axis]
                points[row, column, axis] = (
                    c[0]
                    + x
                    * (
                        c[1]
                        + y * (c[4] + z * c[10])
                        + z * c[5]
                        + x * (c[7] + x * c[11] + y * c[14] + z * c[17])
                    )
                    + y * (c[2] + z * c[6] + y * (c[8] + x * c[12] + y * c[15] + z * c[18]))
                    + z * (c[3] + z * (c[9] + x * c[13] + y * c[16] + z * c[19]))
                )
    return points
