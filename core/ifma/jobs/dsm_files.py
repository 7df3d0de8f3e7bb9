"""The last step of `dsm` and `triangulate`: fusing the tiles and writing the layers."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from rasterio.transform import Affine

from ifma.errors import InputError
from ifma.geometry.gridding import FILLED, GREY, HEIGHT, UNCERTAINTY
from ifma.io.heights import DATUM_TAG, ELLIPSOID
from ifma.io.rasters import write_raster
from ifma.pipeline.surfaces import Gridder, Piece
from ifma.progress import Progress

VERTICAL_DATUM = ELLIPSOID.name
_LAYERS = {
    "output": (HEIGHT, f"Height above the {VERTICAL_DATUM}", "m", {DATUM_TAG: VERTICAL_DATUM}),
    "uncertainty": (UNCERTAINTY, "Expected absolute height error", "m", {}),
    "ortho": (GREY, "Orthoimage", "", {}),
    "filled": (FILLED, "1 where the height was interpolated, not measured", "", {}),
}


def write_dsm(
    pieces: list[Piece], gridder: Gridder, paths: dict[str, Path], remedy: str, progress: Progress
) -> tuple[dict, list[str]]:
    """Write the layers that `paths` names. Gives figures and their summary; `remedy` is for few heights."""
    progress.report(0.92, "Joining the tiles")
    surfaces = [piece.surface for piece in pieces if piece.surface]
    if not surfaces:
        raise InputError(f"No height could be measured. {remedy}")
    cells, layers = gridder.fuse(surfaces)
    known = np.isfinite(layers[HEIGHT])
    if not known.any():
        raise InputError(
            f"No cell of {gridder.grid.cell_m:g} m is half covered by heights. Give a finer --resolution."
        )
    grid = gridder.grid
    placement = {"crs": grid.crs.to_wkt(), "transform": Affine.from_gdal(*grid.geotransform(cells))}

    def write(name: str) -> None:
        layer, description, unit, tags = _LAYERS[name]
        write_raster(paths[name], layers[layer], description, unit, tags, **placement)

    list(progress.map(write, [name for name in _LAYERS if name in paths], (0.95, 1), "Writing"))
    low_m, high_m = np.percentile(layers[HEIGHT][known], (2, 98)).astype(float).round(2).tolist()
    figures: dict = {
        "crs": grid.crs.to_string(),
        "resolution_m": grid.cell_m,
        "vertical_datum": VERTICAL_DATUM,
        "completeness": round(100 * sum(p.kept_px for p in pieces) / sum(p.shared_px for p in pieces), 2),
        "filled": round(100 * float(layers[FILLED][known].mean()), 2),
        "height_range_m": [low_m, high_m],
    }
    if "uncertainty" in paths:
        figures["median_uncertainty"] = round(float(np.median(layers[UNCERTAINTY][known])), 3)
    if figures["completeness"] < 50:
        progress.warn(f"Only {figures['completeness']:.0f}% of the overlap has a height. {remedy}")
    return figures, [
        f"{cells.width} x {cells.height} cells of {grid.cell_m:g} m in {grid.crs.name}.",
        f"Most heights lie from {low_m:.0f} to {high_m:.0f} m above the {VERTICAL_DATUM}.",
        "{completeness:.1f}% of the overlap has a height; {filled:.1f}% of the cells were filled.".format(
            **figures
        ),
    ]
