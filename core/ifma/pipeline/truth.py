"""A reference DSM as the true disparity of a rectified pair."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ifma.evaluation.references import HeightRaster
from ifma.geometry.box import Box, transform
from ifma.geometry.placement import WGS84, Mapping
from ifma.geometry.rays import Rays
from ifma.geometry.rectification import Rectification
from ifma.geometry.rpc import Rpc
from ifma.io.heights import wall_m


@dataclass(frozen=True)
class TruthProjector:
    """The cameras put the reference's cell c at c + `shift`, and higher by `rise_m` of its degrees.

    The surface lies within `range_px`.
    """

    reference: HeightRaster
    shift: np.ndarray
    rise_m: Mapping
    cameras: tuple[Rpc, Rpc]
    rectification: Rectification
    range_px: tuple[float, float]

    def project(self, box: Box) -> np.ndarray:
        """Float32 `2 x H x W`: disparity, and 1 where the right view is blocked. NaN where unknown."""
        return np.stack(list(self._layers(box)), dtype=np.float32)

    def disparity(self, box: Box) -> np.ndarray:
        return next(self._layers(box)).astype(np.float32)

    def _layers(self, box: Box) -> Iterator[np.ndarray]:
        extremes = [self.rectification.height_at(limit) for limit in self.range_px]
        # Wide enough for what stands in the way of the right view, too.
        lattice = box.grown(int(np.ptp(self.range_px))).lattice(3)
        reach = np.concatenate([self._follow(lattice, height_m) for height_m in extremes])
        window = Box.around(reach[:, :2]).grown(2) & self.reference.placement.box
        heights_m = self.reference.read(window)
        if np.isnan(heights_m).all():
            yield from np.full((2, *box.shape), np.nan)
            return
        heights_m = heights_m + float(self.rise_m(self._ground(box.centre[None], extremes[0])[:, :2])[0])
        corner, wall = (window.left, window.top, 0), wall_m(self.reference.placement.cell_m)
        rays = Rays.through(box, lambda pixels, at_m: self._follow(pixels, at_m) - corner, heights_m, wall)
        seen_m, rate = rays.hits_m(), rays.rate
        seen = rays.at_top - rate * (rays.top_m - seen_m)
        yield seen[2]
        # The right pixel stays put when the left column moves as much as the disparity does.
        right_lean = rate[:2] + np.gradient(rays.at_top[:2], axis=2) * rate[2]
        right_rays = replace(rays, at_top=seen[:2] + right_lean * (rays.top_m - seen_m), rate=right_lean)
        occluded = (right_rays.hits_m() - seen_m) * rate[2] > 1
        yield np.where(np.isnan(seen_m), np.nan, occluded)

    def _ground(self, pixels: np.ndarray, height_m: float) -> np.ndarray:
        return self.cameras[0].localise(transform(np.linalg.inv(self.rectification.left), pixels), height_m)

    def _follow(self, pixels: np.ndarray, height_m: float) -> np.ndarray:
        """The reference's column and row, and the disparity, where these left pixels' rays pass a height."""
        ground = self._ground(pixels, height_m)
        disparity = pixels[:, 0] - transform(self.rectification.right, self.cameras[1].project(ground))[:, 0]
        return np.column_stack(
            [self.reference.placement.from_map(ground[:, :2], WGS84) - self.shift, disparity]
        )
