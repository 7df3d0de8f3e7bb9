"""Reading cells. A file is open only during a read, since Windows locks open files."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from osgeo import gdal

from ifma.errors import InputError
from ifma.geometry.box import Box

from ..translation import tr

_TILE_PX = 1024


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise InputError(tr("{} cannot be read: {}").format(path, error)) from error


def checked(returned: gdal.Dataset | bytes | None) -> gdal.Dataset:
    """GDAL raises or returns None, by a switch that all of QGIS shares."""
    if returned is None:
        raise RuntimeError(gdal.GetLastErrorMsg())
    return returned


def read_bands(path: Path, box: Box, step: int = 1) -> np.ndarray:
    """`bands x H x W`, with about every `step`-th cell."""
    height, width = sampled_shape(box, step)
    with reading(path):
        raster = checked(gdal.Open(str(path)))
        stored = raster.GetRasterBand(1).DataType
        name = "uint8" if stored == gdal.GDT_Byte else gdal.GetDataTypeName(stored).lower()
        cells = checked(raster.ReadRaster(box.left, box.top, box.width, box.height, width, height))
    return np.frombuffer(cells, name).reshape(-1, height, width)


def read_at(path: Path, whole: Box, cells: np.ndarray, step: int = 1) -> np.ndarray:
    """The first band at the cells nearest to `... x 2` (column, row) points; NaN outside `whole`."""
    columns, rows = np.moveaxis(np.floor(cells + 0.5), -1, 0)
    values = np.full(columns.shape, np.nan, np.float32)
    for tile in tiles_of(Box.around(cells.reshape(-1, 2)) & whole, _TILE_PX * step):
        inside = (columns >= tile.left) & (columns < tile.right) & (rows >= tile.top) & (rows < tile.bottom)
        if inside.any():
            band = read_bands(path, tile, step)[0]
            down, across = (rows[inside] - tile.top) // step, (columns[inside] - tile.left) // step
            values[inside] = band[down.astype(int), across.astype(int)]
    return values


def sampled_shape(box: Box, step: int) -> tuple[int, int]:
    return -(-box.height // step), -(-box.width // step)


def step_for(box: Box, most_cells: int) -> int:
    """A power of two, as the overviews are."""
    step = 1
    while box.area > most_cells * step * step:
        step *= 2
    return step


def tiles_of(box: Box, side: int = _TILE_PX) -> list[Box]:
    """Cut along the files' blocks, so that none is decompressed twice."""
    return [
        Box(left, top, left + side, top + side) & box
        for top in range(box.top - box.top % side, box.bottom, side)
        for left in range(box.left - box.left % side, box.right, side)
        if box.area
    ]
