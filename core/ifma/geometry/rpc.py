"""The rational polynomial camera, in float64.

Pixels are (column, row) on the last axis, with integers at pixel centres: GDAL's are these plus 0.5.
Ground points are (longitude, latitude, height): degrees, and metres above the WGS84 ellipsoid.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ifma.geometry.cubic import Cubic, cubic_terms

_NEWTON_STEPS = 20
_TOLERANCE_PX = 1e-6


@dataclass(frozen=True)
class Rpc:
    """`numerators` and `denominators` are `20 x 2`, for column and row."""

    ground_offset: np.ndarray
    ground_scale: np.ndarray
    pixel_offset: np.ndarray
    pixel_scale: np.ndarray
    numerators: np.ndarray
    denominators: np.ndarray
    # Pixels added for each unit of normalised longitude and latitude. No file format holds this.
    drift: np.ndarray = field(default_factory=lambda: np.zeros((2, 2)))

    @classmethod
    def fit(cls, ground: np.ndarray, pixels: np.ndarray) -> Rpc:
        """A camera with unit denominators through `N x 3` ground points and their pixels."""
        offset, scale = (pixels.max(0) + pixels.min(0)) / 2, np.ptp(pixels, axis=0) / 2
        cubic = Cubic.fit(ground, (pixels - offset) / scale)
        return cls(cubic.centre, cubic.scale, offset, scale, cubic.coefficients, np.eye(20)[:, [0, 0]])

    @property
    def height_range_m(self) -> tuple[float, float]:
        middle, reach = float(self.ground_offset[2]), abs(float(self.ground_scale[2]))
        return middle - reach, middle + reach

    def shifted(self, offset_px: np.ndarray, drift: np.ndarray | float = 0) -> Rpc:
        """The camera whose projections lie `offset_px` further on."""
        return replace(self, pixel_offset=self.pixel_offset + offset_px, drift=self.drift + drift)

    def project(self, ground: np.ndarray) -> np.ndarray:
        centred = np.asarray(ground, np.float64) - self.ground_offset
        centred[..., 0] -= 360 * np.round(centred[..., 0] / 360)
        return self._project_normalised(centred / self.ground_scale)

    def localise(self, pixels: np.ndarray, height_m: np.ndarray | float) -> np.ndarray:
        """The ground point that each pixel sees at a height; NaN where Newton's method finds none."""
        pixels = np.asarray(pixels, np.float64)
        point = np.zeros((*np.broadcast_shapes(pixels.shape[:-1], np.shape(height_m)), 3))
        point[..., 2] = (height_m - self.ground_offset[2]) / self.ground_scale[2]
        step = 1e-6
        with np.errstate(all="ignore"):
            for _ in range(_NEWTON_STEPS):
                here = self._project_normalised(point)
                miss = pixels - here
                if not (np.abs(miss) > _TOLERANCE_PX).any():
                    break
                east, north = (
                    (self._project_normalised(point + step * axis) - here) / step for axis in np.eye(3)[:2]
                )
                determinant = _cross(east, north)
                point[..., 0] += _cross(miss, north) / determinant
                point[..., 1] += _cross(east, miss) / determinant
        point[~(np.abs(miss) < 1e3 * _TOLERANCE_PX).all(-1)] = np.nan
        return point * self.ground_scale + self.ground_offset

    def _project_normalised(self, point: np.ndarray) -> np.ndarray:
        terms = cubic_terms(*np.moveaxis(point, -1, 0))
        ratios = (terms @ self.numerators) / (terms @ self.denominators)
        return ratios * self.pixel_scale + self.pixel_offset + point[..., :2] @ self.drift


def _cross(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]
