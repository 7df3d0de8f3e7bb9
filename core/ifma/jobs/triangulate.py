"""`triangulate`: any matcher's disparity to a surface model."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box, transform
from ifma.geometry.map_grid import MapGrid
from ifma.geometry.viewing import convergence_deg, pixel_size_m
from ifma.io.images import Image, Warped
from ifma.io.outputs import raster_and_companions, staged
from ifma.io.rectified_folder import folder_files, read_geometry
from ifma.io.vertical import choose_vertical
from ifma.jobs.dsm_files import DsmLayout, write_dsm
from ifma.jobs.run import PathLike, Run
from ifma.matching.matcher import Match
from ifma.matching.segments import without_speckles
from ifma.options import COMMANDS
from ifma.pipeline.epipolar import MARGIN_PX, TILE_PX, EpipolarPair
from ifma.pipeline.surfaces import Gridder, Piece
from ifma.progress import Listener

# Stray values must not count as surfaces that hide their neighbours.
_SMALLEST_SURFACE_PX = 12


def triangulate(
    disparity: PathLike,
    folder: PathLike,
    *,
    output: PathLike,
    geoid: PathLike | None = None,
    resolution: float | None = None,
    crs: str | None = None,
    no_fill: bool = False,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write the DSM of a disparity map for the pair in `rectify`'s folder. Raises InputError."""
    COMMANDS["triangulate"].check(resolution=resolution, threads=threads)
    run, files = Run("triangulate", on_event, threads), folder_files(Path(folder))
    outputs = raster_and_companions(output, "ortho", "filled")
    cameras, rectification = read_geometry(files["geometry"])
    with Image(disparity) as given, Image(files["left"]) as left, Image(files["right"]) as right:
        if given.box != left.box or len(given.bands) != 1:
            raise InputError(
                f"{given.path} has {len(given.bands)} band(s) of {given.box.width} x {given.box.height} px. "
                f"Give one band of disparity on the grid of {left.path}, "
                f"{left.box.width} x {left.box.height} px."
            )
        pair = EpipolarPair(Warped(left, np.eye(3)), Warped(right, np.eye(3)))
        middle = transform(np.linalg.inv(rectification.left), left.box.centre)
        centre = cameras[0].localise(middle, rectification.height_m)
        to_image = np.linalg.inv(rectification.left)
        pixel_m = pixel_size_m(cameras[0], centre) * abs(np.linalg.det(to_image)) ** 0.5
        reach = cameras[0].localise(
            transform(to_image, left.box.grown(MARGIN_PX).corners), rectification.height_m
        )
        vertical = choose_vertical(os.fspath(geoid) if geoid else None, reach[:, :2])
        layout = DsmLayout(MapGrid.choose(centre, pixel_m, resolution, crs), not no_fill, vertical)
        gridder = Gridder(cameras, layout.grid, layout.fill)

        def grid_tile(tile: Box) -> Piece:
            box = tile.grown(MARGIN_PX) & left.box
            values = given.read(box)
            # Such a match lies outside the right image, however the matcher meant it.
            values[np.abs(values) > right.box.width] = np.nan
            match = Match(
                values, np.zeros_like(values), np.isfinite(without_speckles(values, _SMALLEST_SURFACE_PX))
            )
            return gridder.piece(pair, rectification, box, match, tile)

        with staged(
            outputs, [*given.files, *files.values()], overwrite, [f"{Path(output).stem}_uncertainty.tif"]
        ) as paths:
            pieces = list(run.map(grid_tile, left.box.tiles(TILE_PX), (0.05, 0.92), "Triangulating"))
            remedy = f"Check that {given.path} is left column minus right column, in pixels, for {folder}."
            figures, summary = write_dsm([piece.placed() for piece in pieces], layout, paths, remedy, run)
            figures["convergence_deg"] = round(convergence_deg(cameras, centre), 2)
            return run.result(outputs, figures, summary, paths["report"])
