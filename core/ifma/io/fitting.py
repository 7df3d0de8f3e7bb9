"""Fitting a stated RPC to the image at hand, which may be a crop of the scene or not its image at all."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from rasterio.crs import CRS
from rasterio.transform import Affine
from rasterio.warp import transform as reproject_points

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.rpc import Rpc
from ifma.io.products import Product, is_later_piece
from ifma.io.rpc_files import StatedRpc

_SIDE = 9
_ROUND_TRIP_PX = 0.01
_MOST_DOMAINS = 10
# Far more than any satellite's pointing error.
_ELSEWHERE_PX = 500
_CROP_REMEDY = (
    "Give this image's own RPC, or crop the scene with gdal_translate -srcwin, which moves the RPC along."
)


def is_on_map(crs: CRS | None) -> bool:
    return bool(crs and (crs.is_projected or crs.is_geographic))


def place_in_scene(crs: CRS | None, transform: Affine, product: Product | None) -> Affine:
    """From the image's pixel corners to its scene's. Maps have north up, so rows that count up are pixels."""
    if product:
        return Affine.translation(*product.corner_px)
    in_pixels = not is_on_map(crs) and transform.b == transform.d == 0 and min(transform.a, transform.e) > 0
    return transform if in_pixels else Affine.identity()


def fitted(stated: StatedRpc, path: Path, box: Box, place: Affine) -> tuple[Rpc, list[str]]:
    """The camera in the image's own pixels, and notes on what was assumed."""
    camera, size = stated.camera, np.array([box.width, box.height])
    step, corner = np.array([place.a, place.e]), np.array([place.c, place.f])
    named = "its RPC" if stated.files[0] == path else f"the RPC in {stated.files[0].name}"
    start, span = camera.pixel_offset - abs(camera.pixel_scale), 2 * abs(camera.pixel_scale)
    spans_a_scene = (abs(start) < 0.05 * span).all()
    extent = span if stated.size_px is None else stated.size_px
    reach = (corner + step * size) / extent
    # Cropping with GDAL moves the RPC, after which the rows that it spans start near -corner instead of 0.
    unmoved = np.hypot(*corner) > 1 and np.hypot(*start) < np.hypot(*(start + corner)) and reach.max() < 1.05
    mismatch = (
        f"{path} is {box.width:,} x {box.height:,} px, but {named} is for a scene of about "
        f"{extent[0]:,.0f} x {extent[1]:,.0f} px"
    )
    notes = []
    if not place.is_identity and (stated.for_scene or unmoved):
        if stated.size_px is not None and reach.max() > 1.05:
            raise InputError(f"{mismatch}, which its offset puts it outside. {_CROP_REMEDY}")
        offset = (camera.pixel_offset + 0.5 - corner) / step - 0.5
        camera = replace(camera, pixel_offset=offset, pixel_scale=camera.pixel_scale / step)
        notes.append(
            f"{path.name} starts at column {corner[0]:g}, row {corner[1]:g} of the scene of {named}."
        )
    elif stated.size_px is not None:
        if (abs(size - extent) > 0.02 * extent + 32).any():
            raise InputError(f"{mismatch}, and nothing places it in that scene. {_CROP_REMEDY}")
    elif spans_a_scene and (size > 1.5 * span).any():
        raise InputError(f"{mismatch}. {_CROP_REMEDY}")
    elif spans_a_scene and (size < 0.7 * span).any():
        if is_later_piece(path):
            raise InputError(f"{mismatch}. Put the product's DIM_*.XML or .TIL beside it, to place it.")
        notes.append(f"{mismatch}. It is taken for that scene's top left corner.")
    if not _inverts(camera, box):
        raise InputError(f"{path}: {named} does not place its pixels on the ground. {_CROP_REMEDY}")
    return camera, notes


def _inverts(camera: Rpc, box: Box) -> bool:
    pixels = box.grown(1).lattice(_SIDE)
    with np.errstate(all="ignore"):
        ground = camera.localise(pixels, camera.ground_offset[2])
        returns = np.abs(camera.project(ground) - pixels).max() < _ROUND_TRIP_PX
        # A rational function can also return by another branch: far outside its domain, or with a fold.
        inside = np.abs((ground - camera.ground_offset) / camera.ground_scale).max() < _MOST_DOMAINS
        lattice = ground.reshape(_SIDE, _SIDE, 3)
        turns = np.cross(np.diff(lattice, axis=0)[:, 1:], np.diff(lattice, axis=1)[1:])[..., 2]
    return bool(returns and inside and abs(ground[:, 1]).max() <= 90 and np.ptp(np.sign(turns)) == 0)


def centre_on_map(box: Box, crs: CRS, transform: Affine) -> np.ndarray:
    """Longitude and latitude."""
    east, north = transform * (box.width / 2, box.height / 2)
    return np.ravel(reproject_points(crs, "EPSG:4326", [east], [north]))


def looks_elsewhere(camera: Rpc, box: Box, centre: np.ndarray) -> bool:
    """Whether the camera sees a longitude and latitude far from the image's centre at every height."""
    ground = np.column_stack([np.tile(centre, (50, 1)), np.linspace(*camera.height_range_m)])
    with np.errstate(all="ignore"):
        return not (np.hypot(*(camera.project(ground) - box.centre).T) < _ELSEWHERE_PX).any()
