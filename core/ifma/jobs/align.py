"""`align`: a DSM placed on a reference surface or on control points."""

from __future__ import annotations

from contextlib import ExitStack

from ifma.errors import InputError
from ifma.evaluation.reference_sources import ReferenceSource
from ifma.finishing.dsm import Dsm, open_dsm
from ifma.io.outputs import check_outputs, raster_and_companions, staged
from ifma.io.rasters import bounded_cache
from ifma.io.recorded_views import open_recorded_views, recorded_source
from ifma.io.reports import left_over
from ifma.io.views import View
from ifma.jobs.paths import Paths
from ifma.jobs.placing import FitSettings, Placing, placed_outputs
from ifma.jobs.run import PathLike, Run
from ifma.options import COMMANDS
from ifma.options.finishing import MAX_SHIFT
from ifma.options.scoring import REFERENCE_UNIT
from ifma.progress import Listener

# What `evaluate`, `export` and the Match inspector read in a DSM's report.
_CARRIED = ("images", "pairs", "model")


def align(
    dsm: PathLike,
    reference: PathLike,
    *,
    output: PathLike,
    stable: PathLike | None = None,
    mask: Paths = None,
    tilt: bool = False,
    no_tilt: bool = False,
    max_shift: float = MAX_SHIFT.default,
    keep_grid: bool = False,
    reference_unit: str = REFERENCE_UNIT.default,
    reference_crs: str | None = None,
    height_field: str | None = None,
    geoid: PathLike | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write the moved DSM with its layers, its views' corrected RPCs and a report. Raises InputError."""
    options = dict(locals())
    COMMANDS["align"].check(**options)
    run, source = Run("align", on_event, threads), ReferenceSource.from_options(reference, options)
    with bounded_cache(128), ExitStack() as files:
        surface = open_dsm(dsm, files)
        settings, views = FitSettings.from_options(options, surface, files), _views(surface, files, run)
        outputs = raster_and_companions(output, *surface.layers)
        outputs |= placed_outputs(outputs["output"], [str(view.source.path) for view in views], source)
        check_outputs(outputs.values(), [*surface.files, source.path], overwrite)
        target = (
            source.points()
            if source.is_points
            else source.surface(surface.heights.placement, files, run, max_shift)
        )
        inputs = [*surface.files, source.path, *getattr(target, "files", ()), *settings.stable.files]
        inputs += [path for view in views for path in view.files]
        with staged(outputs, inputs, overwrite, left_over(outputs)) as paths:
            placing = Placing(surface, source, target, settings, run)
            figures, summary = placing.write(
                paths, outputs, [view.camera() for view in views], keep_grid, (0.3, 1)
            )
            for view, own in zip(views, figures.get("views", ()), strict=True):
                own |= {name: value for name, value in recorded_source(view.source).items() if name != "rpc"}
            carried = {name: surface.report[name] for name in _CARRIED if views and name in surface.report}
            return run.result(outputs, figures | carried, summary, paths["report"])


def _views(surface: Dsm, files: ExitStack, run: Run) -> list[View]:
    try:
        return open_recorded_views(surface.heights.path, files)
    except InputError as error:
        run.warn(
            f"No RPCs are written, since the images of {surface.heights.path.name} cannot be used: {error}"
        )
        return []
