"""SeasonStereo's score of one disparity map: triangulated, gridded, registered and compared."""

from __future__ import annotations

import numpy as np

from ifma.benchmarking.dsm_reference import ShownReference, read_reference
from ifma.benchmarking.dsm_registration import find_shift, moved_back
from ifma.datasets.pairs import OpenPair, ReferenceDsm
from ifma.datasets.season_geometry import read_homographies, read_rpcm
from ifma.errors import InputError
from ifma.evaluation.metrics import Scoreboard
from ifma.evaluation.regions import ALL
from ifma.evaluation.scales import DSM
from ifma.geometry.box import Box, transform
from ifma.geometry.rectification import Rectification
from ifma.geometry.rpc import Rpc
from ifma.geometry.triangulation import triangulate
from ifma.io.images import Warped
from ifma.io.rectified_folder import read_geometry

_CENTRE_PX, _BORDER_PX = 1024, 32
_USUAL_RANGE_PX = np.array([-128, 128])
_PROBE_M = 100


class DsmTrial:
    """`omission` says why the protocol leaves the pair out, if it does.

    Raises InputError on unsound files.
    """

    def __init__(self, files: OpenPair, source: ReferenceDsm) -> None:
        self.source, self._right, whole = source, files.right, files.left.box
        width, height = min(whole.width, _CENTRE_PX), min(whole.height, _CENTRE_PX)
        centre = Box(0, 0, width, height).moved((whole.width - width) // 2, (whole.height - height) // 2)
        self._whole, self._box = whole, centre.grown(-_BORDER_PX)
        self._cameras, self._rectification = _geometry_of(source, centre)
        # The first reading finds the ground's height, on which the pair's footprint depends.
        rough = self._reference_under(centre, self._rectification.height_at(_USUAL_RANGE_PX), files)
        self._reference = rough and self._reference_under(centre, np.array(rough.range_m), files)
        reference = self._reference
        self.range_px = (
            sorted(map(self._rectification.disparity_at, reference.range_m)) if reference else None
        )
        self.omission = self._omission(files)

    def _reference_under(self, box: Box, levels_m: np.ndarray, files: OpenPair) -> ShownReference | None:
        corners = transform(np.linalg.inv(self._rectification.left), box.corners)
        outline = self._cameras[0].localise(corners, levels_m[:, None]).reshape(-1, 3)[:, :2]
        if not np.isfinite(outline).all():
            raise InputError(
                f"{self.source.geometry} and its cameras do not place {files.left.path} on the ground. Give "
                "those of this pair."
            )
        return read_reference(self.source.path, outline, files.left.path)

    def _omission(self, files: OpenPair) -> str | None:
        if self.range_px is None:
            return f"{self.source.path} is too fine for a DSM score. Rectify with a coarser copy."
        if not self._box.area:
            return f"{files.left.path} has nothing inside its {_BORDER_PX} px border."
        truth = files.truth.read(self._whole)
        largest_px = self.range_px[1] if np.isnan(truth).all() else np.nanmax(truth)
        if largest_px > self.source.largest_px:
            return f"{files.left.path} has true disparities over the protocol's {self.source.largest_px} px."
        return None

    def score(self, disparity: np.ndarray) -> dict:
        """The figures of a disparity map on the left image's grid."""
        assert self._reference  # nosec B101
        return compare_heights(self.heights_m(disparity), self._reference)

    def heights_m(self, disparity: np.ndarray) -> np.ndarray:
        """On the reference's cells: the highest point in each, and NaN in those that none falls in."""
        assert self._reference  # nosec B101
        values = self._inside_right(disparity[self._box.within(self._whole)])
        shape = self._reference.heights_m.shape
        highest = np.full(shape, -np.inf)
        if np.isfinite(values).any():
            points = triangulate(
                values, self._box, self._cameras, self._rectification, self._reference.to_cells
            )
            cells = np.floor(points[..., :2] + 0.5)
            inside = ((cells >= 0) & (cells < shape[::-1])).all(-1)
            columns, rows = cells[inside].astype(int).T
            np.maximum.at(highest, (rows, columns), points[inside, 2])
        return np.where(np.isfinite(highest), highest, np.nan).astype(np.float32)

    def _inside_right(self, values: np.ndarray) -> np.ndarray:
        """Without the matches that lie outside the right image, or on its nodata."""
        box, width = self._box, self._right.box.width
        shown = np.isfinite(Warped(self._right, np.eye(3)).read(Box(0, box.top, width, box.bottom)))
        columns = np.arange(box.left, box.right) - values
        inside = (columns >= 0) & (columns <= width - 1)
        inside &= np.take_along_axis(shown, np.where(inside, columns, 0).round().astype(int), 1)
        return np.where(inside, values, np.float32(np.nan))


def compare_heights(heights_m: np.ndarray, reference: ShownReference) -> dict:
    """East, north and up are how far the DSM lay from the reference. Errors are None if no cell is shared."""
    shift = find_shift(reference.heights_m, heights_m)
    error = moved_back(heights_m, shift) - reference.heights_m
    up_m = None if np.isnan(error).all() else float(np.nanmean(error, dtype=np.float64))
    bands = np.where(np.isfinite(reference.heights_m), ALL.code, 0)[None].repeat(ALL.band, 0)

    def figures_of(own: np.ndarray) -> dict:
        board = Scoreboard(DSM, [ALL])
        board.add(own, bands)
        return board.figures()[0]

    registered = figures_of(error - np.float32(up_m or 0))
    east_m, north_m = (shift @ reference.placement.cell_vectors_m + 0).tolist()
    return {
        **{name: registered[name] for name in ("mae", "rmse", "completeness")},
        "unregistered_mae": figures_of(heights_m - reference.heights_m)["mae"],
        "east_m": None if up_m is None else east_m,
        "north_m": None if up_m is None else north_m,
        "up_m": up_m,
        "cells": registered["pixels"],
        "blanked": reference.blanked,
    }


def _geometry_of(source: ReferenceDsm, box: Box) -> tuple[tuple[Rpc, Rpc], Rectification]:
    if source.cameras is None:
        return read_geometry(source.geometry)
    left, right = map(read_rpcm, source.cameras)
    to_left, to_right = read_homographies(source.geometry)
    # These files do not say how disparity follows height, so two heights under the middle pixel tell.
    levels_m = left.ground_offset[2] + np.array([0, _PROBE_M])
    ground = left.localise(transform(np.linalg.inv(to_left), box.centre), levels_m)
    disparities, rows_off = (box.centre - transform(to_right, right.project(ground))).T
    pixels_per_metre = float(disparities[1] - disparities[0]) / _PROBE_M
    if not pixels_per_metre > 1e-3:
        raise InputError(
            f"With {source.geometry}, {source.cameras[0]} and {source.cameras[1]}, disparity does not grow "
            "with height. Give the homographies and cameras of this pair, as published."
        )
    height_m = float(levels_m[0] - disparities[0] / pixels_per_metre)
    return (left, right), Rectification(to_left, to_right, height_m, pixels_per_metre, abs(rows_off).max())
