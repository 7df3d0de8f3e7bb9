"""Fitting a DSM to a reference and writing it there, for `align`, `dsm --align-to` and `difference`."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.datums import LEAST_TELLING_M, DatumChange
from ifma.evaluation.folder import POINT_FILES
from ifma.evaluation.kinds import likely_nodata
from ifma.evaluation.located_points import LocatedPoints, at_cells
from ifma.evaluation.point_scores import write_points
from ifma.evaluation.reference_sources import ReferenceSource
from ifma.evaluation.references import HeightRaster, place_together
from ifma.finishing.cameras import corrected_camera
from ifma.finishing.correction import Fit
from ifma.finishing.delivery import Delivery, write_layers
from ifma.finishing.dsm import Dsm, check_nodata
from ifma.finishing.patches import Patches
from ifma.finishing.point_fit import fit_to_points
from ifma.finishing.stable_ground import StableGround
from ifma.finishing.surface_fit import SurfaceFit
from ifma.geometry.box import Box
from ifma.geometry.placement import over_cells
from ifma.geometry.rpc import Rpc
from ifma.io.cameras import rpc_text
from ifma.io.check_points import CheckPoints
from ifma.io.dsm_layers import dsm_layers
from ifma.io.geoids import rough_geoid_height_m
from ifma.io.heights import ELLIPSOID, Datum, in_metres
from ifma.io.images import Image
from ifma.io.reports import companion
from ifma.jobs.paths import as_list
from ifma.options.finishing import MAX_SHIFT
from ifma.progress import Progress

Reference = Image | CheckPoints


@dataclass(frozen=True)
class FitSettings:
    """`tilt` is None to fit one only where it is clearly there."""

    stable: StableGround
    geoid: object = None
    tilt: bool | None = None
    reach_m: float = MAX_SHIFT.default

    @classmethod
    def from_options(cls, options: dict, dsm: Dsm, files: ExitStack) -> FitSettings:
        if options["tilt"] and options["no_tilt"]:
            raise InputError("--tilt and --no-tilt contradict each other. Give one, or neither.")
        stable = StableGround(options["stable"], as_list(options["mask"]), dsm.heights.placement, files)
        tilt = True if options["tilt"] else False if options["no_tilt"] else None
        return cls(stable, options["geoid"], tilt, options["max_shift"])


def fit_to_surface(
    dsm: Dsm, reference: HeightRaster, settings: FitSettings, progress: Progress
) -> tuple[Fit, DatumChange, list[str]]:
    """With the change of datum that it allowed for, and notes."""
    patches = Patches(dsm, reference, settings.stable, settings.geoid, settings.reach_m, progress)
    fitting = SurfaceFit(patches, dsm.heights, reference, progress)
    fit = fitting.fit(settings.tilt, settings.reach_m)
    return fit, patches.datum_change, [*patches.datum_change.notes, *fitting.notes]


def share_crs(dsm: Dsm, image: Image, source: ReferenceSource, progress: Progress) -> HeightRaster:
    """The other surface. Whichever of the two has no CRS takes the other's."""
    check_nodata(image, likely_nodata(image) or None)  # In a global DEM, 0 is the sea.
    dsm.heights.placement, grid, warnings = place_together(dsm.heights.image, image, source.crs)
    for warning in warnings:
        progress.warn(warning)
    return HeightRaster(image, grid, source.unit, source.crs)


def placed_outputs(output: Path, images: list[str], source: ReferenceSource) -> dict[str, Path]:
    """Beside the rasters: each image's RPC, and the residuals at any control points."""
    stems = [Path(image).stem for image in images]
    names = [stem if stems.count(stem) == 1 else f"{stem}_{number}" for number, stem in enumerate(stems, 1)]
    rpcs = {f"rpc_{number}": companion(output, f"{name}_RPC.TXT") for number, name in enumerate(names, 1)}
    return rpcs | {key: companion(output, name) for key, name in POINT_FILES.items() if source.is_points}


class Placing:
    """`datum` is the DSM's once it is placed."""

    def __init__(
        self,
        dsm: Dsm,
        source: ReferenceSource,
        reference: Reference,
        settings: FitSettings,
        progress: Progress,
    ) -> None:
        self._dsm, self._progress, self._points = dsm, progress, None
        if isinstance(reference, CheckPoints):
            target = self._points = LocatedPoints(reference, dsm.heights, source.unit, settings.geoid)
            (allowed,) = at_cells(partial(settings.stable.allows, dsm.heights.placement), target.cells)
            self.fit = fit_to_points(dsm.heights, target, allowed, settings.tilt, settings.reach_m)
            converted, notes, datum = target.datum_change, target.notes, target.datum
        else:
            surface = share_crs(dsm, reference, source, progress)
            self.fit, converted, notes = fit_to_surface(dsm, surface, settings, progress)
            notes, datum = [*getattr(reference, "notes", []), *notes], surface.datum
        self._notes, self._reference = notes, source.path
        for doubt in self.fit.doubts:
            progress.warn(doubt)
        self.datum, self._datum_step_m = (dsm.heights.datum, 0.0) if converted else self._datum_after(datum)
        self.datum = in_metres(self.datum)

    def write(
        self,
        paths: dict[str, Path],
        outputs: dict[str, Path],
        cameras: list[Rpc],
        keep_grid: bool,
        span: tuple[float, float],
    ) -> tuple[dict, list[str]]:
        """Gives figures and their summary. `cameras` are those of the DSM's report."""
        dsm, correction = self._dsm, self.fit.correction
        grid = correction.grid if keep_grid else correction.moved
        shift = correction.shift.cells * keep_grid

        def raised(box: Box, heights: np.ndarray) -> np.ndarray:
            return heights + over_cells(lambda cells: correction.rise_m(cells + shift), box, np.float32)[0]

        delivery = Delivery(dsm, grid, lambda cells: cells + shift, raised)
        sample = write_layers(
            delivery, paths, dsm_layers(dsm.layers, self.datum), self.datum, self._progress, span
        )
        figures = self.fit.figures | {
            "reference": str(self._reference.absolute()),
            "vertical_datum": self.datum and self.datum.name,
            "height_range_m": sample.percentiles(2, 98),
        }
        if "geoid_height_m" in dsm.report or self._datum_step_m:
            figures["geoid_height_m"] = dsm.report.get("geoid_height_m", 0) - self._datum_step_m
        if cameras:
            figures["views"] = self._write_cameras(cameras, paths, outputs)
        if self._points:
            fields = {
                "reference_m": self._points.heights_m,
                "before_m": self.fit.before,
                "after_m": self.fit.after,
            }
            write_points(
                paths, dsm.heights, self._points.names, self._points.cells, fields | {"used": self.fit.stable}
            )
        counted = "points" if self._points else "sampled cells"
        return figures, [*self.fit.sentences("The DSM", counted), *self._notes]

    def _write_cameras(
        self, cameras: list[Rpc], paths: dict[str, Path], outputs: dict[str, Path]
    ) -> list[dict]:
        """Gives the report's views, which then name these files."""
        views = []
        for number, (camera, view) in enumerate(zip(cameras, self._dsm.report["views"], strict=True), 1):
            corrected = corrected_camera(camera, self.fit.correction, self._datum_step_m)
            paths[f"rpc_{number}"].write_text(rpc_text(corrected), encoding="ascii")
            plain = {name: value for name, value in view.items() if name != "drift_px"}
            views.append(plain | {"rpc": str(outputs[f"rpc_{number}"]), "shift_px": [0.0, 0.0]})
        return views

    def _datum_after(self, theirs: Datum | None) -> tuple[Datum | None, float]:
        """When no conversion was made. With the part of the rise that is only a change of datum."""
        grid, own, up_m = self.fit.correction.grid, self._dsm.heights.datum, self.fit.correction.up_m
        if theirs or not own or not grid.has_degrees:
            return theirs or own, 0.0
        geoid_m = rough_geoid_height_m(grid.degrees(grid.box.centre[None])[0])
        step_m = -geoid_m if own == ELLIPSOID else geoid_m
        if abs(geoid_m) < LEAST_TELLING_M or abs(up_m - step_m) > min(abs(up_m), abs(geoid_m)):
            return own, 0.0
        self._progress.warn(
            f"{self._reference.name} declares no vertical datum, and seems to be above the "
            f"{'geoid' if own == ELLIPSOID else 'ellipsoid'}: the DSM rose {up_m:+.1f} m, and the geoid's "
            f"height here is about {geoid_m:+.1f} m. The DSM now shares that datum, and any RPCs allow for "
            "it only roughly. To keep the DSM's own datum, give the reference's with --geoid or "
            "--reference-crs in 'align'."
        )
        return Datum(f"undeclared datum of {self._reference.name}"), step_m
