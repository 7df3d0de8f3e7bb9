"""Opening what `dsm` and `rectify` are given, and deciding what grid to write."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from ifma.errors import InputError
from ifma.geometry.box import Box, transform
from ifma.geometry.map_grid import MapGrid
from ifma.geometry.placement import Placement
from ifma.io.areas import Area, area_of
from ifma.io.ground_masks import GroundMask, sort_masks
from ifma.io.images import Image
from ifma.io.opening import absolute_name
from ifma.io.placed import placement_of
from ifma.io.vertical import choose_vertical
from ifma.io.views import Source, View
from ifma.jobs.dsm_files import MOST_CELLS, DsmLayout
from ifma.jobs.paths import as_list
from ifma.jobs.run import PathLike
from ifma.pipeline.pair import StereoPair


def open_views(
    images: Sequence[PathLike], options: dict, files: ExitStack
) -> tuple[list[View], list[GroundMask]]:
    """The views with their own masks, and the masks that lie on the ground."""
    rpcs: list[Path | None] = [Path(path).absolute() for path in as_list(options["rpc"])]
    if rpcs and len(rpcs) != len(images):
        raise InputError(
            f"--rpc was given {len(rpcs)} times for {len(images)} images. Give it once for each, in their "
            "order; an image that has its RPC can stand for itself."
        )
    settings = {"band": options["band"], "vendor_masks": not options["no_vendor_masks"]}
    sources = [
        Source(absolute_name(path), rpc, **settings)
        for path, rpc in zip(images, rpcs or [None] * len(images), strict=True)
    ]
    views = [files.enter_context(View(source)) for source in sources]
    own, ground = sort_masks(as_list(options.get("mask")), views, files)
    files.enter_context(_with_notes(views))
    return [
        files.enter_context(View(replace(view.source, masks=masks))) if masks else view
        for view, masks in zip(views, own, strict=True)
    ], ground


@contextmanager
def _with_notes(views: Sequence[View]) -> Iterator[None]:
    """A doubt about an image may be why it does not match, and a failed run leaves no report."""
    try:
        yield
    except InputError as error:
        if notes := [note for view in views if str(view.path) in str(error) for note in view.notes]:
            raise InputError(" ".join([str(error), *notes])) from error
        raise


def shared_grid(path: PathLike, options: dict) -> Placement:
    """Of `--grid-like`."""
    if options["resolution"] or options["crs"]:
        raise InputError("--grid-like sets the cell size and the CRS. Leave out --resolution and --crs.")
    with Image(path) as image:
        placement = placement_of(image)
    if placement is None or placement.crs is None or not placement.crs.is_projected:
        raise InputError(
            f"{path} has no projected CRS, so a DSM cannot share its cells. Give a projected raster."
        )
    if not np.allclose(
        placement.matrix[:2, :2], np.diag([1, -1]) * abs(placement.matrix[0, 0]), rtol=1e-7, atol=0
    ):
        raise InputError(f"{path} has cells that are not square and north up. Give a raster whose cells are.")
    return placement


def area_of_grid(placement: Placement, name: str) -> Area:
    corners = transform(placement.matrix, placement.box.grown(1).corners)
    return area_of(np.array([shapely.Polygon(corners)]), placement.crs, name)  # type: ignore[arg-type]


def choose_layout(
    pairs: Sequence[StereoPair],
    possible: Iterable[StereoPair],
    like: Placement | None,
    area: Area | None,
    masks: list[GroundMask],
    options: dict,
) -> DsmLayout:
    """The likely `pairs` set the cells. Any `possible` one may take their place, on other ground."""
    ground, pixel_m = pairs[0].centre, float(np.median([pair.pixel_m() for pair in pairs]))
    crs, geoid = _split_crs(options["crs"], options["geoid"])
    grid = (
        MapGrid.sharing(like, ground, pixel_m)
        if like
        else MapGrid.choose(ground, pixel_m, options["resolution"], crs)
    )
    reach = np.vstack([pair.ground_under(Box.around(pair.overlap).grown(64).corners) for pair in possible])
    reach[:, 0] -= 360 * np.round((reach[:, 0] - reach[0, 0]) / 360)
    cells = like.box if like and not area else None
    if (
        count := (cells or Box.around(grid.to_sub_cells(reach)[:, :2] // grid.subdivision)).area
    ) > MOST_CELLS:
        raise InputError(
            f"The DSM would have {count / 1e9:,.0f} billion cells, and the limit is {MOST_CELLS // 10**9}. "
            "Give an --aoi, or a coarser --resolution."
        )
    return DsmLayout(
        grid,
        not options["no_fill"],
        choose_vertical(geoid, reach[:, :2]),
        area,
        masks,
        cells,
        like is not None,
    )


def _split_crs(crs: str | None, geoid: PathLike | None) -> tuple[str | None, str | None]:
    """A compound CRS, such as EPSG:32631+5773, names the geoid too."""
    try:
        parts = CRS.from_user_input(crs).sub_crs_list if crs and not geoid else []
    except CRSError:
        parts = []
    return (
        (parts[0].to_string(), parts[1].to_string()) if parts else (crs, os.fspath(geoid) if geoid else None)
    )
