"""`evaluate`: a DSM or a disparity against a reference."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

from ifma.errors import InputError
from ifma.evaluation.classes import Classes
from ifma.evaluation.comparison import Comparison, keep_all
from ifma.evaluation.datums import forgotten_geoid, forgotten_geoid_warning
from ifma.evaluation.disparities import DisparityComparison, disparity_placement
from ifma.evaluation.folder import (
    evaluation_files,
    point_evaluation_files,
    write_maps,
    write_tables,
)
from ifma.evaluation.hard_types import HardTypes, Thresholds
from ifma.evaluation.kinds import likely_nodata, tell_kind
from ifma.evaluation.located_points import LocatedPoints
from ifma.evaluation.point_scores import PointScores
from ifma.evaluation.reference_sources import ReferenceSource
from ifma.evaluation.references import HeightRaster, place_together
from ifma.evaluation.regions import ALL
from ifma.evaluation.report import summarise
from ifma.evaluation.scales import DISPARITY, DSM, Scale
from ifma.evaluation.scoring import Scoring
from ifma.evaluation.surfaces import SurfaceComparison
from ifma.io.geoids import rough_geoid_height_m
from ifma.io.images import Image
from ifma.io.opening import absolute_name
from ifma.io.outputs import check_outputs, staged
from ifma.io.placed import georeferencing_of, placement_of
from ifma.io.rasters import bounded_cache
from ifma.io.recorded_views import open_recorded_images
from ifma.io.reports import companion, left_over, report_of
from ifma.io.vectors import read_polygons
from ifma.jobs.run import PathLike, Run
from ifma.options import COMMANDS, scoring
from ifma.progress import Listener

_ONLY_FOR = {"dsm": ("geoid", "reference_unit", "reference_crs"), "disparity": ("heights",)}
_NEEDS = {"right": "left", "exclude": "classes", "zone_field": "zones"}


def evaluate(
    prediction: PathLike,
    reference: PathLike,
    *,
    output: PathLike,
    left: PathLike | None = None,
    right: PathLike | None = None,
    classes: PathLike | None = None,
    exclude: str | None = None,
    zones: PathLike | None = None,
    zone_field: str | None = None,
    heights: PathLike | None = None,
    palette: str = scoring.PALETTE.default,
    kind: str = scoring.KIND.default,
    no_register: bool = False,
    reference_unit: str = scoring.REFERENCE_UNIT.default,
    reference_crs: str | None = None,
    height_field: str | None = None,
    geoid: PathLike | None = None,
    textureless_below: float = scoring.TEXTURELESS_BELOW.default,
    repetitive_above: float = scoring.REPETITIVE_ABOVE.default,
    discontinuity_above: float = scoring.DISCONTINUITY_ABOVE.default,
    change_below: float = scoring.CHANGE_BELOW.default,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write error maps, regions, tables and a report into the folder `output`. Raises InputError."""
    options = dict(locals())
    COMMANDS["evaluate"].check(**options)
    run, folder = Run("evaluate", on_event, threads), Path(output).absolute()
    source = ReferenceSource.from_options(reference, options)
    if source.is_points:
        return _evaluate_at_points(source, folder, options, run)
    outputs = evaluation_files(folder, zones is not None)
    thresholds = Thresholds(textureless_below, repetitive_above, discontinuity_above, change_below)
    with bounded_cache(256), ExitStack() as files:
        names = ("prediction", "left", "right", "classes", "heights")
        rasters = {name: files.enter_context(Image(options[name])) for name in names if options[name]}
        if not source.is_one_raster:  # Reading a cloud takes long.
            check_outputs(outputs.values(), [], overwrite)
        rasters["reference"] = source.surface(placement_of(rasters["prediction"]), files, run)
        scale, why = tell_kind(rasters["prediction"], rasters["reference"], kind)
        _check_combination(options, scale.kind)
        rasters |= _own_inputs(rasters["prediction"].path, left is None, files, run)
        polygons = read_polygons(zones, zone_field) if zones else None
        inputs = [path for image in rasters.values() for path in image.files]
        with staged(
            outputs, inputs + ([polygons.path] if polygons else []), overwrite, left_over(outputs)
        ) as paths:
            run.report(0.03, "Reading the rasters")
            for image in (rasters["prediction"], rasters["reference"]):
                if (value := likely_nodata(image)) is not None:
                    run.warn(
                        f"{image.path.name} has an area of exactly {value:g}, which was scored. If that "
                        f"means no value, declare it, as with gdal_edit -a_nodata {value:g}."
                    )
            compare = _compare_surfaces if scale is DSM else _compare_disparities
            comparison, class_raster, georeferencing = compare(rasters, source, options, run)
            views = [
                comparison.view(rasters[side], side == "left")
                for side in ("left", "right")
                if side in rasters
            ]
            hard_types = HardTypes(comparison, views, thresholds, run)
            scored = Scoring(comparison, hard_types, class_raster, polygons)
            rows, pictures = write_maps(paths, scored, scale, georeferencing, palette, run)
            if not rows[0]["pixels"]:
                raise InputError(
                    f"{prediction} and {reference} share no cell once registered. Give --no-register."
                )
            figures = _figures(scale, rows, comparison.figures | {"left_out": dict(scored.left_out)}, palette)
            figures["inputs"] = {name: str(absolute_name(image.path)) for name, image in rasters.items()}
            figures["thresholds"] = asdict(thresholds)
            summary = [why, *summarise(figures), *comparison.notes, *filter(None, [hard_types.note])]
            shown = {name: path for name, path in outputs.items() if not name.endswith("_style")}
            result = run.result({"output": folder, **shown}, figures, summary, paths["report"])
            write_tables(paths, result, pictures, polygons)
            run.report(1, "Writing")
            return result


def _evaluate_at_points(source: ReferenceSource, folder: Path, options: dict, run: Run) -> dict:
    _check_combination(options, DSM.kind)
    outputs = point_evaluation_files(folder)
    with bounded_cache(256), ExitStack() as files:
        rasters = {
            name: files.enter_context(Image(options[name]))
            for name in ("prediction", "classes")
            if options[name]
        }
        image, grid = rasters["prediction"], placement_of(rasters["prediction"])
        if grid is None or options["kind"] == DISPARITY.kind or options["left"]:
            raise InputError(
                f"The check points {source.path} score only a georeferenced DSM, without --left and --right. "
                f"Check {image.path}, or give a reference surface."
            )
        rasters |= _own_inputs(image.path, False, files, run)
        polygons = read_polygons(options["zones"], options["zone_field"]) if options["zones"] else None
        inputs = [source.path, *(path for own in rasters.values() for path in own.files)]
        with staged(
            outputs, inputs + ([polygons.path] if polygons else []), options["overwrite"], left_over(outputs)
        ) as paths:
            dsm = HeightRaster(image, grid)
            points = LocatedPoints(source.points(), dsm, source.unit, options["geoid"])
            classes = Classes(rasters["classes"], grid, options["exclude"]) if options["classes"] else None
            scores = PointScores(
                dsm, points, rasters.get("filled"), classes, polygons, not options["no_register"]
            )
            if grid.has_degrees and not points.datum_change:
                geoid_m = rough_geoid_height_m(grid.degrees(grid.box.centre[None])[0])
                if suspect := forgotten_geoid(scores.median_m, geoid_m, dsm, points):
                    run.warn(forgotten_geoid_warning(scores.median_m, geoid_m, suspect))
            figures = _figures(DSM, scores.rows, scores.figures, options["palette"])
            given = {name: own.path for name, own in rasters.items()} | {"reference": source.path}
            figures["inputs"] = {name: str(path.absolute()) for name, path in given.items()}
            summary = [
                f"Compared at the check points of {source.path.name}.",
                *summarise(figures, "points"),
                *points.notes,
            ]
            result = run.result({"output": folder, **outputs}, figures, summary, paths["report"])
            scores.write(paths, result)
            run.report(1, "Writing")
            return result


def _figures(scale: Scale, rows: list[dict], further: dict, palette: str) -> dict:
    """The first row is of all cells."""
    overall = {name: value for name, value in rows[0].items() if name not in asdict(ALL)}
    return {"kind": scale.kind, "unit": scale.unit, **overall, **further, "palette": palette, "regions": rows}


def _check_combination(options: dict, kind: str) -> None:
    declared = {option.name: option for option in COMMANDS["evaluate"].options}
    given = [name for name, option in declared.items() if options[name] != option.default]
    for name in given:
        if any(name in names for other, names in _ONLY_FOR.items() if other != kind):
            raise InputError(
                f"{declared[name].flag} is not for a {kind}, as {options['prediction']} is. Leave it out."
            )
        if name in _NEEDS and _NEEDS[name] not in given:
            raise InputError(
                f"{declared[name].flag} needs {declared[_NEEDS[name]].flag}. Give both, or neither."
            )


def _own_inputs(prediction: Path, wants_images: bool, files: ExitStack, run: Run) -> dict[str, Image]:
    """What `dsm` or `match` left beside the result, or named in its report."""
    filled = companion(prediction, "filled.tif")
    found = (
        {"filled": files.enter_context(Image(filled))} if filled.is_file() and report_of(prediction) else {}
    )
    try:
        images = open_recorded_images(prediction, files) if wants_images else []
    except InputError as error:
        run.warn(f"The images that {prediction.name} was made from cannot be used: {error}")
        return found
    return found | dict(zip(("left", "right"), images, strict=False))


def _compare_surfaces(
    rasters: dict[str, Image], source: ReferenceSource, options: dict, run: Run
) -> tuple[Comparison, Classes | None, dict]:
    own, grid, warnings = place_together(rasters["prediction"], rasters["reference"], source.crs)
    for warning in warnings:
        run.warn(warning)
    classes = Classes(rasters["classes"], grid, options["exclude"]) if "classes" in rasters else None
    comparison = SurfaceComparison(
        HeightRaster(rasters["prediction"], own),
        HeightRaster(rasters["reference"], grid, source.unit, source.crs),
        classes.kept if classes else keep_all,
        rasters.get("filled"),
        Path(options["geoid"]) if options["geoid"] else None,
        not options["no_register"],
        run,
    )
    comparison.notes += getattr(rasters["reference"], "notes", [])
    return comparison, classes, georeferencing_of(grid.cropped(comparison.box))


def _compare_disparities(
    rasters: dict[str, Image], source: ReferenceSource, options: dict, run: Run
) -> tuple[Comparison, Classes | None, dict]:
    prediction, reference = rasters["prediction"], rasters["reference"]
    grid, georeferencing = disparity_placement(prediction, reference, rasters.get("left"))
    classes = Classes(rasters["classes"], grid, options["exclude"]) if "classes" in rasters else None
    kept, polarity = classes.kept if classes else keep_all, report_of(prediction.path).get("polarity")
    return (
        DisparityComparison(prediction, reference, grid, kept, rasters.get("heights"), polarity),
        classes,
        georeferencing,
    )
