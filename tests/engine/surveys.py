"""Surfaces with known answers, and the forms in which agencies publish them."""

from dataclasses import dataclass

import laspy
import numpy as np
import rasterio
from pyproj import CRS
from rasterio.transform import from_origin

UTM = "EPSG:32617"
ELLIPSOIDAL = {"VERTICAL_DATUM": "WGS84 ellipsoid"}
US_FOOT_M = 1200 / 3937
CORNER = np.array([436_000.0, 3_357_800.0])
GRID = from_origin(*CORNER, 0.5, 0.5)
SIDE = 200
# Metres east and north of the centre.
EAST_M, NORTH_M = np.meshgrid((np.arange(SIDE) - (SIDE - 1) / 2) / 2, ((SIDE - 1) / 2 - np.arange(SIDE)) / 2)


@dataclass(frozen=True)
class Village:
    """`houses` numbers the cells of each house from 1."""

    ground: np.ndarray
    heights: np.ndarray
    houses: np.ndarray


def village(seed=0):
    rng, houses = np.random.default_rng(seed), np.zeros((SIDE, SIDE), int)
    ground = 20 + 1.5 * np.sin(EAST_M / 23) * np.cos(NORTH_M / 31)
    for number, (row, column) in enumerate(np.ndindex(4, 4), 1):
        top, left = 48 * np.array([row, column]) + rng.integers(6, 20, 2)
        houses[top : top + rng.integers(14, 26), left : left + rng.integers(14, 26)] = number
    return Village(ground, ground + np.append(0, rng.uniform(4, 12, 16))[houses], houses)


def write(path, values, transform=GRID, crs=UTM, tags=None, unit=None):
    shape = {"width": values.shape[1], "height": values.shape[0], "count": 1, "dtype": "float32"}
    with rasterio.open(path, "w", "GTiff", crs=crs, transform=transform, nodata=np.nan, **shape) as raster:
        raster.write(values.astype(np.float32), 1)
        raster.update_tags(**tags or {})
        if unit:
            raster.units = (unit,)
    return path


def as_points(heights, transform=GRID):
    """`3 x N`, at the cells' centres."""
    rows, columns = np.indices(heights.shape).reshape(2, -1) + 0.5
    return np.array([*transform * (columns, rows), heights.ravel()])


def write_cloud(path, points, classes=1, crs=UTM, keys=None):
    """LAS 1.4 with WKT; or 1.2 with these GeoTIFF `keys`."""
    header = (
        laspy.LasHeader(version="1.2", point_format=1)
        if keys
        else laspy.LasHeader(version="1.4", point_format=6)
    )
    header.scales, header.offsets = [0.001] * 3, points.min(1).round()
    if keys:
        entries = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in sorted(keys.items()))]
        header.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", np.array(entries, "<u2").tobytes()))
    elif crs:
        header.add_crs(CRS(crs))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = points
    cloud.classification = np.broadcast_to(classes, points.shape[1]).astype(np.uint8)
    cloud.write(path)
    return path


def write_geoid(path, height_m=-29.5):
    return write(path, np.full((8, 8), height_m), from_origin(-85, 34, 1, 1), "EPSG:4326")
