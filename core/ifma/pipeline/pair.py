"""A stereo pair of RPC images, and the checks that it can give heights."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box, transform
from ifma.geometry.rectification import Rectification, rectify_area
from ifma.geometry.rpc import Rpc
from ifma.geometry.viewing import convergence_deg, footprint, local_metres, pixel_size_m, shared_area
from ifma.io.images import Image, Warped
from ifma.pipeline.epipolar import EpipolarPair

LEAST_CONVERGENCE_DEG = 2.0
LARGEST_POINTING_ERROR_PX = 56
MOST_PIXELS = 100_000_000
_SMALLEST_SIDE_PX = 96


@dataclass(frozen=True)
class StereoPair:
    """`heights_m` bounds the terrain: at first by the RPCs' own range, later by tie points."""

    images: tuple[Image, Image]
    cameras: tuple[Rpc, Rpc]
    heights_m: tuple[float, float]

    @property
    def names(self) -> str:
        return f"{self.images[0].path} and {self.images[1].path}"

    @cached_property
    def overlap(self) -> np.ndarray:
        """The corners of the left pixels that the right image may see, `N x 2`."""
        seen = footprint(self.cameras[1], self.images[1].box.grown(LARGEST_POINTING_ERROR_PX), self.heights_m)
        return shared_area(self.images[0].box.corners, self.cameras[0].project(seen))

    @cached_property
    def centre(self) -> np.ndarray:
        """A ground point in the middle of the overlap."""
        return self.cameras[0].localise(self.overlap.mean(0), sum(self.heights_m) / 2)

    def convergence_deg(self) -> float:
        return convergence_deg(self.cameras, self.centre)

    def pixel_m(self) -> float:
        return pixel_size_m(self.cameras[0], self.centre)

    def rectify(self, pixels: np.ndarray, heights_m: tuple[float, float]) -> Rectification:
        return rectify_area(*self.cameras, pixels, heights_m)

    def frame(self) -> tuple[Rectification, Box]:
        """One rectification for the whole overlap, and the box that the overlap fills in it."""
        rectification = self.rectify(Box.around(self.overlap).lattice(7), self.heights_m)
        return rectification, Box.around(transform(rectification.left, self.overlap))

    def seen_through(self, rectification: Rectification) -> EpipolarPair:
        return EpipolarPair(
            Warped(self.images[0], rectification.left), Warped(self.images[1], rectification.right)
        )


def check_two_images(left: Image, right: Image) -> None:
    if left.path.samefile(right.path):
        raise InputError(f"{left.path} was given twice. Give two images of one place, from different angles.")
    for image in (left, right):
        if min(image.box.shape) < _SMALLEST_SIDE_PX:
            raise InputError(
                f"{image.path} is too small to match. Give at least {_SMALLEST_SIDE_PX} px on a side."
            )


def checked_pair(left: Image, right: Image) -> StereoPair:
    """Raises InputError for whatever the headers alone show to be wrong."""
    check_two_images(left, right)
    cameras = left.camera(), right.camera()
    lows, highs = zip(*(camera.height_range_m for camera in cameras), strict=True)
    # RPCs of small crops often state less than the terrain's range.
    pair = StereoPair((left, right), cameras, (max(min(lows) - 200, -700), min(max(highs) + 200, 9200)))
    # An RPC means nothing far from its image, so compare footprints before projecting one into the other.
    grounds = [
        footprint(camera, image.box, pair.heights_m)
        for camera, image in zip(cameras, pair.images, strict=True)
    ]
    if not np.isfinite(grounds).all() or pair.heights_m[0] >= pair.heights_m[1]:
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
    if (pixels := Box.around(pair.overlap).area) > MOST_PIXELS:
        raise InputError(
            f"{pair.names} overlap in {pixels / 1e6:.0f} million pixels, and the limit is "
            f"{MOST_PIXELS // 10**6} million. Crop the left image: gdal_translate -srcwin keeps its RPC."
        )
    return pair
