"""`dsm`: two RPC images to a surface model."""

from __future__ import annotations

from pathlib import Path

from ifma.evaluation.scales import DSM
from ifma.geometry.map_grid import MapGrid
from ifma.io.images import Image
from ifma.io.outputs import raster_and_companions, staged
from ifma.jobs.dsm_files import write_dsm
from ifma.jobs.reference_runs import check_for_dsm, scored
from ifma.jobs.run import PathLike, Run, load_in_background, matcher_figures
from ifma.options import COMMANDS
from ifma.options.commands import DEVICE, MODEL
from ifma.pipeline.pair import checked_pair
from ifma.pipeline.surfaces import Gridder
from ifma.pipeline.survey import survey
from ifma.pipeline.tiles import plan_tiles, process_tile
from ifma.progress import Listener


def dsm(
    left: PathLike,
    right: PathLike,
    *,
    output: PathLike,
    reference: PathLike | None = None,
    resolution: float | None = None,
    crs: str | None = None,
    no_fill: bool = False,
    model: PathLike = MODEL.default,
    foundation: PathLike | None = None,
    device: str = DEVICE.default,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write the DSM with its uncertainty, orthoimage, filled cells and report. Raises InputError."""
    COMMANDS["dsm"].check(resolution=resolution, threads=threads)
    run = Run("dsm", on_event, threads)
    outputs = raster_and_companions(output, "uncertainty", "ortho", "filled")
    with Image(left) as first, Image(right) as second:
        pair = checked_pair(first, second)
        if reference:
            check_for_dsm(reference, pair, outputs, overwrite)
        with staged(outputs, [*first.files, *second.files, Path(model)], overwrite) as paths:
            matcher = load_in_background(model, device, foundation)
            run.report(0.03, "Finding tie points")
            scene = survey(pair)
            grid = MapGrid.choose(scene.pair.centre, scene.pair.pixel_m(), resolution, crs)
            gridder = Gridder(scene.pair.cameras, grid, not no_fill)
            pieces = run.map(
                lambda tile: process_tile(scene, tile, matcher, gridder),
                plan_tiles(scene),
                (0.1, 0.92),
                "Matching",
            )
            figures, summary = write_dsm(
                list(pieces), gridder, paths, f"Check that {pair.names} are clear views of one place.", run
            )
            used, sentence = matcher_figures(matcher(), run)
            figures |= scene.figures | used
            figures["images"] = [str(image.path.absolute()) for image in pair.images]
            summary.append(sentence)
            result = run.result(outputs, figures, summary, paths["report"])
    return scored(result, reference, DSM, overwrite, run) if reference else result
