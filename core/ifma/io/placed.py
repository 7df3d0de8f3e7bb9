"""Where a raster lies on the map."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from pyproj import CRS
from pyproj.exceptions import ProjError
from rasterio.transform import Affine, GCPTransformer

from ifma.errors import InputError
from ifma.geometry.box import Box, translation
from ifma.geometry.placement import CANVAS, WGS84, Mapping, Placement
from ifma.io.images import Image

_DFC2019_ZONES = {"JAX": 32617, "OMA": 32615}


def dfc2019_placing_file(path: Path) -> Path | None:
    """The text file that places a DSM of DFC2019 Track 3, or its classes."""
    text = path.with_name(re.sub("_CLS$", "_DSM", path.stem) + ".txt")
    return text if text.stem.upper().endswith("DSM") and text.is_file() else None


def placement_of(image: Image) -> Placement | None:
    """None for a raster that is only rows and columns."""
    if not image.transform.is_identity and not image.transform.is_degenerate:
        matrix = np.reshape(tuple(image.transform), (3, 3)) @ translation(0.5, 0.5)
        crs = horizontal_part(CRS.from_wkt(image.crs.to_wkt())) if image.crs else None
        placement = Placement(image.box, matrix, crs)
        return None if placement.is_canvas else placement
    text = dfc2019_placing_file(image.path)
    return _placed_by_text(image, text) if text else None


def canvas_placement(box: Box) -> Placement:
    return Placement(box, CANVAS, None)


def drawn_placement(image: Image) -> Placement:
    """Where QGIS draws a raster, which it warps by an RPC at its middle height, or by control points."""
    if placement := placement_of(image):
        return placement
    warp: tuple[CRS, Mapping] | None = None
    anchors = image.georeferencing
    if anchors.get("gcps") and anchors["crs"]:

        def by_points(points: np.ndarray) -> np.ndarray:
            with GCPTransformer(anchors["gcps"]) as transformer:
                return np.transpose(transformer.rowcol(*points.T, op=lambda cell: cell - 0.5)[::-1])

        warp = CRS.from_wkt(anchors["crs"].to_wkt()), by_points
    elif image.has_camera:
        camera = image.camera()
        warp = WGS84, lambda degrees: camera.project(np.insert(degrees, 2, camera.ground_offset[2], 1))
    return replace(canvas_placement(image.box), warp=warp)


def horizontal_part(crs: CRS) -> CRS | None:
    flat = (crs.sub_crs_list[0] if crs.is_compound else crs).to_2d()
    return flat if flat.is_projected or flat.is_geographic else None


def georeferencing_of(placement: Placement) -> dict:
    """Keywords for writing a raster there."""
    if placement.is_canvas:
        return {}
    corner = placement.matrix @ translation(-0.5, -0.5)
    return {"crs": placement.crs and placement.crs.to_wkt(), "transform": Affine(*corner[:2].ravel())}


def _placed_by_text(image: Image, text: Path) -> Placement:
    try:
        east, south, size, cell = map(float, text.read_text(encoding="utf-8-sig").split())
        if not (np.isfinite([east, south, cell]).all() and cell > 0):
            raise ValueError("the cell size must be positive, and every number finite")
    except ValueError as error:
        raise InputError(
            f"{text} cannot place {image.path.name} ({error}). It must hold four numbers, with decimal "
            "points: easting, northing, size and cell size."
        ) from error
    if image.box.shape != (size, size):
        raise InputError(
            f"{text} places {size:g} x {size:g} cells, but {image.path.name} has {image.box.width} x "
            f"{image.box.height}. Give the two files as published."
        )
    zone = _DFC2019_ZONES.get(image.path.name[:3].upper())
    matrix = translation(east, south + size * cell) @ np.diag([cell, cell, 1]) @ CANVAS
    return Placement(image.box, matrix, CRS.from_epsg(zone) if zone else None)


def coarsened(grid: Placement, count: int) -> Placement:
    """With `count` x `count` cells joined."""
    matrix = grid.matrix @ translation((count - 1) / 2, (count - 1) / 2) @ np.diag([count, count, 1])
    return replace(
        grid, box=Box(0, 0, -(-grid.box.width // count), -(-grid.box.height // count)), matrix=matrix
    )


def cells_under(grid: Placement, other: Placement, name: object) -> Box:
    """The least box of `grid`, perhaps outside its raster, that holds another raster."""
    outline = other.box.grown(1).lattice(17)
    try:
        cells = other.to(grid)(outline.clip(-0.5, np.array(other.box.shape[::-1]) - 0.5))
    except ProjError as error:
        raise InputError(
            f"No known transformation links the CRS of {name} with the other raster's. Check both, or "
            "reproject one."
        ) from error
    cells = cells[np.isfinite(cells).all(1)].clip(-(2**31), 2**31)
    return Box.around(cells).grown(-1) if len(cells) else Box(0, 0, 0, 0)
