"""How a camera looks at the ground: footprints, pixel size, lines of sight."""

from __future__ import annotations

import numpy as np
import shapely

from ifma.geometry.box import Box
from ifma.geometry.rpc import Rpc

_EQUATOR_RADIUS_M, _ECCENTRICITY_SQUARED = 6378137.0, 6.69437999014e-3


def local_metres(ground: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """East, north and up from `origin`, on its tangent plane."""
    latitude = np.radians(origin[1])
    flattening = 1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    normal_m = _EQUATOR_RADIUS_M / np.sqrt(flattening)
    radii_m = normal_m * np.cos(latitude), normal_m * (1 - _ECCENTRICITY_SQUARED) / flattening
    offset = ground - origin
    offset[..., 0] -= 360 * np.round(offset[..., 0] / 360)
    return offset * (*np.radians(radii_m), 1)


def line_of_sight(camera: Rpc, ground: np.ndarray) -> np.ndarray:
    """The unit vector (east, north, up) from a ground point towards the satellite."""
    direction = local_metres(camera.localise(camera.project(ground), ground[2] + 100), ground)
    return direction / np.linalg.norm(direction)


def angle_deg(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.degrees(np.arctan2(np.linalg.norm(np.cross(first, second)), first @ second)))


def convergence_deg(cameras: tuple[Rpc, Rpc], ground: np.ndarray) -> float:
    return angle_deg(*(line_of_sight(camera, ground) for camera in cameras))


def pixel_size_m(camera: Rpc, ground: np.ndarray) -> float:
    """The side of a square with a pixel's area on the ground."""
    steps = camera.localise(camera.project(ground) + np.eye(2), ground[2])
    return float(np.sqrt(abs(np.linalg.det(local_metres(steps, ground)[:, :2]))))


def footprint(camera: Rpc, box: Box, heights_m: tuple[float, ...]) -> np.ndarray:
    """The ground points of the box's corners at each height, `N x 3`."""
    return camera.localise(box.corners, np.array(heights_m)[:, None]).reshape(-1, 3)


def shared_area(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The corners, `N x 2`, of what two point sets' convex hulls share; none when they are apart."""
    shared = shapely.intersection(*(shapely.multipoints(points).convex_hull for points in (first, second)))
    return shapely.get_coordinates(shared.convex_hull)[:-1] if shared.area else np.empty((0, 2))
