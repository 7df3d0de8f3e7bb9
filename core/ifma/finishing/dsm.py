"""Any tool's DSM, with the layers that IFMA Stereo leaves beside its own."""

from __future__ import annotations

import os
from contextlib import ExitStack
from copy import copy
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.kinds import declared_kind, likely_nodata
from ifma.evaluation.references import HeightRaster
from ifma.evaluation.scales import DISPARITY
from ifma.geometry.box import Box
from ifma.io.derived import DerivedImage
from ifma.io.dsm_layers import SIDE_LAYERS
from ifma.io.heights import is_in_feet
from ifma.io.images import Image
from ifma.io.placed import placement_of
from ifma.io.reports import companion, report_of

_SAMPLE_PX = 256


@dataclass(frozen=True)
class Dsm:
    """`layers` are on the cells of `heights`. `report` is empty for another tool's."""

    heights: HeightRaster
    layers: dict[str, Image]
    report: dict

    @property
    def files(self) -> list[Path]:
        images = self.heights.image, *self.layers.values()
        return [
            companion(self.heights.path, "report.json"),
            *(path for image in images for path in image.files),
        ]

    @property
    def measured(self) -> HeightRaster:
        """Without the cells that were filled."""
        if "filled" not in self.layers:
            return self.heights
        image, filled, measured = self.heights.image, self.layers["filled"], copy(self.heights)

        def read(box: Box) -> np.ndarray:
            return np.where(filled.read(box) >= 0.5, np.float32(np.nan), image.read(box))[None]

        measured.image = DerivedImage(image.path, image.box, 1, read)
        return measured


def open_dsm(path: str | os.PathLike, files: ExitStack) -> Dsm:
    image = files.enter_context(Image(path))
    heights, layers = placed_heights(image), {}
    for name in SIDE_LAYERS:
        if (file := companion(image.path, f"{name}.tif")).is_file():
            layer = files.enter_context(Image(file))
            # Other tools call a DSM without holes X_filled.tif.
            is_own = layer.box == image.box and layer.transform == image.transform and len(layer.bands) == 1
            if is_own and (name != "filled" or _is_flag(layer)):
                layers[name] = layer
            elif name == "filled" and report_of(image.path):
                raise InputError(
                    f"{file} does not flag the cells of {image.path.name}, so filled ones cannot be told. "
                    "Crop or warp both alike, or remove it."
                )
    return Dsm(heights, layers, report_of(image.path))


def placed_heights(image: Image) -> HeightRaster:
    """Raises InputError for whatever would make its heights or their places a guess."""
    placement, kind = placement_of(image), declared_kind(image)
    if placement is None or (kind and kind[0] is DISPARITY):
        raise InputError(
            f"{image.path} is not a georeferenced DSM. Give one; a DSM from DFC2019 needs its _DSM.txt "
            "beside it."
        )
    heights, crs = HeightRaster(image, placement), placement.crs
    if crs and crs.is_geographic and not placement.has_degrees:
        raise InputError(f"{image.path} is in degrees that cannot be linked to WGS84. Reproject it.")
    if is_in_feet(crs) and not heights.metres_per_unit:
        raise InputError(
            f"{image.path} has a CRS in feet, and heights of no stated unit. Declare it, as with gdal_edit "
            "-units feet, or -units m."
        )
    check_nodata(image, likely_nodata(image))
    return heights


def check_nodata(image: Image, suspect: float | None) -> None:
    if suspect is not None:
        raise InputError(
            f"{image.path} has an area of exactly {suspect:g}, far from its other heights. Declare that it "
            f"means no value, as with gdal_edit -a_nodata {suspect:g}."
        )


def _is_flag(layer: Image) -> bool:
    boxes = (Box.around(place[None]).grown(_SAMPLE_PX // 2) & layer.box for place in layer.box.lattice(3))
    return not any((np.abs(layer.read(box) - 0.5) > 0.5).any() for box in boxes)
