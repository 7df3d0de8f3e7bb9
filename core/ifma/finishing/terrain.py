"""The ground under a DSM: the user's model of it, or one extracted with Bulldozer."""

from __future__ import annotations

import io
import shutil
from collections.abc import Callable
from contextlib import ExitStack, closing, redirect_stderr, redirect_stdout
from pathlib import Path

import cv2
import numpy as np
from rasterio.transform import from_origin

from ifma.errors import InputError
from ifma.evaluation.comparison import choose_sites
from ifma.evaluation.datums import DatumChange, check_units, forgotten_geoid, relief_ratio
from ifma.evaluation.references import HeightRaster
from ifma.finishing.delivery import blocks_of
from ifma.finishing.roofs import opened, raised_surfaces
from ifma.geometry.box import Box
from ifma.geometry.placement import Placement, over_cells
from ifma.io.derived import DerivedImage
from ifma.io.geoids import rough_geoid_height_m
from ifma.io.images import Image
from ifma.io.placed import coarsened, georeferencing_of
from ifma.io.rasters import StreamedRaster, write_raster
from ifma.io.resampling import Resampled
from ifma.progress import Progress

_CELL_M, _BLOCK_PX, _MARGIN_PX = 2.0, 1024, 128
# Bulldozer cuts the tops off hills when told of larger objects, so those are taken out before.
_LARGEST_OBJECT_M, _WIDEST_CLUTTER_M = 16, 50
_FLOATING_M = 2
# From a grid and a box of its cells to the ground's heights there, in the DSM's datum.
Ground = Callable[[Placement, Box], np.ndarray]


def given_ground(
    dsm: HeightRaster, terrain: HeightRaster, geoid: object, progress: Progress
) -> tuple[Ground, list[str]]:
    """With notes. Raises InputError if the DSM clearly does not stand on it."""
    own = dsm.placement
    box = dsm.cells_under(terrain.placement, terrain.path) & own.box
    if not box.area:
        raise InputError(
            f"{dsm.path} and {terrain.path} do not overlap. Give a terrain model of the same place."
        )
    change = DatumChange(terrain, dsm, own, box, geoid)

    def ground(grid: Placement, box: Box) -> np.ndarray:
        rise = over_cells(lambda cells: change.at(grid.to(own)(cells)), box, np.float32)[0] if change else 0
        return terrain.seen_through(grid.to(terrain.placement), box, smoothly=True) + rise

    sites = choose_sites(box, dsm.image, terrain.image, (dsm.read, lambda site: ground(own, site)))
    top, bottom = (
        np.concatenate([read(site).ravel()[::7] for site in sites])
        for read in (dsm.read, lambda site: ground(own, site))
    )
    ratio = relief_ratio(bottom, top, 100)
    # Buildings make any DSM's relief higher than its terrain's.
    notes = [*change.notes, *check_units(terrain, dsm, ratio if ratio and ratio > 1 else None)]
    low_m, middle_m = np.nanpercentile(top - bottom, (10, 50))
    geoid_m = rough_geoid_height_m(own.degrees(box.centre[None])[0]) if own.has_degrees else 0
    if middle_m < -_FLOATING_M or (
        not change and abs(low_m) > 2 * _FLOATING_M and forgotten_geoid(low_m, geoid_m, dsm, terrain)
    ):
        raise InputError(
            f"The lowest parts of {dsm.path} lie {low_m:+.1f} m from {terrain.path}, so the two differ in "
            "datum, unit or placement. First place the DSM on the terrain with 'align'."
        )
    if low_m > _FLOATING_M:
        progress.warn(
            f"Even the lowest parts of {dsm.path.name} lie {low_m:.1f} m above {terrain.path.name}. Unless "
            "it is all forest, first place the DSM on the terrain with 'align'."
        )
    return ground, notes


def extracted_ground(dsm: HeightRaster, scratch: Path, files: ExitStack, progress: Progress) -> Ground:
    """On cells of about 2 m, a block at a time, since Bulldozer holds all that it is given in memory."""
    # An odd number of cells has one at its centre. Their mean would turn walls into slopes.
    grid = coarsened(dsm.placement, 2 * int(_CELL_M / dsm.placement.cell_m / 2) + 1)
    samples, path = Resampled(dsm.image, grid.to(dsm.placement)), scratch.with_suffix(".terrain")
    blocks = blocks_of(grid.box, _BLOCK_PX)
    with closing(
        StreamedRaster(path, grid.box, np.float32, ["Terrain"], "m", georeferencing_of(grid))
    ) as raster:
        for done, block in enumerate(blocks):
            progress.report(0.05 + 0.25 * done / len(blocks), "Extracting the terrain")
            around = block.grown(_MARGIN_PX) & grid.box
            terrain = _terrain_under(
                dsm.in_metres(samples.read(around)), grid.cell_m, scratch.with_suffix(".bulldozer")
            )
            raster.write(block, terrain[block.within(around)])
        raster.finish()
    image = files.enter_context(Image(path))
    padded = DerivedImage(
        path, grid.box.grown(2).moved(2, 2), 1, lambda box: _with_rim(image, box.moved(-2, -2))[None]
    )
    return lambda other, box: Resampled(padded, lambda cells: other.to(grid)(cells) + 2, np.inf).read(box)


def _with_rim(image: Image, box: Box) -> np.ndarray:
    """Cells outside the raster repeat its edge."""
    rows, columns = (
        np.arange(*ends).clip(0, side - 1)
        for ends, side in zip(((box.top, box.bottom), (box.left, box.right)), image.box.shape, strict=True)
    )
    inside = Box(int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1)
    return image.read(inside)[np.ix_(rows - rows[0], columns - columns[0])]


def _terrain_under(heights: np.ndarray, cell_m: float, folder: Path) -> np.ndarray:
    from bulldozer.pipeline.bulldozer_pipeline import dsm_to_dtm

    if np.isnan(heights).all():
        return heights
    rim = 32
    outdoors = np.where(raised_surfaces(heights, cell_m), np.float32(np.nan), heights)
    if np.isnan(outdoors).all():
        outdoors = heights
    # From the rims' floor, or a tree beside a house would lift the ground under it.
    floor = opened(outdoors, _LARGEST_OBJECT_M / cell_m) + 0 * outdoors
    open_ground = np.where(np.isnan(outdoors), _filled(floor), outdoors)
    # Slopes go on past the edge, where the cloth would otherwise sag.
    surface = np.pad(open_ground, rim, "reflect", reflect_type="odd")
    # The cloth would not reach the tops of hills, so it gets the surface less their shape.
    floor = opened(surface, _WIDEST_CLUTTER_M / cell_m)
    trend = cv2.GaussianBlur(floor, (0, 0), _LARGEST_OBJECT_M / cell_m)
    trend += cv2.GaussianBlur(floor - trend, (0, 0), _LARGEST_OBJECT_M / cell_m)
    folder.mkdir()
    write_raster(
        folder / "dsm.tif", surface - trend, "", crs="EPSG:3857", transform=from_origin(0, 0, cell_m, cell_m)
    )
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        dsm_to_dtm(
            dsm_path=str(folder / "dsm.tif"),
            output_dir=str(folder),
            nb_max_workers=1,
            max_object_size=max(_LARGEST_OBJECT_M, 2 * cell_m),
            activate_ground_anchors=True,
            dsm_z_accuracy=cell_m / 2,
            max_ground_slope=100,
            reg_filtering_iter=1,
        )
    with Image(folder / "dtm.tif") as image:
        terrain = np.minimum(image.read(image.box) + trend, surface)[rim:-rim, rim:-rim]
    shutil.rmtree(folder)
    return terrain


def _filled(heights: np.ndarray) -> np.ndarray:
    """Holes take a smooth surface from their rims, coarse to fine."""
    known = np.isfinite(heights)
    if known.all():
        return heights
    values = np.where(known, heights, np.float32(0))
    half = tuple(-(-side // 2) for side in heights.shape[::-1])
    total, share = (
        cv2.resize(own, half, interpolation=cv2.INTER_AREA) for own in (values, known.astype(np.float32))
    )
    filled = cv2.resize(_filled(total / np.where(share > 0, share, np.float32(np.nan))), heights.shape[::-1])
    for _ in range(8):
        filled = cv2.blur(np.where(known, heights, filled), (3, 3))
    return np.where(known, heights, filled)
