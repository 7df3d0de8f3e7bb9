"""`rectify --reference`: LiDAR placed under the pair's cameras, and written as true disparity."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.comparison import keep_all
from ifma.evaluation.references import HeightRaster
from ifma.evaluation.surfaces import SurfaceComparison
from ifma.geometry.box import Box
from ifma.geometry.map_grid import MapGrid
from ifma.geometry.placement import Mapping
from ifma.geometry.rectification import Rectification
from ifma.io.images import Image, Warped
from ifma.io.placed import placement_of
from ifma.io.rasters import write_raster
from ifma.io.rectified_folder import POLARITY_TAG
from ifma.jobs.dsm_files import DsmLayout, write_dsm
from ifma.matching.sgm_matcher import SgmMatcher
from ifma.pipeline.epipolar import TILE_PX
from ifma.pipeline.surfaces import Gridder
from ifma.pipeline.survey import Survey
from ifma.pipeline.tiles import plan_tiles, process_tile, surface_range_px
from ifma.pipeline.truth import TruthProjector
from ifma.progress import Progress


def write_truth(
    paths: dict[str, Path],
    scene: Survey,
    rectification: Rectification,
    box: Box,
    reference: HeightRaster,
    to_datum: Mapping,
    register: bool,
    progress: Progress,
) -> tuple[dict, list[str]]:
    """Gives figures and their summary. `to_datum` takes ellipsoidal heights to the reference's."""
    shift, offset_m, figures, summary = np.zeros(2), 0.0, {}, []
    if register:
        comparison = _register(scene, reference, paths["truth"].with_suffix(".dsm"), progress)
        shift, offset_m = comparison.shift, comparison.offset_m
        figures["registration"] = comparison.figures["registration"]
        moved = "The reference was moved {east_m:+.2f} m east, {north_m:+.2f} m north and {up_m:+.2f} m up."
        summary.append(moved.format(**figures["registration"]))
        if not figures["registration"]["shift_found"]:
            progress.warn(
                f"The relief does not fix a horizontal shift, so {reference.path.name} may lie off."
            )
    projector = TruthProjector(
        reference,
        shift,
        lambda degrees: offset_m - to_datum(degrees),
        scene.pair.cameras,
        rectification,
        surface_range_px(rectification, scene.terrain_m),
    )
    layers, tiles = np.empty((2, *box.shape), np.float32), box.tiles(TILE_PX)
    left = Warped(scene.pair.images[0], rectification.left)
    for tile, part in zip(
        tiles, progress.map(projector.project, tiles, (0.85, 1), "Projecting the reference"), strict=True
    ):
        layers[(slice(None), *tile.within(box))] = np.where(np.isnan(left.read(tile)), np.nan, part)
    known = np.isfinite(layers[0])
    if not known.any():
        raise InputError(
            f"{reference.path} has no height that the left image sees. Give a DSM of the same place."
        )
    write_raster(paths["truth"], layers[0], "True disparity", "px", {POLARITY_TAG: "positive"})
    write_raster(paths["occlusion"], layers[1], "1 where the right image cannot see the point")
    figures |= {
        "truth_completeness": round(100 * float(known.mean()), 2),
        "occluded": round(100 * float(layers[1][known].mean()), 2),
    }
    covered = "{truth_completeness:.1f}% of the pixels have truth; {occluded:.1f}% of those are occluded."
    return figures, [*summary, covered.format(**figures)]


def _register(scene: Survey, reference: HeightRaster, scratch: Path, progress: Progress) -> SurfaceComparison:
    """Against SGM's surface, so that the truth owes nothing to the network that it may judge."""
    pair, matcher = scene.pair, SgmMatcher()
    gridder = Gridder(pair.cameras, MapGrid.choose(pair.centre, pair.pixel_m(), None, None), fill=False)
    pieces = progress.map(
        lambda tile: process_tile(scene, tile, lambda: matcher, gridder),
        plan_tiles(scene),
        (0.5, 0.85),
        "Registering the reference",
    )
    quiet = Progress(None, progress.threads)
    remedy = "The reference cannot be registered to this pair: give --no-register."
    write_dsm(
        [piece.placed() for piece in pieces],
        DsmLayout(gridder.grid, False),
        {"output": scratch},
        remedy,
        quiet,
    )
    with Image(scratch) as image:
        surface = HeightRaster(image, placement_of(image))  # type: ignore[arg-type]
        try:
            comparison = SurfaceComparison(surface, reference, keep_all, None, None, True, quiet)
        except InputError as error:
            raise InputError(str(error).replace(str(scratch), "The pair's surface")) from error
    return comparison
