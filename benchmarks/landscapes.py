"""Rendered RPC pairs of the kinds of land and sensor for which no real truth is at hand."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ifma.io.cameras import to_rasterio
from ifma.io.rasters import write_raster
from ifma.jobs.render import camera_of, write_truth
from ifma.training.renderer.landscape import TOWN, Style
from ifma.training.renderer.scene import WATER
from ifma.training.sample_town import SampleTown

GROUND_M = 250
# Each kind's style, and how many 0.5 m pixels make one of its own.
KINDS = {
    "town": (TOWN, 1),
    "suburb under trees": (Style((8, 0, 0.3, 0.2, 1), 0.02, 12, 0.6), 1),
    "shoreline": (replace(TOWN, slope=0.02, has_water=True), 1),
    "mountains": (Style(None, 0.6, 0, 0.15), 1),
    "town at 2 m": (TOWN, 4),
}
_SIDE_PX, _SEED = 512, 31


def write_landscape(kind: str, folder: Path) -> tuple[list[Path], Path]:
    """Two 16-bit panchromatic views, and the truth without water. Files that are there are kept."""
    views, truth = [folder / f"view_{index}.tif" for index in range(2)], folder / "truth.tif"
    if truth.exists():
        return views, truth
    folder.mkdir(parents=True, exist_ok=True)
    style, factor = KINDS[kind]
    town = SampleTown(_SIDE_PX * factor, _SEED, style)
    binning = np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]])
    for index, path in enumerate(views):
        fine = town.viewpoint(index)
        image = cv2.resize(town.photograph(index, fine), (_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA)
        camera = camera_of(replace(fine, ground=fine.ground @ binning, shape=image.shape))
        write_raster(path, image, "Rendered view", rpcs=to_rasterio(camera))
    town.scene.solid[town.scene.material == WATER] = np.nan
    write_truth(truth, town)
    return views, truth
