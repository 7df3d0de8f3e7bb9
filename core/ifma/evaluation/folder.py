"""The files of an evaluation."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import rasterio

from ifma.evaluation.comparison import MAIN
from ifma.evaluation.regions import HARD_BAND, ZONE_GROUP
from ifma.evaluation.report import error_pictures, flat_figures, hard_type_picture, page_of, table_of
from ifma.evaluation.scales import Scale
from ifma.evaluation.scoring import Scoring
from ifma.evaluation.styles import ramp_style, region_style
from ifma.evaluation.tables import write_csv
from ifma.io.rasters import StreamedRaster
from ifma.io.vectors import Polygons, write_polygons
from ifma.progress import Progress

ZONES_FILE = "zones.gpkg"
# The report is first, so it is renamed last: a folder that has one is whole.
_FILES = {
    "report": "report.json",
    "html": "report.html",
    "csv": "regions.csv",
    "error": "error.tif",
    "absolute_error": "absolute_error.tif",
    "regions": "regions.tif",
    "reference": "scored_reference.tif",
    "error_style": "error.qml",
    "absolute_error_style": "absolute_error.qml",
    "regions_style": "regions.qml",
}
POINT_FILES = {"points": "points.gpkg", "points_csv": "points.csv"}
_PICTURE_PX = 600


def evaluation_files(folder: Path, with_zones: bool) -> dict[str, Path]:
    return {
        name: folder / file for name, file in (_FILES | ({"zones": ZONES_FILE} if with_zones else {})).items()
    }


def point_evaluation_files(folder: Path) -> dict[str, Path]:
    return {
        name: folder / file
        for name, file in ({key: _FILES[key] for key in ("report", "html", "csv")} | POINT_FILES).items()
    }


def write_maps(
    paths: dict[str, Path],
    scoring: Scoring,
    scale: Scale,
    georeferencing: dict,
    palette: str,
    progress: Progress,
) -> tuple[list[dict], list[str]]:
    """Runs the scoring. Gives its rows, and the page's pictures."""
    layers = {
        "error": (np.float32, ["Result less reference"], scale.unit),
        "absolute_error": (np.float32, ["Absolute error"], scale.unit),
        "reference": (np.float32, ["Reference"], scale.unit),
        "regions": (scoring.band_type, scoring.band_names, ""),
    }
    with ExitStack() as files:
        rasters = {
            name: files.enter_context(
                closing(StreamedRaster(paths[name], scoring.box, *layer, georeferencing))
            )
            for name, layer in layers.items()
        }
        for tile in scoring.run(progress, (0.25, 0.8)):
            error = tile.errors[MAIN]
            for raster, values in zip(
                rasters.values(), (error, np.abs(error), tile.reference, tile.bands[MAIN]), strict=True
            ):
                raster.write(tile.box.moved(-scoring.box.left, -scoring.box.top), values)

        def finished_small(name: str, band: int) -> np.ndarray:
            rasters[name].finish()
            return _small(paths[name], band)

        # The longest first, so that the cores end together.
        tasks: list[Callable[[], Any]] = [
            lambda: error_pictures(finished_small("error", 1), scale, palette),
            scoring.rows,
            lambda: hard_type_picture(finished_small("regions", HARD_BAND)),
            rasters["absolute_error"].finish,
            rasters["reference"].finish,
        ]
        errors, rows, hard_types, *_ = progress.map(lambda task: task(), tasks, (0.8, 0.97), "Writing")
    styles = {
        "error_style": ramp_style(scale.signed_ramp(palette), scale.unit),
        "absolute_error_style": ramp_style(scale.absolute_ramp(palette), scale.unit),
        "regions_style": region_style(),
    }
    for name, style in styles.items():
        paths[name].write_text(style, encoding="utf-8")
    return rows, [*errors, hard_types]


def write_tables(
    paths: dict[str, Path], result: dict, pictures: list[str], polygons: Polygons | None
) -> None:
    write_csv(paths["csv"], *table_of(result))
    paths["html"].write_text(page_of(result, pictures), encoding="utf-8", errors="replace")
    if polygons:
        zones = [flat_figures(row) for row in result["regions"] if row["group"] == ZONE_GROUP]
        fields = {
            name: np.array([zone[name] for zone in zones], int if isinstance(value, int) else float)
            for name, value in zones[0].items()
        }
        write_polygons(
            paths["zones"], polygons, "zones", {"zone": np.array(polygons.names, object), **fields}
        )


def _small(path: Path, band: int) -> np.ndarray:
    with rasterio.open(path) as raster:
        shrink = max(max(raster.shape) / _PICTURE_PX, 1)
        return raster.read(band, out_shape=tuple(max(round(side / shrink), 1) for side in raster.shape))
