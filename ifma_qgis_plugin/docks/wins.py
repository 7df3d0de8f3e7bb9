"""A raster of where each of two results is closer to the reference."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from osgeo import gdal
from qgis.core import QgsPalettedRasterRenderer, QgsRasterLayer
from qgis.PyQt.QtGui import QColor

from ifma.errors import InputError
from ifma.evaluation.regions import ALL
from ifma.geometry.box import Box

from ..translation import tr
from .areas import Area, Query
from .background import Job
from .rasters import checked, read_at, step_for, tiles_of
from .results import Result
from .theme import RESULT_COLOURS

FIRST, SECOND, TIE = 1, 2, 3
_TIE_COLOUR = "#e4e4e4"


@dataclass(frozen=True)
class Wins:
    """`counts` are of cells, by the raster's value."""

    results: tuple[Result, ...]
    counts: np.ndarray

    def layer(self) -> QgsRasterLayer:
        first, second = self.results
        layer = QgsRasterLayer(
            str(wins_path(self.results)), tr("Which wins: {} or {}").format(first.name, second.name)
        )
        entries = {
            FIRST: (RESULT_COLOURS[0], tr("{} is closer").format(first.name)),
            SECOND: (RESULT_COLOURS[1], tr("{} is closer").format(second.name)),
            TIE: (_TIE_COLOUR, tr("Within {:g} {} of each other").format(_margin(first), first.scale.unit)),
        }
        shares = self.counts / max(self.counts[FIRST:].sum(), 1)
        classes = [
            QgsPalettedRasterRenderer.Class(value, QColor(colour), f"{label} ({shares[value]:.0%})")
            for value, (colour, label) in entries.items()
        ]
        layer.setRenderer(QgsPalettedRasterRenderer(layer.dataProvider(), 1, classes))
        return layer


def wins_path(results: tuple[Result, ...]) -> Path:
    """In the first's evaluation, so that a saved project finds it again."""
    return results[0].folder / ("wins_against_" + re.sub(r"\W+", "_", results[1].name)[:100] + ".tif")


def write_wins(query: Query) -> Job:
    """On the first result's grid. Where only one has a value, that one wins."""
    first, second = query.areas()
    path, counts = wins_path(query.results), np.zeros(TIE + 1, np.int64)
    with TemporaryDirectory(dir=path.parent) as scratch:
        raster = None
        try:
            raster = _empty_like(first, Path(scratch, path.name))
            for tile in tiles_of(first.box):
                yield None
                winners = _winners(first, second, tile)
                counts += np.bincount(winners.ravel(), minlength=TIE + 1)
                if raster.WriteRaster(tile.left, tile.top, tile.width, tile.height, winners.tobytes()):
                    raise RuntimeError(gdal.GetLastErrorMsg())
        except RuntimeError as error:
            raise InputError(tr("{} cannot be written: {}").format(path, error)) from error
        finally:
            raster = None  # This closes it.
        Path(scratch, path.name).replace(path)
    yield Wins(query.results, counts)


def _margin(result: Result) -> float:
    return result.scale.bin_width / 2


def _empty_like(area: Area, path: Path) -> gdal.Dataset:
    model, options = (
        checked(gdal.Open(str(area.result.errors))),
        ["TILED=YES", "COMPRESS=DEFLATE", "ZLEVEL=1"],
    )
    raster = checked(
        gdal.GetDriverByName("GTiff").Create(str(path), *area.grid.box.shape[::-1], options=options)
    )
    placing = model.GetGeoTransform(can_return_null=True)
    if placing:
        raster.SetGeoTransform(placing)
        raster.SetProjection(model.GetProjection())
    elif model.GetGCPCount():
        raster.SetGCPs(model.GetGCPs(), model.GetGCPProjection())
    raster.SetMetadata(model.GetMetadata("RPC"), "RPC")
    raster.GetRasterBand(1).SetNoDataValue(0)
    return raster


def _winners(first: Area, second: Area, tile: Box) -> np.ndarray:
    own, bands = first.read(tile)
    # Over one tile, any two grids differ by an affine map.
    origin, right, _, below = second.grid.to_cells(first.grid.to_map(tile.grown(1).corners))
    across = np.linspace(0, 1, tile.width + 2)[1:-1, None] * (right - origin)
    down = np.linspace(0, 1, tile.height + 2)[1:-1, None] * (below - origin)
    step = step_for(Box.around(np.array([origin, right, below])), 16 * tile.grown(1).area)
    other = read_at(second.result.errors, second.grid.box, origin + down[:, None] + across, step)
    margin = _margin(first.result)
    choices = [
        ~ALL.holds(bands[ALL.band - 1]) | (np.isnan(own) & np.isnan(other)),
        np.isnan(other) | (own < other - margin),
        np.isnan(own) | (other < own - margin),
    ]
    return np.select(choices, [0, FIRST, SECOND], TIE).astype(np.uint8)
