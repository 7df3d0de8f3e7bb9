"""`match`: a rectified pair to disparity."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.scales import DISPARITY
from ifma.io.images import Image
from ifma.io.opening import absolute_name
from ifma.io.outputs import raster_and_companions, staged
from ifma.io.rasters import write_raster
from ifma.io.rectified_folder import POLARITY_TAG
from ifma.jobs.reference_runs import check_for_match, scored
from ifma.jobs.run import PathLike, Run, load_in_background, matcher_figures
from ifma.options import COMMANDS
from ifma.options.commands import DEVICE, MODEL, POLARITY
from ifma.pipeline.disparity import check_rectified, match_rectified
from ifma.pipeline.epipolar import WIDEST_RANGE_PX
from ifma.progress import Listener


def match(
    left: PathLike,
    right: PathLike,
    *,
    output: PathLike,
    reference: PathLike | None = None,
    range: Sequence[float] | None = None,
    polarity: str = POLARITY.default,
    model: PathLike = MODEL.default,
    foundation: PathLike | None = None,
    device: str = DEVICE.default,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write left column minus right column for each left pixel, with its uncertainty. Raises InputError."""
    COMMANDS["match"].check(range=range, polarity=polarity, threads=threads)
    range_px = (math.floor(range[0]), math.ceil(range[1])) if range is not None else None
    if range_px and range_px[1] - range_px[0] > WIDEST_RANGE_PX:
        raise InputError(
            f"--range spans over {WIDEST_RANGE_PX} px. Narrow it, or leave it out to have it found."
        )
    run = Run("match", on_event, threads)
    outputs = raster_and_companions(output, "uncertainty")
    with Image(left) as first, Image(right) as second:
        check_rectified(first, second)
        if reference:
            check_for_match(reference, first, outputs, overwrite)
        with staged(outputs, [*first.files, *second.files, Path(model)], overwrite) as paths:
            matcher = load_in_background(model, device, foundation)
            if polarity == "auto" and first.tags.get(POLARITY_TAG) in POLARITY.suggestions:
                polarity = first.tags[POLARITY_TAG]
            found = match_rectified(first, second, range_px, polarity, matcher, run)
            disparity, uncertainty = found.match.disparity, found.match.uncertainty
            layers = {
                "output": (disparity, "Disparity: left column minus right column"),
                "uncertainty": (uncertainty, "Expected absolute disparity error"),
            }
            placement = first.georeferencing
            list(
                run.map(
                    lambda name: write_raster(paths[name], *layers[name], "px", **placement),
                    list(layers),
                    (0.93, 1),
                    "Writing",
                )
            )
            known = np.isfinite(disparity)
            used, sentence = matcher_figures(matcher().name, matcher().device, matcher().notices, run)
            figures = used | {
                "images": [str(absolute_name(image.path)) for image in (first, second)],
                "range_px": list(found.range_px),
                "disparity_range_px": np.percentile(disparity[known], (2, 98))
                .astype(float)
                .round(2)
                .tolist(),
                "polarity": found.polarity,
                "row_offset_px": round(found.row_offset_px, 2),
                "completeness": round(100 * float(known.mean()), 2),
                "median_uncertainty": round(float(np.median(uncertainty[known])), 3),
            }
            summary = [
                "Searched {} to {} px, with {} polarity.".format(*found.range_px, found.polarity),
                f"The right image's rows were off by {abs(found.row_offset_px):.2f} px.",
                sentence,
            ]
            result = run.result(outputs, figures, summary, paths["report"])
    return scored(result, reference, DISPARITY, overwrite, run) if reference else result
