"""`curate`: which pairs of the user's images are good enough to teach from, and their labels."""

from __future__ import annotations

import re
import shutil
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from ifma.adaptation.budget import Budget
from ifma.adaptation.contact_sheet import contact_sheet, write_table
from ifma.adaptation.curation import none_kept
from ifma.adaptation.labelling import Labelled, SiteLabeller
from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.io.outputs import staged
from ifma.io.rasters import StreamedRaster, write_raster
from ifma.io.rectified_folder import POLARITY_TAG
from ifma.jobs.curation_inputs import CurationInputs, by_site, curation_files
from ifma.jobs.paths import Paths
from ifma.jobs.run import PathLike, Run, matcher_figures
from ifma.options import COMMANDS, adapting
from ifma.options.commands import DEVICE
from ifma.progress import Listener, Progress, in_threads

_LONGEST_NAME = 120


def curate(
    *images: PathLike,
    output: PathLike,
    folder: PathLike | None = None,
    aoi: PathLike | None = None,
    model: PathLike = adapting.MODEL.default,
    teacher: PathLike = adapting.TEACHER.default,
    embedding: PathLike = adapting.EMBEDDING.default,
    no_labels: bool = False,
    no_vendor_masks: bool = False,
    rpc: Paths = None,
    band: int | None = None,
    foundation: PathLike | None = None,
    device: str = DEVICE.default,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write the table, the contact sheet and the kept pairs into the folder `output`. Raises InputError."""
    options = dict(locals())
    COMMANDS["curate"].check(**options)
    run, home = Run("curate", on_event, threads), Path(output).absolute()
    outputs, kept_folder = {"report": home / "report.json", **curation_files(home)}, home / "kept"
    with ExitStack() as files:
        inputs = CurationInputs(options, home, files, run)
        _check_replaceable(kept_folder, outputs["table"], inputs.files)
        paths = files.enter_context(staged(outputs, inputs.files, overwrite))
        pairs = inputs.curate(Budget(None, run.seconds, run), 1 if no_labels else 0.4)
        write_table(paths["table"], pairs)
        paths["contact_sheet"].write_bytes(contact_sheet(pairs))
        sites, staging, written = by_site(pairs), paths["report"].with_name("kept"), 0
        kept = {pair.candidate.key for pair in pairs if pair.candidate and not pair.rejection}
        quiet = Budget(None, run.seconds, Progress(None, run.threads))

        def label(site: int) -> int:
            labelled = SiteLabeller(
                [pair for pair in sites[site] if not pair.rejection], inputs.teacher, quiet
            ).labels()
            for pair in labelled:
                _write_pair(staging, pair)
            return len(labelled)

        for done, count in enumerate(
            in_threads(label, () if no_labels else sites, inputs.sites_at_once(sites)), 1
        ):
            written += count
            run.report(0.4 + 0.6 * done / len(sites), "Labelling the pairs")
        matcher = inputs.teacher.matcher
        figures = {
            "scored": len(pairs),
            "kept": len(kept),
            "labelled": written,
            "teacher": inputs.teacher.name,
        }
        figures |= matcher_figures(matcher.name, matcher.device, matcher.notices, run)[0]
        summary = [f"Of {len(pairs)} pairs, {len(kept)} are good enough to teach from."]
        if not kept:
            run.warn(str(none_kept(pairs)))
        if no_labels and kept_folder.exists():
            summary.append(f"{kept_folder} belonged to the earlier table, and was removed.")
        if written:
            summary.append(
                f"{written} of them are in {kept_folder}, rectified and with the teacher's disparity."
            )
        named = {"output": home, **outputs, **({"kept": kept_folder} if written else {})}
        result = run.result(named, figures, summary, paths["report"])
        if kept_folder.exists():
            shutil.rmtree(kept_folder)
        if written:
            home.mkdir(parents=True, exist_ok=True)
            staging.replace(kept_folder)
        return result


def _check_replaceable(kept_folder: Path, table: Path, inputs: list[Path]) -> None:
    """Whether --overwrite was given is checked for the table, which stands for the whole run."""
    if any(path.resolve().is_relative_to(kept_folder.resolve()) for path in inputs):
        raise InputError(f"{kept_folder} holds inputs, so it cannot be an output. Choose another folder.")
    if kept_folder.exists() and not table.exists():
        raise InputError(f"{kept_folder} is not from an earlier run. Move it, or choose another folder.")


def _write_pair(home: Path, pair: Labelled) -> None:
    """In the plain layout that `train` reads, with the columns that its disparities need."""
    own, disparity = pair.candidate.box, pair.disparity
    before, after = max(int(np.nanmax(disparity)) + 1, 0), max(1 - int(np.nanmin(disparity)), 0)
    box = Box(own.left - before, own.top, own.right + after, own.bottom)
    words = re.sub(r"\W+", "_", pair.candidate.name)[-_LONGEST_NAME:]
    paths = {
        role: home / role / f"{pair.candidate.key}_{words}.tif" for role in ("left", "right", "disparity")
    }
    for path in paths.values():
        path.parent.mkdir(parents=True, exist_ok=True)
    padded = np.pad(disparity, ((0, 0), (before, after)), constant_values=np.nan)
    write_raster(paths["disparity"], padded, "The teacher's disparity", "px", {POLARITY_TAG: "positive"})
    with pair.candidate.open() as images:
        for side, view, polarity in (("left", images.left, "positive"), ("right", images.right, "negative")):
            is_colour = len(view.image.bands) == 3
            pixels = np.moveaxis(np.atleast_3d(replace(view, colour=is_colour).read(box)), 2, 0)
            whole, names = box.moved(-box.left, -box.top), ["Red", "Green", "Blue"] if is_colour else ["Grey"]
            with closing(StreamedRaster(paths[side], whole, np.float32, names, "", {}, "average")) as raster:
                raster.tag({POLARITY_TAG: polarity})
                raster.write(whole, pixels)
                raster.finish()
