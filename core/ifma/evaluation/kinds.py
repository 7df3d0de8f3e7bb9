"""Whether two rasters are DSMs or disparities."""

from __future__ import annotations

import re

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.scales import DISPARITY, DSM, SCALES, Scale
from ifma.geometry.box import Box
from ifma.io.heights import declared_datum, declared_metres_per_unit
from ifma.io.images import Image
from ifma.io.placed import placement_of
from ifma.io.resampling import read_padded

MOST_CELLS = 10**10
_PATCH_PX = 32
# In metres or pixels: more than a flat roof or a lake lies from its surroundings.
_FAR = 100


def check_raster(image: Image, content: str) -> None:
    if len(image.bands) != 1:
        raise InputError(f"{image.path} has {len(image.bands)} bands. Give a single band of {content}.")
    if image.box.area > MOST_CELLS:
        raise InputError(f"{image.path} has over {MOST_CELLS // 10**9} billion cells. Give a part of it.")


def likely_nodata(image: Image) -> float | None:
    """An undeclared value that fills a corner or a side, far from all others."""
    patches = [Box.around(place[None]).grown(_PATCH_PX) for place in image.box.lattice(3)]
    values = np.concatenate([read_padded(image, patch).ravel() for patch in patches])
    levels, counts = np.unique(values[np.isfinite(values)].astype(float), return_counts=True)
    for end, others in ((0, levels[1:]), (-1, levels[:-1])) if len(levels) > 2 else ():
        if counts[end] > _PATCH_PX**2 / 4 and np.abs(others - levels[end]).min() > np.ptp(others) + _FAR:
            return float(levels[end])
    return None


def declared_kind(image: Image) -> tuple[Scale, str] | None:
    """What the file says that it is, and how."""
    if image.unit.lower() in ("px", "pixel", "pixels"):
        return DISPARITY, "its unit is pixels"
    if declared_metres_per_unit(image) or declared_datum(image):
        return DSM, "it has a height unit or a vertical datum"
    # DFC2019's names. Other tools' are not fixed, and theirs can follow an image's georeferencing.
    if re.search(r"_DSP$", image.path.stem):
        return DISPARITY, "it is named _DSP"
    if re.search(r"_(DSM|AGL)$", image.path.stem):
        return DSM, f"it is named {image.path.stem[-4:]}"
    return None


def likely_kind(image: Image) -> tuple[Scale, str]:
    placed = (DSM, "it is georeferenced") if placement_of(image) else (DISPARITY, "it has no georeferencing")
    return declared_kind(image) or placed


def tell_kind(prediction: Image, reference: Image, kind: str) -> tuple[Scale, str]:
    """The kind, and a sentence that says why."""
    for image in (prediction, reference):
        check_raster(image, "heights or disparities")
    if kind != "auto":
        return SCALES[kind], f"Compared as {SCALES[kind].plural}, as asked."
    (scale, why), (other_scale, other_why) = likely_kind(prediction), likely_kind(reference)
    if scale is other_scale:
        return scale, f"Compared as {scale.plural}: for {prediction.path.name}, {why}."
    # A disparity may be georeferenced like its left image, and then its truth is on that same grid.
    for known, unknown in ((prediction, reference), (reference, prediction)):
        declared = declared_kind(known)
        is_disparity = declared and declared[0] is DISPARITY and not declared_kind(unknown)
        if declared and is_disparity and (known.box, known.transform) == (unknown.box, unknown.transform):
            return DISPARITY, f"Compared as {DISPARITY.plural}: for {known.path.name}, {declared[1]}."
    raise InputError(
        f"{prediction.path} is a {scale.title} ({why}), but {reference.path} is a {other_scale.title} "
        f"({other_why}). 'triangulate' turns a disparity into a DSM, and 'rectify --reference' a DSM into "
        "true disparity. If they are of one kind, give --kind."
    )
