"""A DSM against a reference DSM, on the reference's grid and in its vertical datum."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from ifma.errors import InputError
from ifma.evaluation import regions
from ifma.evaluation.comparison import MAIN, UNREGISTERED, Errors, Kept, choose_sites
from ifma.evaluation.datums import DatumChange, check_units, forgotten_geoid, forgotten_geoid_warning
from ifma.evaluation.references import HeightRaster
from ifma.evaluation.registration import ShiftSearch
from ifma.evaluation.scales import DSM
from ifma.evaluation.spread import Spread
from ifma.evaluation.views import CameraView, MapView, View
from ifma.geometry.box import Box
from ifma.geometry.occlusion import hidden_ground
from ifma.geometry.placement import Mapping
from ifma.geometry.relief import kinks, steepness
from ifma.io.geoids import rough_geoid_height_m
from ifma.io.heights import ELLIPSOID, is_in_feet
from ifma.io.images import Image
from ifma.io.placed import placement_of
from ifma.io.resampling import Resampled
from ifma.progress import Progress, in_threads

LARGEST_SHIFT_M = 40
_EDGE_M = 2.0
_NO_SHIFT = np.zeros(2)


def registration_figures(
    applied: bool, found: np.ndarray | None, cell_vectors_m: np.ndarray, up_m: float
) -> dict:
    shift = _NO_SHIFT if found is None else found
    (east_m, north_m), (columns, rows) = (shift @ cell_vectors_m + 0).tolist(), shift.tolist()
    moved = {"east_m": east_m, "north_m": north_m, "up_m": up_m, "columns": columns, "rows": rows}
    return {"applied": applied, "shift_found": found is not None, **moved}


class SurfaceComparison:
    """The result shows the reference's cell c at c + `shift`, `offset_m` higher."""

    scale = DSM
    context = 128, 128

    def __init__(
        self,
        prediction: HeightRaster,
        reference: HeightRaster,
        kept: Kept,
        filled: Image | None,
        geoid: Path | None,
        register: bool,
        progress: Progress,
    ) -> None:
        self._prediction, self._reference, self._kept, self._filled = prediction, reference, kept, filled
        self.placement = reference.placement
        self.series = {MAIN: DSM, UNREGISTERED: DSM}
        self.regions = [regions.ALL, *([regions.MEASURED, regions.FILLED] if filled else [])]
        self.regions += [regions.EDGES, *regions.SLOPES]
        self.notes: list[str] = []
        extent = reference.cells_under(prediction.placement, prediction.path)
        self.box = extent & self.placement.box
        if not self.box.area:
            raise InputError(
                f"{prediction.path} and {reference.path} do not overlap. Give a reference of the same place, "
                "and check both CRSs."
            )
        self._cell_vectors_m = self.placement.cropped(self.box).cell_vectors_m
        self.cell_m = self.placement.cropped(self.box).cell_m
        self._datum_change = DatumChange(prediction, reference, self.placement, self.box, geoid)
        self.notes += self._datum_change.notes
        self.sites = choose_sites(self.box, prediction.image, reference.image, (self._heights, self._counted))
        search = self._shift_search(progress.threads)
        self._check_units(search.relief_ratio(), progress)
        found = search.best_shift() if register else None
        self.shift = _NO_SHIFT if found is None else found
        if self.shift.any():
            whole = np.round(-self.shift).astype(int).tolist()
            self.box = (extent | extent.moved(*whole).grown(1)) & self.placement.box
        median_m = self._median_difference_m(progress)
        self.offset_m = median_m if register else 0.0
        self.figures: dict = {
            "cell_m": self.cell_m,
            "registration": registration_figures(register, found, self._cell_vectors_m, self.offset_m),
        }
        # What takes the reference's heights to the ellipsoidal ones that the result's cameras need.
        self.rise_m = median_m + self._to_ellipsoid_m(median_m, geoid is not None, progress)
        change_m = float(self._datum_change.at(self.box.centre[None])[0])
        self.figures["datums"] = {
            "result": prediction.datum and prediction.datum.name,
            "reference": reference.datum and reference.datum.name,
            "to_reference_m": change_m,
            "to_ellipsoid_m": change_m + self.rise_m - median_m,
        }

    def reference(self, box: Box) -> np.ndarray:
        return self._reference.read(box)

    def errors(self, box: Box, reference: np.ndarray) -> dict[str, Errors]:
        raw = self._errors_at(box, reference, _NO_SHIFT)
        moved = self._errors_at(box, reference, self.shift) if self.shift.any() else raw
        return {MAIN: Errors(moved.error - np.float32(self.offset_m), moved.bits), UNREGISTERED: raw}

    def view(self, image: Image, is_left: bool) -> View:
        placement = placement_of(image)
        # An ortho-ready product has a map grid too, but only its RPC knows of the relief.
        if image.has_camera and self.placement.has_degrees:
            middle = np.nanmedian(self._counted(self.sites[0]))
            return CameraView(image, self.degrees, self.rise_m, np.array([*self.box.centre, middle]))
        if placement is None and image.box != self._prediction.image.box:
            raise InputError(
                f"{image.path} has neither an RPC nor georeferencing. For a DSM, give the images with their "
                "RPCs, or orthoimages."
            )
        to_image = self.placement.to(placement or self._prediction.placement)
        return MapView(image, lambda cells: to_image(cells + self.shift), self.box.centre)

    def degrees(self, cells: np.ndarray) -> np.ndarray:
        """Where the result, and so its cameras, put these cells of the reference."""
        return self.placement.degrees(cells + self.shift)

    def occluded(self, reference: np.ndarray, views: list[View]) -> np.ndarray:
        hidden = np.zeros(reference.shape, bool)
        for view in views:
            if isinstance(view, CameraView):
                hidden |= hidden_ground(reference, view.lean, self.context[0])
        return hidden

    def steps(self, reference: np.ndarray) -> np.ndarray:
        """Coarse cells cannot tell a wall from a bend in the ground that is smaller than they are."""
        jumps = kinks(reference)
        return jumps * (jumps > self.cell_m)

    def relief(self, reference: np.ndarray, steps: np.ndarray) -> np.ndarray:
        edges = cv2.dilate((steps > _EDGE_M).view(np.uint8), np.ones((3, 3), np.uint8)) > 0
        tangent = steepness(reference, self._cell_vectors_m)
        bits = np.uint8(regions.SLOPES[0].code) * np.isfinite(tangent)
        for limit_deg in regions.SLOPE_LIMITS_DEG:
            bits <<= tangent >= np.float32(np.tan(np.radians(limit_deg)))
        return np.where(edges, np.uint8(regions.EDGES.code), bits)

    def _mapping(self, shift: np.ndarray) -> Mapping:
        to_prediction = self.placement.to(self._prediction.placement)
        return lambda cells: to_prediction(cells + shift)

    def _heights(self, box: Box, shift: np.ndarray = _NO_SHIFT, smoothly: bool = False) -> np.ndarray:
        return self._prediction.seen_through(self._mapping(shift), box, smoothly) + self._datum_change.over(
            box
        )

    def _counted(self, box: Box) -> np.ndarray:
        return np.where(self._kept(box), self.reference(box), np.float32(np.nan))

    def _errors_at(self, box: Box, reference: np.ndarray, shift: np.ndarray) -> Errors:
        error, mapping = self._heights(box, shift) - reference, self._mapping(shift)
        covered = Resampled(self._prediction.image, mapping).covers(box)
        bits = np.uint8(regions.ALL.code) * covered
        if self._filled:
            filled, known = Resampled(self._filled, mapping, 0).read(box) > 0.5, np.isfinite(error) & covered
            bits |= known * np.where(filled, np.uint8(regions.FILLED.code), np.uint8(regions.MEASURED.code))
        return Errors(error, bits)

    def _shift_search(self, threads: int) -> ShiftSearch:
        reach = 2 * int(min(LARGEST_SHIFT_M / self.cell_m, 200) / 2) + 6

        def read(site: Box) -> tuple[np.ndarray, np.ndarray]:
            return self._counted(site), self._heights(site.grown(reach), smoothly=True)

        return ShiftSearch(list(in_threads(read, self.sites, threads)), reach, threads)

    def _check_units(self, relief_ratio: float | None, progress: Progress) -> None:
        self.notes += check_units(self._reference, self._prediction, relief_ratio)
        crs = self.placement.crs
        is_declared = self._reference.metres_per_unit or self._prediction.metres_per_unit
        if is_in_feet(crs) and not is_declared:
            progress.warn(
                f"{self._reference.path.name} has a CRS in feet, and neither raster declares a height unit, "
                "so metres were assumed. If they are feet, declare both, as with gdal_edit -units feet."
            )

    def _median_difference_m(self, progress: Progress) -> float:
        def difference(box: Box) -> np.ndarray:
            values = self._heights(box, self.shift) - self._counted(box)
            return values[np.isfinite(values)]

        sample = np.concatenate([difference(site)[::7] for site in self.sites])
        spread = Spread(self.box.area, float(np.median(sample)) if sample.size else 0)
        for values in progress.map(difference, self.box.tiles(768), (0.1, 0.2), "Registering"):
            spread.add(values)
        return spread.median() or 0.0

    def _to_ellipsoid_m(self, median_m: float, has_grid: bool, progress: Progress) -> float:
        """What to add to the result's heights once they are in the reference's datum.

        Warns of a forgotten geoid.
        """
        if not self.placement.has_degrees:
            return 0
        geoid_m = rough_geoid_height_m(self.placement.degrees(self.box.centre[None])[0])
        suspect = None if has_grid else forgotten_geoid(median_m, geoid_m, self._prediction, self._reference)
        if suspect:
            self.figures["geoid_height_m"] = geoid_m
            progress.warn(forgotten_geoid_warning(median_m, geoid_m, suspect))
        above_geoid = suspect is self._prediction or self._prediction.datum not in (None, ELLIPSOID)
        if self._datum_change:
            above_geoid = self._reference.datum != ELLIPSOID
        return geoid_m * above_geoid
