"""A result opened for inspection, with whatever its reports and its evaluation know of it."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.kinds import likely_kind
from ifma.evaluation.references import HeightRaster
from ifma.evaluation.scales import DSM, SCALES
from ifma.geometry.box import Box
from ifma.io.images import Image
from ifma.io.placed import canvas_placement, placement_of
from ifma.io.recorded_views import open_recorded_images
from ifma.io.reports import companion, find_again, read_report, report_of
from ifma.io.resampling import read_padded
from ifma.matching.matcher import Matcher
from ifma.pipeline.inspection import DisparityLocator, Locator, SurfaceLocator, inspect
from ifma.pipeline.pair import StereoPair, checked_pair
from ifma.pipeline.survey import Survey, survey

_HOLE_REACH = 48
_last_survey: dict[tuple, Survey] = {}


class InspectedResult(ExitStack):
    """`clicked` is a result, one of its companions, or a map in an evaluation's folder.

    `evaluation` is the folder to take the truth from, if it is of this result; by default X_evaluation.
    """

    def __init__(self, clicked: Path, evaluation: Path | None) -> None:
        super().__init__()
        try:
            self._open(clicked, evaluation)
        except BaseException:
            self.close()
            raise

    def at(self, column: float, row: float, matchers: Callable[[str], Matcher]) -> dict:
        """Integers are the centres of the clicked raster's cells."""
        cell = np.array([column, row], float)
        if self._clicked_evaluation and self.scale is DSM:
            cell = self._truth_placement.to(self._placement)(cell[None] + self._shift)[0]
        cell = np.floor(cell + 0.5)
        if not (Box.around(cell[None]) & self._raster.image.box).area:
            raise InputError(f"That place is outside {self.path.name}. Click on the layer.")
        layers = {name: _known(read(Box.around(cell[None]))) for name, read in self._layers.items()}
        marks = {"match": layers["value"], "truth": self._truth_at(cell)}
        known = {name: value for name, value in marks.items() if value is not None}
        if not known:
            nearby = self._raster.read(Box.around(cell[None]).grown(_HOLE_REACH))
            if np.isnan(nearby).all():
                raise InputError(f"{self.path.name} has no value near this place. Click nearer to its data.")
            known = {"nearby": float(np.nanmedian(nearby))}
        found = inspect(self._locate(cell, next(iter(known.values()))), matchers(self.model), known)
        return {
            "result": str(self.path),
            "kind": self.scale.kind,
            "unit": self.scale.unit,
            "model": self.model,
            "is_own_result": self._is_own,
            "value": layers["value"],
            "uncertainty": layers.get("uncertainty"),
            "filled": None if layers.get("filled") is None else bool(layers["filled"]),
            "truth": marks["truth"],
            **found,
        }

    def _open(self, clicked: Path, evaluation: Path | None) -> None:
        self._clicked_evaluation = clicked.name in _map_names(read_report(clicked.with_name("report.json")))
        if self._clicked_evaluation:
            evaluation = clicked.parent
            self.path = _inputs(evaluation)["prediction"]
        else:
            main = clicked.with_stem(
                re.sub("_(uncertainty|ortho|filled|pairs|disagreement)$", "", clicked.stem)
            )
            self.path = main if report_of(main) and not report_of(clicked) else clicked
        image, report = self.enter_context(Image(self.path)), report_of(self.path)
        folders = [folder for folder in (evaluation, companion(self.path, "evaluation")) if folder]
        folder = next((folder for folder in folders if _is_evaluation_of(folder, self.path)), None)
        scores, inputs = (read_report(folder / "report.json"), _inputs(folder)) if folder else ({}, {})
        self.scale = SCALES[scores["kind"]] if scores else likely_kind(image)[0]
        self._is_own, self.model = "model" in report, report.get("model", "default")
        self._placement = placement_of(image) or canvas_placement(image.box)
        self._truth = self.enter_context(Image(folder / "scored_reference.tif")) if folder else None
        self._truth_placement = (self._truth and placement_of(self._truth)) or self._placement
        self._placement = replace(self._placement, crs=self._placement.crs or self._truth_placement.crs)
        self._raster = HeightRaster(image, self._placement)
        self.middle = (self._truth if self._truth and self._clicked_evaluation else image).box.centre.tolist()
        self._layers = {"value": self._raster.read}
        for name in ("uncertainty", "filled"):
            if report and companion(self.path, f"{name}.tif").is_file():
                self._layers[name] = self.enter_context(Image(companion(self.path, f"{name}.tif"))).read
        registration, datums = scores.get("registration", {}), scores.get("datums", {})
        self._shift = np.array([registration.get("columns", 0), registration.get("rows", 0)])
        self._truth_offset = registration.get("up_m", 0) - datums.get("to_reference_m", 0)
        images = open_recorded_images(self.path, self)
        images = images or [
            self.enter_context(Image(inputs[side])) for side in ("left", "right") if side in inputs
        ]
        if len(images) < 2:
            raise InputError(
                f"{self.path.name} does not say which images it was made from. Run 'evaluate' on it with "
                "--left and --right, and click on its error map."
            )
        left, right = images
        self._locate: Locator
        if self.scale is not DSM:
            polarity = report.get("polarity") or scores.get("polarity", "positive")
            self._locate = DisparityLocator(left, right, polarity, report.get("row_offset_px", 0))
        elif self._placement.crs:
            scene = _survey(checked_pair(left, right))
            rise_m = report.get("geoid_height_m", datums.get("to_ellipsoid_m", 0))
            self._locate = SurfaceLocator(scene, self._placement, rise_m)
        else:
            raise InputError(
                f"{self.path} has no CRS, so the images cannot be found under it. Assign it one."
            )

    def _truth_at(self, cell: np.ndarray) -> float | None:
        """Where registration puts it, in the result's datum."""
        if self._truth is None:
            return None
        if self.scale is DSM:
            cell = np.floor(self._placement.to(self._truth_placement)(cell[None])[0] - self._shift + 0.5)
        return _known(read_padded(self._truth, Box.around(cell[None])) + self._truth_offset)


def _survey(pair: StereoPair) -> Survey:
    """The last one is kept for the next click: it takes seconds on a large scene."""
    key: tuple = tuple((path, path.stat().st_mtime_ns) for image in pair.images for path in image.files)
    key += tuple(camera.pixel_offset.tobytes() for camera in pair.cameras)
    if key not in _last_survey:
        _last_survey.clear()
        _last_survey[key] = survey(pair)
    return replace(_last_survey[key], pair=replace(_last_survey[key].pair, images=pair.images))


def _known(cell: np.ndarray) -> float | None:
    return None if np.isnan(cell.item()) else round(cell.item(), 3)


def _map_names(report: dict) -> list[str]:
    return (
        [Path(path).name for path in report["outputs"].values()]
        if report.get("command") == "evaluate"
        else []
    )


def _inputs(folder: Path) -> dict[str, Path]:
    path = folder / "report.json"
    report = read_report(path)
    return {
        name: find_again(file, report["outputs"]["report"], path)
        for name, file in report.get("inputs", {}).items()
    }


def _is_evaluation_of(folder: Path, result: Path) -> bool:
    prediction = _inputs(folder).get("prediction")
    return prediction is not None and prediction.exists() and prediction.samefile(result)
