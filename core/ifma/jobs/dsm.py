"""`dsm`: two or more RPC images to a surface model."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from pathlib import Path

import numpy as np
import shapely

from ifma.evaluation.scales import DSM
from ifma.geometry.rpc import Rpc
from ifma.io.areas import Area, read_area
from ifma.io.outputs import raster_and_companions, staged
from ifma.io.rasters import bounded_cache
from ifma.io.recorded_views import recorded_source
from ifma.io.reports import companion, left_over
from ifma.io.views import View
from ifma.jobs.dsm_alignment import AlignTarget
from ifma.jobs.dsm_files import DsmLayout, write_dsm
from ifma.jobs.dsm_inputs import area_of_grid, choose_layout, open_views, shared_grid
from ifma.jobs.paths import Paths
from ifma.jobs.placing import placed_outputs
from ifma.jobs.reference_runs import check_for_dsm, scored
from ifma.jobs.run import PathLike, Run, load_in_background, matcher_figures
from ifma.options import COMMANDS
from ifma.options.commands import DEVICE, MODEL
from ifma.pipeline.block import Block, adjust_block, costs_of
from ifma.pipeline.cluster import connect
from ifma.pipeline.estimate import estimate
from ifma.pipeline.pair import StereoPair
from ifma.pipeline.pairing import Views, candidate_pairs, choose_pairs, covering
from ifma.pipeline.store import TileStore, job_key
from ifma.pipeline.terrain import Terrain
from ifma.pipeline.work import LocalRunner, Runner, plan_tasks, run_tasks
from ifma.progress import Listener

_FUSION_LAYERS = ("pairs", "disagreement")
# These change no tile, or are told apart by their files instead of their text.
_INCIDENTAL = (
    "left",
    "right",
    "more",
    "aoi",
    "mask",
    "output",
    "reference",
    "align_to",
    "scheduler",
    "threads",
    "overwrite",
    "on_event",
)


def dsm(
    left: PathLike,
    right: PathLike,
    *more: PathLike,
    output: PathLike,
    aoi: PathLike | None = None,
    reference: PathLike | None = None,
    align_to: PathLike | None = None,
    geoid: PathLike | None = None,
    resolution: float | None = None,
    crs: str | None = None,
    grid_like: PathLike | None = None,
    dem: PathLike | None = None,
    mask: Paths = None,
    no_vendor_masks: bool = False,
    rpc: Paths = None,
    band: int | None = None,
    no_fill: bool = False,
    model: PathLike = MODEL.default,
    foundation: PathLike | None = None,
    device: str = DEVICE.default,
    threads: int | None = None,
    scheduler: str | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write the DSM with its uncertainty, orthoimage, filled cells and report.

    Raises InputError, or IfmaError if a tile fails. After that, or a stop, the same call carries on.
    """
    options = dict(locals())
    COMMANDS["dsm"].check(**options)
    run = Run("dsm", on_event, threads)
    outputs = raster_and_companions(
        output, "uncertainty", "ortho", "filled", *(_FUSION_LAYERS if more else ())
    )
    with bounded_cache(), ExitStack() as files:
        views, masks = open_views([left, right, *more], options, files)
        area, like = read_area(aoi) if aoi else None, shared_grid(grid_like, options) if grid_like else None
        limit = area or (area_of_grid(like, str(grid_like)) if like else None)
        candidates = candidate_pairs(views, limit, Terrain(Path(dem).absolute()) if dem else None)
        costs = costs_of(views, candidates)
        best = choose_pairs(costs)
        if len(best) < len(candidates):
            best = covering(best, costs, candidates, candidates[best[0]].likeliest_height_m())
        likely = [candidates[key] for key in best]
        layout = choose_layout(likely, candidates.values(), like, area, masks, options)
        if reference:
            check_for_dsm(reference, likely, layout, outputs, overwrite, run)
        target = AlignTarget(align_to, likely, layout, files, run) if align_to else None
        if dry_run:
            return run.result({}, *estimate(views, likely, layout.grid, str(model), run.threads))
        result = _make(views, candidates, costs, layout, target, outputs, options, run)
    return scored(result, reference, DSM, overwrite, run) if reference else result


def _make(
    views: list[View],
    candidates: dict[Views, StereoPair],
    costs: dict[Views, float],
    layout: DsmLayout,
    target: AlignTarget | None,
    outputs: dict[str, Path],
    options: dict,
    run: Run,
) -> dict:
    # What a tile is made from, and then what else must not be overwritten.
    terrain = next(iter(candidates.values())).terrain
    sources = [Path(options["model"]), *(path for part in (*views, terrain) if part for path in part.files)]
    others = [path for part in (layout.vertical, layout.area, *layout.masks) if part for path in part.files]
    others += [Path(options["grid_like"])] if options["grid_like"] else []
    settings = sorted((name, str(value)) for name, value in options.items() if name not in _INCIDENTAL)
    # Polygons count by their shapes, since QGIS hands them over in a new file each time.
    areas = [part for part in (layout.area, *layout.masks) if isinstance(part, Area)]
    stamped = [path for path in sources + others if not any(path in area.files for area in areas)]
    key = job_key(
        stamped, (settings, [shapely.to_wkb(area.shapes).tolist() for area in areas], bool(layout.area))
    )
    store = TileStore(companion(outputs["output"], "unfinished"), key)
    if target:
        outputs = outputs | placed_outputs(
            outputs["output"], [str(view.source.path) for view in views], target.source
        )
        others += target.files
    with (
        staged(outputs, sources + others, options["overwrite"], left_over(outputs)) as paths,
        store.opened(),
        _runner(options, sources, run) as runner,
    ):
        block = adjust_block(views, candidates, run, costs)
        polygons = [mask for mask in layout.masks if isinstance(mask, Area)]
        tasks = plan_tasks(list(block.surveys.values()), layout.grid, layout.fill, polygons)
        pieces, tiles = run_tasks(tasks, runner, store, run)
        used, sentence = matcher_figures(runner.model, *runner.used(), run)
        remedy = (
            f"Check that {' and '.join(str(view.path) for view in views[:3])} are clear views of one place."
        )
        figures, summary = write_dsm(
            pieces, layout, target.unaligned(paths) if target else paths, remedy, run
        )
        about, sentences = _describe(views, block, tiles)
        figures, summary = figures | about | used, [*summary, *sentences, sentence]
        if target:
            placed, sentences = target.place(paths, outputs, figures, _cameras(views, block), run)
            figures, summary = figures | placed, summary + sentences
        result = run.result(outputs, figures, summary, paths["report"])
    store.discard()
    return result


def _runner(options: dict, sources: list[Path], run: Run) -> AbstractContextManager[Runner]:
    model, device = str(options["model"]), options["device"]
    foundation = options["foundation"] and str(options["foundation"])
    if options["scheduler"]:
        return connect(options["scheduler"], model, device, foundation, sources)
    return nullcontext(LocalRunner(model, load_in_background(model, device, foundation), run.threads))


def _cameras(views: Sequence[View], block: Block) -> list[Rpc]:
    """As adjusted, for each view that is in a pair."""
    adjusted = {
        index: camera
        for key, survey in block.surveys.items()
        for index, camera in zip(key, survey.pair.cameras, strict=True)
    }
    return [adjusted.get(index, view.camera()) for index, view in enumerate(views)]


def _describe(views: Sequence[View], block: Block, tiles: dict) -> tuple[dict, list[str]]:
    """The first pair's figures stand for all.

    Its left image is the most vertical, and gives the orthoimage.
    """
    pairs = [{"views": list(key), **survey.figures} for key, survey in block.surveys.items()]
    described = [
        recorded_source(view.source)
        | {
            "acquired": view.acquired and view.acquired.isoformat(),
            "shift_px": np.round(shift_px, 2).tolist(),
            "drift_px": (camera.drift.round(4) + 0).tolist(),
        }
        for view, shift_px, camera in zip(views, block.shifts_px + 0, _cameras(views, block), strict=True)
    ]
    first = next(iter(block.surveys))
    figures = block.surveys[first].figures | {"images": [str(views[index].path) for index in first]}
    sentences = [note for view in views for note in view.notes]
    if len(views) > 2:
        sentences.append(
            f"Fused {len(pairs)} pairs of {len({view for key in block.surveys for view in key})} views."
        )
    if tiles["no_texture"] or tiles["outside_overlap"] or tiles["reused"]:
        sentences.append(
            "Of {total} tiles, {no_texture} had nothing to match, {outside_overlap} lay outside the "
            "overlap or under a mask, and {reused} were already finished.".format(**tiles)
        )
    return figures | {"views": described, "pairs": pairs, "tiles": tiles}, sentences
