"""A DSM's errors at check points, and the files that tell them."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import shapely

from ifma.errors import InputError
from ifma.evaluation import page, plots, regions
from ifma.evaluation.classes import Classes
from ifma.evaluation.comparison import UNREGISTERED
from ifma.evaluation.located_points import LocatedPoints, at_cells, heights_at, values_at
from ifma.evaluation.metrics import Scoreboard
from ifma.evaluation.point_registration import NO_SHIFT, PointSearch
from ifma.evaluation.references import HeightRaster
from ifma.evaluation.report import figure_cards, figure_names, figure_table, table_of
from ifma.evaluation.scales import DSM
from ifma.evaluation.spread import Spreads
from ifma.evaluation.surfaces import LARGEST_SHIFT_M, registration_figures
from ifma.evaluation.tables import write_csv
from ifma.evaluation.zones import Zones
from ifma.geometry.box import Box, transform
from ifma.io.images import Image
from ifma.io.vectors import Polygons, write_features

_WORST_SHOWN = 20


class PointScores:
    """`figures` are as for a reference surface, with points in the place of cells."""

    def __init__(
        self,
        dsm: HeightRaster,
        points: LocatedPoints,
        filled: Image | None,
        classes: Classes | None,
        polygons: Polygons | None,
        register: bool,
    ) -> None:
        self._dsm, self._points = dsm, points
        self._regions, bands = [regions.ALL], np.zeros((2, len(points.cells)), np.uint32)
        kept = np.ones(len(points.cells), bool)
        if classes:
            self._regions += classes.regions(Box.around(points.cells), len(bands) + 1)
            kept = at_cells(classes.kept, points.cells)[0]
            bands = np.vstack([bands, at_cells(classes.labels, points.cells).astype(np.uint32)])
        if polygons:
            zones = Zones(polygons, dsm.placement, dsm.placement.box, len(bands) + 1)
            self._regions += zones.regions
            bands = np.vstack([bands, at_cells(zones.labels, points.cells)])
        self._cells = points.cells[kept]
        self._heights_m = points.heights_m[kept]
        self._names = points.names[kept]
        self._raw = heights_at(dsm, self._cells) - self._heights_m if kept.any() else np.empty(0)
        if np.isnan(self._raw).all():
            raise InputError(
                f"{dsm.path} has no height at any point of {points.path}. Give points on its data."
            )
        found = (
            PointSearch(dsm, self._cells, self._heights_m, LARGEST_SHIFT_M).best_shift()
            if register
            else NO_SHIFT
        )
        moved = heights_at(dsm, self._cells + found.cells) - self._heights_m
        self.median_m = float(np.nanmedian(moved))
        self._error = moved - self.median_m * register
        self._regions[1:1] = [regions.MEASURED, regions.FILLED] if filled else []
        series = []
        for error, shift in ((self._error, found.cells), (self._raw, 0)):
            own = bands[:, kept]
            own[1] = regions.ALL.code
            if filled:
                is_filled = values_at(filled, self._cells + shift) > 0.5
                own[1] += (
                    np.where(is_filled, regions.FILLED.code, regions.MEASURED.code) * np.isfinite(error)
                ).astype(np.uint32)
            series.append(self._figures_of(error.astype(np.float32), own))
        self.rows = [
            vars(region) | after | {UNREGISTERED: before}
            for region, after, before in zip(self._regions, *series, strict=True)
        ]
        self.figures = {
            "cell_m": dsm.placement.cell_m,
            "registration": registration_figures(
                register,
                found.cells if found.fixed else None,
                dsm.placement.cell_vectors_m,
                self.median_m * register,
            ),
            "left_out": points.left_out | {"excluded_classes": int((~kept).sum())},
        }

    def write(self, paths: dict[str, Path], result: dict) -> None:
        write_csv(paths["csv"], *table_of(result))
        fields = {"reference_m": self._heights_m, "error_m": self._error, "unregistered_error_m": self._raw}
        rows = write_points(paths, self._dsm, self._names, self._cells, fields)
        worst = sorted(rows, key=lambda row: -abs(row[4] or 0))[:_WORST_SHOWN]
        parts = [
            *figure_cards(result),
            page.heading("How much"),
            page.side_by_side({"All points": plots.histogram(result["histogram"], DSM, result["palette"])}),
            page.heading("Regions"),
            figure_table(self.rows, self.rows, figure_names(result)),
            page.heading("The worst points"),
            page.table(["Point", "X", "Y", "Reference (m)", "Error (m)", "Unregistered error (m)"], worst),
        ]
        title = f"{self._dsm.path.name} against {self._points.path.name}"
        paths["html"].write_text(page.page(title, parts), encoding="utf-8", errors="replace")

    def _figures_of(self, error: np.ndarray, bands: np.ndarray) -> list[dict]:
        board = Scoreboard(DSM, self._regions)
        spreads = Spreads(self._regions, np.full(len(self._regions), np.inf), len(error), 0)
        board.add(error, bands)
        spreads.add(spreads.split(error, bands), 0)
        return [sums | spread for sums, spread in zip(board.figures(), spreads.figures(), strict=True)]


def write_points(
    paths: dict[str, Path],
    dsm: HeightRaster,
    names: np.ndarray,
    cells: np.ndarray,
    fields: dict[str, np.ndarray],
) -> list[list]:
    """As a layer and as a table, in the DSM's CRS. Gives the table's rows."""
    places = transform(dsm.placement.matrix, cells)
    fields = {
        name: values.astype(float).round(4) if values.dtype.kind == "f" else values
        for name, values in fields.items()
    }
    write_features(
        paths["points"],
        shapely.points(places),
        "Point",
        dsm.placement.crs,
        "points",
        {"name": names, **fields},
    )
    columns = [column.tolist() for column in (names, *places.T.round(8), *fields.values())]
    rows = [[None if cell != cell else cell for cell in row] for row in zip(*columns, strict=True)]
    write_csv(paths["points_csv"], ["name", "x", "y", *fields], rows)
    return rows
