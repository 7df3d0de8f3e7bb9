"""What must be found out about each pair before it is used, and whether its files are sound."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, astuple, dataclass
from pathlib import Path

import numpy as np

from ifma.datasets.grouping import listed
from ifma.datasets.pairs import LabelledPair, OpenPair
from ifma.errors import InputError
from ifma.evaluation.correlation import Peak, find_peak
from ifma.evaluation.disparities import check_same_size
from ifma.evaluation.kinds import check_raster
from ifma.evaluation.views import RectifiedView, read_view
from ifma.files import replace_whole
from ifma.geometry.box import Box
from ifma.geometry.relief import abrupt_relief, skew
from ifma.pipeline.disparity import ROW_SEARCH_PX
from ifma.pipeline.pair import MOST_PIXELS
from ifma.progress import Progress

_FORMAT_VERSION = 1
_CELL_PX, _SITE_PX = 1024, 384
_SMALLEST_SIDE_PX = 64


@dataclass(frozen=True)
class Facts:
    """`labelled` is the least box with all the labels. `fits` is false if the images do not bear them out."""

    polarity: str
    row_offset_px: float
    labelled: tuple[int, int, int, int]
    labels: int
    fits: bool

    @property
    def box(self) -> Box:
        return Box(*self.labelled)


def fingerprint(pair: LabelledPair) -> str:
    """Changes when a file does."""
    try:
        stamps = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in pair.files]
    except OSError as error:
        raise InputError(f"{error.filename} cannot be read ({error.strerror}). Replace it.") from error
    return hashlib.sha256(repr((pair.name, pair.valid_px, stamps)).encode()).hexdigest()[:24]


def examine_all(
    pairs: list[LabelledPair],
    record: Path | None,
    progress: Progress,
    writes: bool = True,
    largest_px: int = MOST_PIXELS,
) -> dict[str, Facts]:
    """Facts by name. Raises InputError naming the unsound files. `record` keeps the facts for next time."""
    stored = json.loads(record.read_bytes()) if record and record.exists() else {}
    known = stored["pairs"] if stored.get("format_version") == _FORMAT_VERSION else {}

    def examine_one(pair: LabelledPair) -> Facts | str:
        try:
            earlier = known.get(fingerprint(pair))
            return (
                Facts(**earlier | {"labelled": tuple(earlier["labelled"])})
                if earlier
                else examine(pair, largest_px)
            )
        except InputError as error:
            return str(error)

    outcomes = list(progress.map(examine_one, pairs, (0, 0), "Checking the pairs"))
    if problems := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        raise InputError(listed(problems))
    facts = {pair.name: own for pair, own in zip(pairs, outcomes, strict=True) if isinstance(own, Facts)}
    if doubtful := [f"{pair.truth}." for pair in pairs if not facts[pair.name].fits]:
        progress.warn(
            f"The images hardly agree at the disparities of: {listed(doubtful)} Check that they are in "
            "pixels."
        )
    if record and writes:
        content = {
            "format_version": _FORMAT_VERSION,
            "pairs": {fingerprint(pair): asdict(facts[pair.name]) for pair in pairs},
        }
        replace_whole(record, json.dumps(content).encode())
    return facts


def examine(pair: LabelledPair, largest_px: int = MOST_PIXELS) -> Facts:
    with pair.open() as files:
        _check_sizes(files, largest_px)
        labelled, counts, blank = None, {}, [files.left, files.right]
        for cell in files.left.box.tiles(_CELL_PX):
            # Reading everything once finds a truncated file now, not hours into a run.
            for image in filter(None, (files.left, files.right, files.heights)):
                if (cell & image.box).area:
                    values = image.read(cell & image.box)
                    if image in blank and np.fmin.reduce(values, None) < np.fmax.reduce(values, None):
                        blank.remove(image)
            known = np.isfinite(files.truth.read(cell))
            if known.any():
                columns, rows = (np.flatnonzero(known.any(axis))[[0, -1]] for axis in (0, 1))
                own = Box.around(np.column_stack([columns, rows])).moved(cell.left, cell.top)
                labelled, counts[own] = own | labelled if labelled else own, int(known.sum())
        if blank:
            raise InputError(f"{blank[0].path} is blank. Remove the pair, or give the image.")
        if pair.truth is None:
            return Facts(pair.polarity or "positive", 0.0, (0, 0, 0, 0), 0, True)
        if labelled is None:
            raise InputError(f"{pair.truth} holds no disparity. Remove the pair, or give its truth.")
        richest = max(counts, key=counts.__getitem__)
        truth = files.truth.read(richest)
        if np.nanmedian(np.abs(truth)) > files.right.box.width:
            raise InputError(
                f"{pair.truth} has disparities wider than the images. Give them in pixels, unscaled."
            )
        peak = _agreement(files, richest, truth)
        if not peak.is_clear and _agreement(files, richest, -truth).is_clear:
            raise InputError(
                f"{pair.truth} fits the images only when negated. Give left column minus right column, "
                "or swap the images."
            )
        polarity = pair.polarity or ("positive" if _rises(files, richest, truth) else "negative")
        row_offset_px = float(peak.shift[1]) if peak.is_clear else 0.0
        return Facts(
            polarity, round(row_offset_px, 2), astuple(labelled), sum(counts.values()), peak.is_clear
        )


def _check_sizes(files: OpenPair, largest_px: int) -> None:
    left, right = files.left, files.right
    if min(left.box.shape) < _SMALLEST_SIDE_PX or left.box.area > largest_px:
        raise InputError(
            f"{left.path} must have from {_SMALLEST_SIDE_PX} px on a side to {largest_px:,} in all. Crop "
            "the pair, or remove it."
        )
    if left.box.height != right.box.height:
        raise InputError(
            f"{left.path} has {left.box.height} rows and {right.path} has {right.box.height}. Give a "
            "rectified pair."
        )
    for raster in filter(None, (files.truth, files.heights, *files.masks)):
        check_raster(raster, "values")
        check_same_size(raster, left, "Give it on the left image's grid.")


def _agreement(files: OpenPair, box: Box, truth: np.ndarray) -> Peak:
    """How far the right image, warped by the truth, lies from the left."""
    site = max(box.tiles(_SITE_PX), key=lambda tile: np.isfinite(truth[tile.within(box)]).sum())
    left, right = (
        read_view(RectifiedView(image, image is files.left), site, truth[site.within(box)], np.zeros(2))
        for image in (files.left, files.right)
    )
    return find_peak([(left, np.pad(right, ROW_SEARCH_PX, constant_values=np.nan))], ROW_SEARCH_PX, 3)


def _rises(files: OpenPair, box: Box, truth: np.ndarray) -> bool:
    """Whether disparity grows with height."""
    if files.heights:
        heights = files.heights.read(box)
        known = np.isfinite(truth + heights)
        if known.any() and (together := (truth[known] - truth[known].mean()) @ heights[known]):
            return bool(together > 0)
    return skew(abrupt_relief(truth[::2, ::2].copy())) >= 0
