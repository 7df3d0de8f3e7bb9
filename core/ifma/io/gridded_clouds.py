"""Point clouds read as a raster of their top surface, through a scratch file of points sorted by place."""

from __future__ import annotations

import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

import numpy as np
from pyproj import CRS

from ifma.errors import InputError
from ifma.geometry.box import Box, transform, translation
from ifma.geometry.map_grid import utm_zone
from ifma.geometry.placement import Placement, transformer
from ifma.io.heights import is_in_feet
from ifma.io.joined_heights import PlacedHeights, bounds_in, one_datum
from ifma.io.las_files import LasFile
from ifma.progress import Progress

MOST_POINTS = 2 * 10**10
_BUCKET_SPACINGS, _SAMPLED_BUCKETS = 256, 5
# Cells grow until this share of them has a point, among those near any.
_OCCUPIED, _GROWTH = 0.93, 1.25


class _Buckets:
    """Points by squares of the map, on disk as float32 from the square's corner."""

    def __init__(self, side: float) -> None:
        self.side, self.corners = side, np.array([[np.inf] * 2, [-np.inf] * 2])
        # It has no name, so that no kind of stop leaves it behind.
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        self.runs: dict[tuple[int, ...], list[tuple[int, int]]] = defaultdict(list)

    def close(self) -> None:
        self._file.close()

    def add(self, points: np.ndarray) -> None:
        if not points.size:
            return
        low, high = points[:2].min(1), points[:2].max(1)
        self.corners = np.array([np.minimum(self.corners[0], low), np.maximum(self.corners[1], high)])
        squares = np.floor(points[:2] / self.side).astype(np.int64)
        codes = (squares[0] << 32) + squares[1]
        order = np.argsort(codes, kind="stable")
        points[:2] -= squares * self.side
        stored, starts = points.T.astype(np.float32)[order], np.flatnonzero(np.diff(codes[order])) + 1
        for first, run in zip([0, *starts], np.split(stored, starts), strict=True):
            column, row = squares[:, order[first]].tolist()
            self.runs[column, row].append((self._file.tell(), run.nbytes))
            self._file.write(run.tobytes())

    def points(self, square: tuple[int, ...]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """`2 x N` places, and their heights."""
        for start, length in self.runs.get(square, ()):
            with self._lock:
                self._file.seek(start)
                stored = np.frombuffer(self._file.read(length), np.float32).reshape(-1, 3).T
            yield stored[:2] + np.array(square)[:, None] * self.side, stored[2]

    def fullest(self, count: int) -> list[np.ndarray]:
        """The places in each of the squares that have the most."""
        squares = sorted(self.runs, key=lambda own: -sum(length for _, length in self.runs[own]))[:count]
        return [np.hstack([places for places, _ in self.points(square)]) for square in squares]


class GriddedCloud(PlacedHeights):
    """Points that lie on a lattice keep it. Others get cells no finer than `near`'s that few points miss.

    Only points within `margin_m` of `near` are kept.
    """

    def __init__(
        self,
        path: Path,
        tiles: Sequence[LasFile],
        near: Placement,
        margin_m: float,
        only_ground: bool,
        progress: Progress,
    ) -> None:
        def flat_crs(tile: LasFile) -> CRS | None:
            return tile.crs or near.crs

        bounds = {crs: bounds_in(near, crs, margin_m, path) for crs in set(map(flat_crs, tiles))}
        paths = [tile.path for tile in tiles]
        tiles = [tile for tile in tiles if _meet(tile.corners, bounds[flat_crs(tile)]) and tile.count]
        if not tiles:
            raise InputError(
                f"{path} does not overlap the DSM. Give a cloud of the same place, and check its CRS."
            )
        if sum(tile.count for tile in tiles) > MOST_POINTS:
            raise InputError(
                f"{path} has over {MOST_POINTS // 10**9} billion points there. Give it as a raster."
            )
        crs, first = flat_crs(tiles[0]), max(tiles, key=lambda tile: tile.count)
        if crs and crs.is_geographic:
            crs = utm_zone(*tiles[0].corners.mean(0))

        def on_map(places: np.ndarray, tile: LasFile) -> np.ndarray:
            own = flat_crs(tile)
            return places if own == crs else np.array(transformer(own, crs).transform(*places))

        self._unit_m = crs.axis_info[0].unit_conversion_factor if crs else 1.0
        spacing = (np.abs(np.diff(on_map(first.corners.T, first))).prod() / first.count) ** 0.5
        finest = near.cell_m / self._unit_m
        # One stray point far away makes the header's cloud seem sparse.
        self._buckets = _Buckets(_BUCKET_SPACINGS * float(np.clip(spacing, 0.02, 2 * finest)))
        # LAS files that state no height unit have that of their x and y.
        units = [tile.metres_per_unit or _map_unit_in_feet(flat_crs(tile)) for tile in tiles]
        try:
            for number, (tile, unit) in enumerate(zip(tiles, units, strict=True)):
                progress.report(0.02 * number / len(tiles), "Reading the point cloud")
                low, high = bounds[flat_crs(tile)][..., None]
                for points in tile.points(only_ground):
                    points = points.compress(((points[:2] >= low) & (points[:2] <= high)).all(0), 1)
                    points[:2] = on_map(points[:2], tile)
                    points[2] *= (unit or 1) / (units[0] or 1)
                    self._buckets.add(points)
            if not self._buckets.runs:
                wanted = "ground points (class 2)" if only_ground else "points other than noise"
                raise InputError(f"{path} has no {wanted} at the DSM. Give a cloud of the same place.")
            placement = self._choose_cells(finest, crs)
            datum = one_datum({tile.path: tile.datum for tile in tiles})
        except BaseException:
            self._buckets.close()
            raise
        super().__init__(path, paths, placement, units[0], datum, self._top_surface)
        self.notes = [f"{path.name} was gridded at {placement.cell_m:.3g} m."]
        if crs and not tiles[0].crs:
            self.notes.append(f"{path.name} has no CRS, so {crs.name} was assumed.")
        if units[0] and not tiles[0].metres_per_unit:
            self.notes.append(f"{path.name} states no height unit, so the feet of its CRS were taken.")

    def __exit__(self, *_: object) -> None:
        self._buckets.close()

    def _choose_cells(self, finest: float, crs: CRS | None) -> Placement:
        samples, (low, high) = self._buckets.fullest(_SAMPLED_BUCKETS), self._buckets.corners
        if (lattice := _lattice(samples[0])) is not None:
            step, anchor = lattice
            self._depth = 0.0
        else:
            cell = finest
            while (
                cell < self._buckets.side / 8
                and np.median([_occupied(own, cell) for own in samples]) < _OCCUPIED
            ):
                cell *= _GROWTH
            step, anchor = np.full(2, cell), np.full(2, cell / 2)
            self._depth = cell * self._unit_m
        first, last = (np.floor((corner - anchor) / step + 0.5) for corner in (low, high))
        columns, rows = (last - first + 1).astype(int).tolist()
        matrix = translation(*(anchor + step * (first[0], last[1]))) @ np.diag([step[0], -step[1], 1])
        return Placement(Box(0, 0, columns, rows), matrix, crs)

    def _top_surface(self, box: Box) -> np.ndarray:
        """The mean of the points within a cell's width of the highest, since that one lies above a slope."""
        matrix, top = self.placement.matrix, np.full(box.area + 1, -np.inf, np.float32)
        ends = np.floor(transform(matrix, box.grown(1).corners) / self._buckets.side).astype(int)
        squares = list(product(*(range(axis.min(), axis.max() + 1) for axis in ends.T)))

        def in_cells() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            for places, heights in (run for square in squares for run in self._buckets.points(square)):
                column, row = np.floor((places - matrix[:2, 2:]) / matrix.diagonal()[:2, None] + 0.5).astype(
                    int
                )
                inside = (column >= box.left) & (column < box.right) & (row >= box.top) & (row < box.bottom)
                yield np.where(inside, (row - box.top) * box.width + column - box.left, box.area), heights

        for cells, heights in in_cells():
            np.maximum.at(top, cells, heights)
        if self._depth:
            below, count = np.zeros_like(top), np.zeros_like(top)
            for cells, heights in in_cells():
                depths = top[cells] - heights
                is_near = depths <= self._depth / (self.metres_per_unit or 1)
                np.add.at(below, cells[is_near], depths[is_near])
                np.add.at(count, cells[is_near], np.float32(1))
            top -= below / np.maximum(count, 1)
        return np.where(np.isfinite(top), top, np.float32(np.nan))[:-1].reshape(box.shape)


def _meet(first: np.ndarray, second: np.ndarray) -> bool:
    return bool((first[0] <= second[1]).all() and (second[0] <= first[1]).all())


def _map_unit_in_feet(crs: CRS | None) -> float | None:
    return crs.axis_info[0].unit_conversion_factor if crs and is_in_feet(crs) else None


def _lattice(places: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """The steps in x and y and one of the nodes, for points that came from a raster."""
    lines = [np.unique(axis.round(4)) for axis in places]
    if min(map(len, lines)) < 3 or len(lines[0]) * len(lines[1]) > 4 * places.shape[1]:
        return None
    fits = []
    for values in lines:
        gaps = np.diff(values)
        numbers = np.append(0, np.round(gaps / np.median(gaps)).cumsum())
        step, anchor = np.polyfit(numbers, values - values[0], 1)
        if np.abs(values - values[0] - anchor - step * numbers).max() > 0.05 * step:
            return None
        fits.append((round(step, 7), anchor + values[0]))
    return np.array([step for step, _ in fits]), np.array([anchor for _, anchor in fits])


def _occupied(places: np.ndarray, cell: float) -> float:
    """The share of cells with a point, in the squares of 4 x 4 that have any."""
    cells = np.floor((places - places.min(1, keepdims=True)) / cell).astype(np.int64)
    whole = (cells.max(1, keepdims=True) + 1) // 4 * 4
    column, row = cells.compress((cells < whole).all(0), 1)
    codes = np.unique((column // 4 << 36) + (row // 4 << 4) + column % 4 * 4 + row % 4)
    return float(np.median(np.unique(codes >> 4, return_counts=True)[1]) / 16) if len(codes) else 1.0
