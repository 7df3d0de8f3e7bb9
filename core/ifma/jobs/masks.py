"""`masks`: water, trees and buildings on each image's own pixels."""

from __future__ import annotations

from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from ifma.adaptation.cover.sources import CoverSource, load_cover_source
from ifma.adaptation.patches import CLASSES, UNKNOWN, WATER, Patch
from ifma.adaptation.variants.photographs import Stretch
from ifma.errors import InputError
from ifma.io.masks import WATER_TAG
from ifma.io.outputs import staged
from ifma.io.rasters import StreamedRaster, bounded_cache
from ifma.jobs.patch_inputs import PatchInputs, placement_like
from ifma.jobs.paths import Paths
from ifma.jobs.picture_sheet import PictureSheet
from ifma.jobs.run import PathLike, Run
from ifma.options import COMMANDS
from ifma.options.appearance import COVER_COLOURS, COVER_MODEL, COVER_OPTIONS
from ifma.options.commands import DEVICE
from ifma.progress import Listener

_LEGEND = "0 other, 1 water, 2 trees, 3 buildings, 255 unknown"


def masks(
    image: PathLike,
    *more: PathLike,
    output: PathLike,
    cover_model: PathLike = COVER_MODEL.default,
    cover_folder: PathLike | None = None,
    cover_raster: PathLike | None = None,
    cover_classes: str | None = None,
    water: PathLike | None = None,
    trees: PathLike | None = None,
    buildings: PathLike | None = None,
    dsm: PathLike | None = None,
    pixel_size: float | None = None,
    rpc: Paths = None,
    band: int | None = None,
    device: str = DEVICE.default,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write IMAGE_cover.tif for each image, sheet.jpg and report.json into the folder `output`."""
    options = dict(locals())
    COMMANDS["masks"].check(**options)
    run, folder = Run("masks", on_event, threads), Path(output).absolute()
    with bounded_cache(), ExitStack() as files:
        inputs = PatchInputs([image, *more], options, files, run)
        source = load_cover_source(**{own.name: options[own.name] for own in COVER_OPTIONS}, device=device)
        rasters = {
            f"cover_{n}": folder / f"{view.path.stem}_cover.tif" for n, view in enumerate(inputs.views, 1)
        }
        outputs = {"report": folder / "report.json", "sheet": folder / "sheet.jpg", **rasters}
        paths = files.enter_context(staged(outputs, [*inputs.files, *source.files], overwrite))
        sheet = PictureSheet()
        counts = [_write(paths[key], index, inputs, source, sheet, run) for index, key in enumerate(rasters)]
        sheet.write(paths["sheet"])
        images = [
            {"image": str(view.path), "cover": str(path), **_shares(own)}
            for view, path, own in zip(inputs.views, rasters.values(), counts, strict=True)
        ]
        figures = {"source": source.name, **_shares(np.sum(counts, 0)), "images": images}
        found = "By '{source}', {water:.1f}% is water, {trees:.1f}% trees and {buildings:.1f}% buildings."
        return run.result({"output": folder, **outputs}, figures, [found.format(**figures)], paths["report"])


def _write(
    path: Path, index: int, inputs: PatchInputs, source: CoverSource, sheet: PictureSheet, run: Run
) -> np.ndarray:
    """Gives the number of pixels with each code."""
    view, patches, counts = inputs.views[index], inputs.patches[index], np.zeros(UNKNOWN + 1, np.int64)
    covers = run.map(
        lambda patch: source.cover(inputs.placed(patch)), patches, inputs.span(index), "Finding land cover"
    )
    with closing(StreamedRaster(path, view.box, np.uint8, [_LEGEND], "", placement_like(view))) as raster:
        raster.tag({WATER_TAG: str(WATER)})
        for patch, cover in zip(patches, covers, strict=True):
            raster.write(patch.box, cover)
            counts += np.bincount(cover.ravel(), minlength=len(counts))
            if patch is inputs.shown[index]:
                sheet.add_row(_pictures(patch, cover))
        raster.finish()
    if not counts[:UNKNOWN].any():
        raise InputError(
            f"{source.name} says nothing about {view.path.name}. Give land cover of the same place."
        )
    return counts


def _pictures(patch: Patch, cover: np.ndarray) -> list[tuple[str, np.ndarray]]:
    photograph = Stretch.of(patch).to_bytes(patch.read())
    painted = photograph.copy()
    for name, code in CLASSES.items():
        painted[cover == code] = 0.55 * photograph[cover == code] + 0.45 * np.array(COVER_COLOURS[name])
    return [(patch.view.path.name, photograph), ("water blue, trees green, buildings red", painted)]


def _shares(counts: np.ndarray) -> dict[str, float]:
    return {
        name: round(100 * float(counts[code] / counts[:UNKNOWN].sum()), 2) for name, code in CLASSES.items()
    }
