"""`--reference` of `dsm`, `match` and `rectify`: checks before the work, and scoring after it."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
from pyproj.exceptions import ProjError

from ifma.errors import InputError
from ifma.evaluation.datums import datum_change, rise_to_datum
from ifma.evaluation.disparities import check_same_size
from ifma.evaluation.folder import evaluation_files, point_evaluation_files
from ifma.evaluation.kinds import check_raster, declared_kind, likely_kind
from ifma.evaluation.located_points import cells_of
from ifma.evaluation.reference_sources import ReferenceSource
from ifma.evaluation.references import HeightRaster, placement_of_heights
from ifma.evaluation.scales import DISPARITY, DSM, SCALES, Scale
from ifma.geometry.box import Box, scattered
from ifma.geometry.map_grid import utm_zone
from ifma.geometry.placement import WGS84, Mapping
from ifma.io.check_points import CheckPoints
from ifma.io.heights import ELLIPSOID, Datum
from ifma.io.images import Image
from ifma.io.outputs import check_outputs, staged
from ifma.io.reports import companion
from ifma.jobs.dsm_files import DsmLayout
from ifma.jobs.evaluate import evaluate
from ifma.jobs.run import PathLike, Run
from ifma.pipeline.pair import StereoPair

_RUN_KEYS = ("outputs", "summary", "warnings", "seconds")


def reference_dsm(
    image: Image, pairs: Sequence[StereoPair], datum: Datum = ELLIPSOID
) -> tuple[HeightRaster, Mapping]:
    """The reference, and what takes heights above `datum` to its own.

    Raises InputError if it cannot serve.
    """
    scale, why = likely_kind(image)
    placement = placement_of_heights(image)
    if scale is not DSM or placement is None:
        raise InputError(
            f"{image.path} is not a georeferenced DSM ({why}). Give one; a DSM from DFC2019 needs its "
            "_DSM.txt beside it."
        )
    reference = HeightRaster(image, replace(placement, crs=placement.crs or utm_zone(*pairs[0].centre[:2])))
    area = np.vstack([pair.ground_under(pair.overlap) for pair in pairs])[:, :2]
    try:
        cells = reference.placement.from_map(area, WGS84)
    except ProjError as error:
        raise InputError(f"{image.path} has a CRS that cannot be linked to WGS84. Reproject it.") from error
    _check_has_values(
        image, Box.around(np.nan_to_num(cells).clip(-9, 2**31)), f"where {pairs[0].names} overlap"
    )
    return reference, rise_to_datum(datum, pairs[0].images[0].path, reference, area)


def checked_reference(
    source: ReferenceSource, pairs: Sequence[StereoPair], layout: DsmLayout, files: ExitStack, run: Run
) -> Image | CheckPoints:
    """Raises InputError unless it can serve the DSM that the `pairs` will give."""
    ground = np.vstack([pair.ground_under(pair.overlap) for pair in pairs])
    near = layout.grid.placement(
        Box.around(layout.grid.to_sub_cells(ground)[:, :2] // layout.grid.subdivision)
    )
    if source.is_points:
        points = source.points()
        cells_of(points, near)
        datum_change(layout.vertical.datum, pairs[0].images[0].path, points, ground[:, :2], None)
        return points
    image = source.surface(near, files, run)
    reference_dsm(image, pairs, layout.vertical.datum)
    return image


def check_for_dsm(
    reference: PathLike,
    pairs: Sequence[StereoPair],
    layout: DsmLayout,
    outputs: dict[str, Path],
    overwrite: bool,
    run: Run,
) -> None:
    source, folder = ReferenceSource(reference), companion(outputs["output"], "evaluation")
    with ExitStack() as files:
        found = checked_reference(source, pairs, layout, files, run)
        if isinstance(found, CheckPoints):
            check_outputs(
                [*outputs.values(), *point_evaluation_files(folder).values()], [found.path], overwrite
            )
        else:
            _check_outputs(found, outputs, overwrite)


def check_for_match(reference: PathLike, left: Image, outputs: dict[str, Path], overwrite: bool) -> None:
    with Image(reference) as image:
        check_raster(image, "disparities")
        declared = declared_kind(image) if image.transform == left.transform else likely_kind(image)
        if declared and declared[0] is not DISPARITY:
            raise InputError(
                f"{image.path} is a DSM ({declared[1]}). Give true disparity: 'rectify --reference' makes it."
            )
        check_same_size(image, left, "Give true disparity on the left image's grid.")
        _check_has_values(image, image.box, "at all")
        _check_outputs(image, outputs, overwrite)


def scored(result: dict, reference: PathLike, scale: Scale, overwrite: bool, run: Run) -> dict:
    """`result`, whose files are in place, with its evaluation."""
    outputs = {name: Path(path) for name, path in result["outputs"].items()}

    def relay(event: dict) -> None:
        if event["event"] == "warning":
            run.warn(event["message"])
        else:
            run.report(1, f"Comparing with the reference: {event['message'].lower()}")

    folder = companion(outputs["output"], "evaluation")
    settings = {"kind": scale.kind, "threads": run.threads, "overwrite": overwrite, "on_event": relay}
    try:
        evaluation = evaluate(outputs["output"], reference, output=folder, **settings)  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(f"{outputs['output']} was written, but 'evaluate' refused: {error}") from error
    figures = {name: value for name, value in result.items() if name not in _RUN_KEYS}
    headline = [*SCALES[scale.kind].headline, *(["nmad"] if scale is DSM else [])]
    figures |= {name: evaluation[name] for name in headline} | {"evaluation": evaluation}
    summary = result["summary"] + evaluation["summary"][1:]
    with staged({"report": outputs["report"]}, [], overwrite=True) as paths:
        return run.result(outputs | {"evaluation": folder}, figures, summary, paths["report"])


def _check_has_values(image: Image, box: Box, where: str) -> None:
    inside = box & image.box
    if not inside.area or all(np.isnan(image.read(tile)).all() for tile in scattered(inside.tiles(1024))):
        raise InputError(f"{image.path} has no values {where}. Give a reference of the same place.")


def _check_outputs(reference: Image, outputs: dict[str, Path], overwrite: bool) -> None:
    files = evaluation_files(companion(outputs["output"], "evaluation"), with_zones=False)
    check_outputs([*outputs.values(), *files.values()], reference.files, overwrite)
