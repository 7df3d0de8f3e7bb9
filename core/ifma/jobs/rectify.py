"""`rectify`: two RPC images to a pair whose rows correspond."""

from __future__ import annotations

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from ifma.datasets.recorded_reference import reference_entry
from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.io.areas import read_area
from ifma.io.images import Image
from ifma.io.outputs import staged
from ifma.io.rasters import write_raster
from ifma.io.rectified_folder import POLARITY_TAG, folder_files, truth_files, write_geometry
from ifma.jobs.dsm_inputs import open_views
from ifma.jobs.paths import Paths
from ifma.jobs.rectified_truth import write_truth
from ifma.jobs.reference_runs import reference_dsm
from ifma.jobs.run import PathLike, Run
from ifma.options import COMMANDS
from ifma.pipeline.epipolar import TILE_PX
from ifma.pipeline.pair import MOST_PIXELS, StereoPair, checked_pair
from ifma.pipeline.survey import survey
from ifma.pipeline.tiles import surface_range_px
from ifma.progress import Listener

_LARGEST_ROW_ERROR_PX = 0.3


def rectify(
    left: PathLike,
    right: PathLike,
    *,
    output: PathLike,
    aoi: PathLike | None = None,
    reference: PathLike | None = None,
    no_register: bool = False,
    no_vendor_masks: bool = False,
    rpc: Paths = None,
    band: int | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write left.tif, right.tif and geometry.json into the folder `output`, and any truth.

    Raises InputError.
    """
    options = dict(locals())
    COMMANDS["rectify"].check(**options)
    run, folder = Run("rectify", on_event, threads), Path(output).absolute()
    outputs = folder_files(folder) | (truth_files(folder) if reference else {})
    with ExitStack() as files:
        (first, second), _ = open_views([left, right], options, files)
        pair = checked_pair(first, second, read_area(aoi) if aoi else None)
        lidar = reference and files.enter_context(Image(reference))
        truth = reference_dsm(lidar, [pair]) if lidar else None
        inputs = [path for part in (first, second, lidar, pair.area) if part for path in part.files]
        with staged(
            outputs, inputs, overwrite, [path.name for path in truth_files(folder).values()]
        ) as paths:
            # Tie points trim the overlap, but not by this much.
            _check_size(pair, 2 * MOST_PIXELS, np.inf)
            run.report(0.03, "Finding tie points")
            scene = survey(pair)
            rectification, box = scene.pair.frame()
            _check_size(scene.pair, MOST_PIXELS, _LARGEST_ROW_ERROR_PX)
            rectification, box = rectification.moved(-box.left, -box.top), Box(0, 0, box.width, box.height)
            views = scene.pair.seen_through(rectification)
            around = surface_range_px(rectification, scene.terrain_m)
            spans = run.map(
                lambda tile: views.sketch(tile, around).range_in(tile),
                box.tiles(TILE_PX),
                (0.2, 0.4),
                "Finding the range",
            )
            limits = [limit for span in spans if span for limit in span] or around
            range_px = [int(np.min(limits)), int(np.max(limits))]
            # Both images get the columns that this range needs, so that no match is cut off.
            box = Box(min(-range_px[1], 0), 0, box.right - min(range_px[0], 0), box.bottom)
            rectification = rectification.moved(-box.left, 0)

            def write(side: str) -> None:
                pixels = getattr(views, side).read(box)
                tags = {POLARITY_TAG: "positive" if side == "left" else "negative"}
                write_raster(paths[side], pixels, f"Rectified {side} image", tags=tags)

            list(run.map(write, ["left", "right"], (0.4, 0.5 if truth else 1), "Writing"))
            figures = scene.figures | {"range_px": range_px, "size_px": [box.width, box.height]}
            summary = [
                *first.notes,
                *second.notes,
                f"{box.width} x {box.height} px, with disparities from {range_px[0]} to {range_px[1]} px.",
                f"Tie points miss their row by {scene.row_error_px:.2f} px (median).",
            ]
            if truth:
                found, sentences = write_truth(
                    paths,
                    scene,
                    rectification,
                    Box(0, 0, box.width, box.height),
                    *truth,
                    not no_register,
                    run,
                )
                figures, summary = figures | found, summary + sentences
            source = reference_entry(lidar.path, folder) if lidar else {}
            write_geometry(paths["geometry"], scene.pair.cameras, rectification, figures | source)
            return run.result({"output": folder, **outputs}, figures, summary)


def _check_size(pair: StereoPair, most_pixels: int, largest_row_error_px: float) -> None:
    rectification, box = pair.frame()
    if rectification.row_error_px > largest_row_error_px or box.area > most_pixels:
        raise InputError(
            f"{pair.names} are too large for one rectification: {box.area / 1e6:.0f} million pixels, whose "
            f"rows would be off by {rectification.row_error_px:.2f} px. "
            f"Give {'a smaller' if pair.area else 'an'} --aoi, or use 'dsm'."
        )
