"""The last step of `dsm` and `triangulate`: joining the tiles and writing the layers, a block at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import shapely

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.fusion import DISAGREEMENT, PAIRS
from ifma.geometry.gridding import FILLED, GREY, HEIGHT, UNCERTAINTY
from ifma.geometry.map_grid import MapGrid
from ifma.geometry.placement import Placement, over_cells
from ifma.io.areas import Area
from ifma.io.dsm_layers import LayerFiles, dsm_layers
from ifma.io.ground_masks import GroundMask
from ifma.io.vertical import Vertical
from ifma.pipeline.mosaic import Mosaic
from ifma.pipeline.surfaces import PlacedPiece
from ifma.progress import Progress

MOST_CELLS = 2 * 10**10
_SAMPLED_CELLS = 1_000_000
_PLANES = {
    "output": HEIGHT,
    "uncertainty": UNCERTAINTY,
    "ortho": GREY,
    "filled": FILLED,
    "pairs": PAIRS,
    "disagreement": DISAGREEMENT,
}


@dataclass(frozen=True)
class DsmLayout:
    """What is to be written. `cells` are fixed when another raster's are shared, and no area limits them."""

    grid: MapGrid
    fill: bool
    vertical: Vertical = field(default_factory=Vertical)
    area: Area | None = None
    masks: Sequence[GroundMask] = ()
    cells: Box | None = None
    shares_cells: bool = False

    def extent(self, covered: Box) -> Box:
        if self.cells or not self.area:
            return self.cells or covered
        outlines = self.area.outlines_on(
            self.grid.placement(covered), Box(0, 0, covered.width, covered.height)
        )
        corners = shapely.get_coordinates(outlines).round() + np.array([covered.left, covered.top])
        return Box.around(corners) & covered if len(corners) else Box(0, 0, 0, 0)

    def finish(self, layers: np.ndarray, placement: Placement, box: Box) -> np.ndarray:
        """Blank what is not wanted, and move the heights to their datum."""
        if self.area:
            layers[:, ~self.area.covers(placement, box)] = np.nan
        for mask in self.masks:
            layers[:, mask.covers(placement, box)] = np.nan
        if (geoid := self.vertical.above_ellipsoid) and np.isfinite(layers[HEIGHT]).any():
            layers[HEIGHT] -= over_cells(lambda cells: geoid(placement.degrees(cells)), box)[0]
        return layers


def write_dsm(
    pieces: Sequence[PlacedPiece], layout: DsmLayout, paths: dict[str, Path], remedy: str, progress: Progress
) -> tuple[dict, list[str]]:
    """Write the layers that `paths` names. Gives figures and their summary; `remedy` is for few heights."""
    limits = [("inside the area", layout.area), ("outside the masks", layout.masks)]
    where = " and".join(f" {words}" for words, given in limits if given)
    nothing = InputError(f"No height could be measured{where}. {remedy}")
    if not any(piece.box for piece in pieces):
        raise nothing
    grid, datum = layout.grid, layout.vertical.datum
    mosaic = Mosaic(pieces, grid, layout.fill, is_fused="pairs" in paths)
    cells = layout.extent(mosaic.cells)
    heights, uncertainties, filled = (
        _write_layers(mosaic, layout, cells, paths, progress) if (cells & mosaic.cells).area else [[]] * 3
    )
    if not len(heights):
        if where:
            raise nothing
        raise InputError(
            f"No cell of {grid.cell_m:g} m is half covered by heights. Give a finer --resolution."
        )
    low_m, high_m = np.percentile(heights, (2, 98)).astype(float).round(2).tolist()
    _, shared_px, kept_px = np.sum([piece.counts for piece in pieces], 0).tolist()
    figures: dict = {
        "crs": grid.crs.to_string(),
        "resolution_m": grid.cell_m,
        "vertical_datum": datum.name,
        "completeness": round(100 * kept_px / max(shared_px, kept_px), 2),
        "filled": round(100 * float(np.mean(filled)), 2),
        "height_range_m": [low_m, high_m],
    }
    if geoid := layout.vertical.above_ellipsoid:
        middle = grid.placement(cells & mosaic.cells)
        figures["geoid_height_m"] = round(float(geoid(middle.degrees(middle.box.centre[None]))[0]), 3)
    if "uncertainty" in paths:
        figures["median_uncertainty"] = round(float(np.median(uncertainties)), 3)
    if figures["completeness"] < 50:
        progress.warn(f"Only {figures['completeness']:.0f}% of the overlap has a height. {remedy}")
    return figures, [
        f"{cells.width} x {cells.height} cells of {grid.cell_m:g} m in {grid.crs.name}.",
        f"Most heights lie from {low_m:.0f} to {high_m:.0f} m above the {datum.name}.",
        "{completeness:.1f}% of the overlap has a height; {filled:.1f}% of the cells were filled.".format(
            **figures
        ),
    ]


def _write_layers(
    mosaic: Mosaic, layout: DsmLayout, cells: Box, paths: dict[str, Path], progress: Progress
) -> np.ndarray:
    """Gives a sample of the known cells: height, uncertainty and filled."""
    placement, datum = layout.grid.placement(cells), layout.vertical.datum
    blocks = placement.box.tiles(mosaic.block_cells)
    blocks = [box for box in blocks if mosaic.reaches(box.moved(cells.left, cells.top))]
    stride, samples = sum(box.area for box in blocks) // _SAMPLED_CELLS + 1, [np.empty((3, 0), np.float32)]

    def make(box: Box) -> tuple[Box, np.ndarray]:
        return box, layout.finish(mosaic.layers(box.moved(cells.left, cells.top)), placement, box)

    names = dsm_layers(paths, datum)
    with LayerFiles(paths, names, placement, datum) as files:
        for box, layers in progress.map(make, blocks, (0.9, 0.96), "Joining the tiles"):
            files.write(box, {name: layers[_PLANES[name]] for name in names})
            known = np.flatnonzero(np.isfinite(layers[HEIGHT]))[::stride]
            samples.append(layers[[HEIGHT, UNCERTAINTY, FILLED]].reshape(3, -1)[:, known])
        files.finish(progress, (0.96, 1))
    return np.hstack(samples)
