"""`export`: a DSM in another CRS, datum or resolution, as a point cloud, or as height above the ground."""

from __future__ import annotations

from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.reference_sources import ReferenceSource
from ifma.extras import require_extra
from ifma.finishing import colours
from ifma.finishing.delivery import Delivery, HeightSample, write_layers
from ifma.finishing.dsm import Dsm, open_dsm
from ifma.finishing.export_grid import ExportDatum, export_datum, export_grid, parse_crs
from ifma.finishing.terrain import Ground, extracted_ground, given_ground
from ifma.geometry.box import Box, transform
from ifma.geometry.placement import Placement, over_cells
from ifma.io.dsm_layers import dsm_layers
from ifma.io.heights import Datum, datum_of
from ifma.io.images import Image
from ifma.io.las_files import LAS_SUFFIXES, import_laspy
from ifma.io.las_writing import CloudFile
from ifma.io.outputs import check_outputs, raster_and_companions, staged
from ifma.io.rasters import bounded_cache
from ifma.io.recorded_views import open_recorded_images
from ifma.io.reports import left_over
from ifma.jobs.placing import share_crs
from ifma.jobs.run import PathLike, Run
from ifma.options import COMMANDS
from ifma.progress import Listener

_KEPT_LAYERS = ("uncertainty", "ortho", "filled")
_SPAN = 0.3, 1.0


def export(
    dsm: PathLike,
    *,
    output: PathLike,
    crs: str | None = None,
    resolution: float | None = None,
    geoid: PathLike | None = None,
    from_geoid: PathLike | None = None,
    above_ground: bool = False,
    terrain: PathLike | None = None,
    colour: PathLike | None = None,
    grid_like: PathLike | None = None,
    no_fill: bool = False,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write a GeoTIFF with its layers and a report, or a point cloud. Raises InputError."""
    options = dict(locals())
    COMMANDS["export"].check(**options)
    run, target, wanted_crs = Run("export", on_event, threads), Path(output).absolute(), parse_crs(crs)
    is_cloud, above_ground = target.suffix.lower() in LAS_SUFFIXES, above_ground or terrain is not None
    _check_request(target, is_cloud, above_ground, options)
    with bounded_cache(128), ExitStack() as files:
        surface = open_dsm(dsm, files)
        kept = [name for name in _KEPT_LAYERS if name in surface.layers]
        # X.laz may lie beside the X.tif whose report is X_report.json.
        outputs = {"output": target} if is_cloud else raster_and_companions(target, *kept)
        check_outputs(outputs.values(), surface.files, overwrite)
        grid = export_grid(surface.heights, wanted_crs, resolution, grid_like)
        vertical = (
            ExportDatum(Datum("ground"))
            if above_ground
            else export_datum(surface.heights, wanted_crs, geoid, from_geoid)
        )
        inputs = [*surface.files, *(Path(path) for path in (colour, grid_like, geoid, from_geoid) if path)]
        ground, notes = None, list[str]()
        if terrain:
            source = ReferenceSource(terrain)
            model = source.surface(surface.heights.placement, files, run, only_ground=True)
            ground, notes = given_ground(surface.heights, share_crs(surface, model, source, run), geoid, run)
            inputs += model.files
        with staged(outputs, inputs, overwrite, left_over(outputs)) as paths, ExitStack() as scratch:
            if above_ground and not ground:
                ground = extracted_ground(surface.heights, paths["output"], scratch, run)
                notes = ["The terrain was extracted with Bulldozer."]
            convert = partial(_converted, grid, vertical, ground)
            delivery = Delivery(surface, grid, grid.to(surface.heights.placement), convert, not no_fill)
            if is_cloud:
                source_of_colour, note = _colour_source(surface, grid, colour, files)
                sample = _write_cloud(delivery, source_of_colour, vertical, paths["output"], target, run)
                notes.append(note)
            else:
                layers = dsm_layers(kept, vertical.datum, vertical.unit)
                sample = write_layers(delivery, paths, layers, vertical.datum, run, _SPAN)
            figures, summary = _describe(sample, grid, vertical, is_cloud)
            return run.result(outputs, figures, [*summary, *notes], paths.get("report"))


def _check_request(target: Path, is_cloud: bool, above_ground: bool, options: dict) -> None:
    if target.name.lower().endswith(".copc.laz") or not (
        is_cloud or target.suffix.lower() in (".tif", ".tiff")
    ):
        raise InputError(
            f"{target} names no format that is written. End it in .tif, .laz or .las, without .copc."
        )
    if options["colour"] and not is_cloud:
        raise InputError(
            f"--colour is for a point cloud, and {target} is not. End it in .laz, or leave --colour out."
        )
    has_datum = (
        options["from_geoid"]
        or datum_of(parse_crs(options["crs"]))
        or (options["geoid"] and not options["terrain"])
    )
    if above_ground and has_datum:
        raise InputError(
            "Height above the ground has no vertical datum. Leave out --from-geoid and any vertical part of "
            "--crs, and give --geoid only as the datum of a --terrain."
        )
    if is_cloud:
        import_laspy(target)
    if above_ground and not options["terrain"]:
        require_extra("terrain", "--above-ground without --terrain")


def _converted(
    grid: Placement, vertical: ExportDatum, ground: Ground | None, box: Box, heights: np.ndarray
) -> np.ndarray:
    if np.isnan(heights).all():
        return heights
    if ground:
        return heights - ground(grid, box)
    if change := vertical.change:
        heights = heights + over_cells(lambda cells: change(grid.degrees(cells)), box, np.float32)[0]
    return heights / np.float32(vertical.metres_per_unit)


def _colour_source(
    surface: Dsm, grid: Placement, given: PathLike | None, files: ExitStack
) -> tuple[colours.Source, str]:
    """With a sentence on which it is."""
    if given:
        return colours.from_orthoimage(
            files.enter_context(Image(given)), None, grid
        ), f"Coloured from {Path(given).name}."
    try:
        views = open_recorded_images(surface.heights.path, files) if "views" in surface.report else []
    except InputError:
        views = []  # A delivered DSM often travels without its images, and the sentence says what served.
    # The orthoimage is grey, but can be averaged onto much coarser cells.
    if views and views[0].has_colour and grid.cell_m < 8 * surface.heights.placement.cell_m:
        source = colours.from_view(views[0], surface.heights, surface.report.get("geoid_height_m", 0), grid)
        return source, f"Coloured from {views[0].path.name}."
    if ortho := surface.layers.get("ortho"):
        return colours.from_orthoimage(
            ortho, surface.heights.placement, grid
        ), f"Coloured from {ortho.path.name}."
    return colours.from_relief(
        surface.heights, grid
    ), "Coloured by relief, since there is no image. --colour gives one."


def _write_cloud(
    delivery: Delivery, source: colours.Source, vertical: ExportDatum, path: Path, name: Path, run: Run
) -> HeightSample:
    grid, sample = delivery.grid, HeightSample(delivery.grid, delivery.dsm.heights.path)
    colour = colours.as_16_bits(source, grid.box)

    def points_of(box: Box) -> tuple:
        layers = delivery.read(box, ("filled", "uncertainty"))
        known = np.isfinite(layers["output"])
        places = transform(grid.matrix, np.argwhere(known)[:, ::-1] + (box.left, box.top))
        further = (layers[own][known] if own in layers else None for own in ("filled", "uncertainty"))
        return places, layers["output"][known], colour(box)[known], *further

    centre = transform(grid.matrix, grid.box.centre)
    with closing(
        CloudFile(path, name, grid.crs, vertical.datum, centre, "uncertainty" in delivery.dsm.layers)
    ) as file:
        for points in run.map(points_of, delivery.blocks, _SPAN, "Writing the points"):
            if len(points[1]):
                file.write(*points)
                sample.add(points[1])
    return sample


def _describe(
    sample: HeightSample, grid: Placement, vertical: ExportDatum, is_cloud: bool
) -> tuple[dict, list[str]]:
    low, high = sample.percentiles(2, 98)
    figures = {
        "format": "points" if is_cloud else "raster",
        "crs": grid.crs and grid.crs.to_string(),
        "resolution_m": round(grid.cell_m, 6),
        "vertical_datum": vertical.datum and vertical.datum.name,
        "unit": vertical.unit,
        "heights": sample.count,
        "height_range": [low, high],
    }
    size = (
        f"{sample.count:,} points, one for each cell"
        if is_cloud
        else f"{grid.box.width} x {grid.box.height} cells"
    )
    above = f"the {vertical.datum.name}" if vertical.datum else "a datum that the DSM does not state"
    return figures, [
        f"{size} of {grid.cell_m:.3g} m in {grid.crs.name if grid.crs else 'no CRS'}.",
        f"Most heights lie from {low:.0f} to {high:.0f} {vertical.unit} above {above}.",
    ]
