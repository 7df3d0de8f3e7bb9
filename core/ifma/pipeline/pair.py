"""A stereo pair of RPC images, and the checks that it can give heights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from ifma.errors import InputError
from ifma.geometry.box import Box, transform
from ifma.geometry.rectification import Rectification, rectify_area
from ifma.geometry.rpc import Rpc
from ifma.geometry.viewing import convergence_deg, footprint, local_metres, pixel_size_m, shared_area
from ifma.io.areas import Area, hull_of
from ifma.io.images import Image, Warped
from ifma.io.opening import is_same_image
from ifma.pipeline.epipolar import EpipolarPair
from ifma.pipeline.terrain import LAND_HEIGHTS_M, Terrain

LEAST_CONVERGENCE_DEG = 2.0
LARGEST_POINTING_ERROR_PX = 56
# Of a rectified pair, which is held in memory.
MOST_PIXELS = 100_000_000
_SMALLEST_SIDE_PX = 96
# A left image may be this much finer than the right before it is matched at a coarser scale.
_FINER = 1.3
# Roofs this far above the terrain are still looked for when they lean out of the area of interest.
_TOWERS_M = 200


@dataclass(frozen=True)
class StereoPair:
    """`heights_m` bounds the terrain: at first by the RPCs' own range or a DEM, later by tie points."""

    images: tuple[Image, Image]
    cameras: tuple[Rpc, Rpc]
    heights_m: tuple[float, float]
    area: Area | None = None
    terrain: Terrain | None = None

    @property
    def names(self) -> str:
        return f"{self.images[0].path} and {self.images[1].path}"

    @cached_property
    def overlap(self) -> np.ndarray:
        """The corners of the left pixels that the right image may see, inside any area: `N x 2`."""
        seen = footprint(self.cameras[1], self.images[1].box.grown(LARGEST_POINTING_ERROR_PX), self.heights_m)
        shared = shared_area(self.images[0].box.corners, self.cameras[0].project(seen))
        if self.area is None or not len(shared):
            return shared
        wanted = shapely.get_coordinates(shapely.convex_hull(self.area.near(self.ground_under(shared))))
        if not len(wanted):
            return wanted
        corners = np.concatenate([np.insert(wanted, 2, height_m, 1) for height_m in self._reach_m])
        return shared_area(shared, self.cameras[0].project(corners))

    @cached_property
    def centre(self) -> np.ndarray:
        """A ground point in the middle of the overlap."""
        return self.cameras[0].localise(self.overlap.mean(0), sum(self.heights_m) / 2)

    @cached_property
    def shrink(self) -> float:
        """Left pixels in a rectified one. Detail that the right image lacks cannot be matched."""
        left_m, right_m = (pixel_size_m(camera, self.centre) for camera in self.cameras)
        return right_m / left_m if right_m > _FINER * left_m else 1

    @property
    def _reach_m(self) -> tuple[float, float]:
        return self.heights_m[0], self.heights_m[1] + _TOWERS_M

    def ground_under(self, pixels: np.ndarray) -> np.ndarray:
        """Points whose hull holds whatever these left pixels may see."""
        return self.cameras[0].localise(pixels, np.array(self._reach_m)[:, None]).reshape(-1, 3)

    def wants(self, pixels: np.ndarray) -> bool:
        """Whether these left pixels may see any of the area."""
        return self.area is None or len(self.area.near(self.ground_under(pixels))) > 0

    def is_blank(self, pixels: np.ndarray) -> bool:
        """Whether the left image has no data around these pixels. Far cheaper than failing to match."""
        box = Box.around(pixels) & self.images[0].box
        return not any((np.abs(self.images[0].read(part)) > 0).any() for part in box.tiles(512) if box.area)

    def dem_range_under(self, pixels: np.ndarray) -> tuple[float, float] | None:
        """None without a DEM, or where it has a gap."""
        return self.terrain.range_under(self.cameras[0], pixels, self.heights_m) if self.terrain else None

    def outline(self, level_m: float, origin: np.ndarray) -> shapely.Geometry:
        """The wanted ground that both images see at this height, in degrees near `origin`."""
        first, second = (
            hull_of(footprint(camera, image.box, (level_m,)), origin)
            for camera, image in zip(self.cameras, self.images, strict=True)
        )
        shared = shapely.intersection(first, second)
        if self.area is None or not shared.area:
            return shared
        return shapely.union_all(self.area.near(shapely.get_coordinates(shared)))

    def likeliest_height_m(self) -> float:
        """The middle of the possible ones, unless the images overlap much more at another, as crops do."""
        levels_m = np.linspace(*self.heights_m, 33)
        areas = [self.outline(level_m, self.centre).area for level_m in levels_m]
        return float(levels_m[np.argmax(areas * (1 - np.abs(np.linspace(-0.2, 0.2, len(levels_m)))))])

    def convergence_deg(self) -> float:
        return convergence_deg(self.cameras, self.centre)

    def pixel_m(self) -> float:
        """Of a rectified pixel."""
        return pixel_size_m(self.cameras[0], self.centre) * self.shrink

    def rectify(self, pixels: np.ndarray, heights_m: tuple[float, float]) -> Rectification:
        return rectify_area(*self.cameras, pixels, heights_m).shrunk(self.shrink)

    def frame(self) -> tuple[Rectification, Box]:
        """One rectification for the whole overlap, and the box that the overlap fills in it."""
        rectification = self.rectify(Box.around(self.overlap).grown(8).lattice(7), self.heights_m)
        return rectification, Box.around(transform(rectification.left, self.overlap))

    def seen_through(self, rectification: Rectification) -> EpipolarPair:
        return EpipolarPair(
            Warped(self.images[0], rectification.left), Warped(self.images[1], rectification.right)
        )


def check_two_images(left: Image, right: Image) -> None:
    if is_same_image(left.path, right.path):
        raise InputError(f"{left.path} was given twice. Give two images of one place, from different angles.")
    for image in (left, right):
        if min(image.box.shape) < _SMALLEST_SIDE_PX:
            raise InputError(
                f"{image.path} is too small to match. Give at least {_SMALLEST_SIDE_PX} px on a side."
            )


def possible_heights_m(cameras: tuple[Rpc, Rpc]) -> tuple[float, float]:
    lows, highs = zip(*(camera.height_range_m for camera in cameras), strict=True)
    # RPCs of small crops often state less than the terrain's range.
    return max(min(lows) - 200, LAND_HEIGHTS_M[0]), min(max(highs) + 200, LAND_HEIGHTS_M[1])


def checked_pair(
    left: Image, right: Image, area: Area | None = None, terrain: Terrain | None = None
) -> StereoPair:
    """Raises InputError for whatever the headers and a DEM show to be wrong."""
    check_two_images(left, right)
    cameras = left.camera(), right.camera()
    heights_m = possible_heights_m(cameras)
    if terrain and heights_m[0] < heights_m[1]:
        heights_m = terrain.range_of(left, heights_m)
    pair = StereoPair((left, right), cameras, heights_m, None, terrain)
    # An RPC means nothing far from its image, so compare footprints before projecting one into the other.
    grounds = [
        footprint(camera, image.box, heights_m) for camera, image in zip(cameras, pair.images, strict=True)
    ]
    if not np.isfinite(grounds).all() or heights_m[0] >= heights_m[1]:
        raise InputError(f"{pair.names} have RPCs with impossible heights. Give the RPCs as delivered.")
    first, second = (local_metres(ground, grounds[0][0])[:, :2] for ground in grounds)
    if not len(shared_area(first, second)) or not len(pair.overlap):
        distance_km = np.linalg.norm(first.mean(0) - second.mean(0)) / 1000
        raise InputError(
            f"{pair.names} do not overlap: their centres are about {distance_km:.1f} km apart. "
            "Give two images of one place."
        )
    if (convergence := pair.convergence_deg()) < LEAST_CONVERGENCE_DEG:
        raise InputError(
            f"{pair.names} have a convergence angle of {convergence:.1f}°, too small for heights"
            f"{' (they may be the same image)' if convergence < 0.05 else ''}. "
            f"Give views at least {LEAST_CONVERGENCE_DEG:g}° apart; 10° to 30° is best."
        )
    return within(pair, area)


def within(pair: StereoPair, area: Area | None) -> StereoPair:
    limited = replace(pair, area=area)
    if area and not len(limited.overlap):
        around = "around longitude {:.4f}, latitude {:.4f}".format(*replace(pair, area=None).centre)
        raise InputError(
            f"{area.name} lies outside the overlap of {pair.names}, {around}. Give an area inside it."
        )
    return limited
