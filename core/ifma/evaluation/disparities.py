"""A disparity map against true disparity."""

from __future__ import annotations

import numpy as np

from ifma.errors import InputError
from ifma.evaluation.comparison import HEIGHT, MAIN, Errors, Kept, choose_sites
from ifma.evaluation.kinds import check_raster
from ifma.evaluation.regions import ALL
from ifma.evaluation.scales import DISPARITY, DSM
from ifma.evaluation.views import RectifiedView, View
from ifma.geometry.box import Box
from ifma.geometry.occlusion import hidden_from_right
from ifma.geometry.placement import Placement
from ifma.geometry.relief import abrupt_relief, local_extremes, skew
from ifma.io.heights import declared_metres_per_unit
from ifma.io.images import Image
from ifma.io.placed import drawn_placement
from ifma.io.resampling import read_padded


def check_same_size(image: Image, other: Image, remedy: str) -> None:
    if image.box != other.box:
        raise InputError(
            f"{image.path} has {image.box.width} x {image.box.height} px, but {other.path} has "
            f"{other.box.width} x {other.box.height}. {remedy}"
        )


def disparity_placement(prediction: Image, reference: Image, left: Image | None) -> tuple[Placement, dict]:
    """Where the pixels lie, and the keywords that write a raster there: on the left image, if it is known."""
    check_same_size(prediction, reference, "Give two disparities of the same left image.")
    if left:
        check_same_size(left, reference, "Give the rectified left image, on whose grid the disparity is.")
    anchor = left or next((image for image in (prediction, reference) if image.georeferencing), prediction)
    return drawn_placement(anchor), anchor.georeferencing


class DisparityComparison:
    """`polarity` is None when it must be read from the reference."""

    scale = DISPARITY
    context = 256, 0

    def __init__(
        self,
        prediction: Image,
        reference: Image,
        placement: Placement,
        kept: Kept,
        heights: Image | None,
        polarity: str | None,
    ) -> None:
        self._prediction, self._reference, self._heights, self._kept = prediction, reference, heights, kept
        self.placement, self.box, self.regions = placement, reference.box, [ALL]
        self.series = {MAIN: DISPARITY}
        self.sites = choose_sites(self.box, prediction, reference, (prediction.read, self._counted))
        if polarity is None:
            relief = np.concatenate(
                [abrupt_relief(reference.read(site)[::2, ::2].copy()) for site in self.sites]
            )
            polarity = "positive" if skew(relief) >= 0 else "negative"
        self.figures: dict = {"polarity": polarity}
        self.notes: list[str] = []
        if heights:
            check_raster(heights, "heights above the ground")
            check_same_size(heights, reference, "Give heights on the left image's grid.")
            self.series[HEIGHT] = DSM
            self._calibrate(heights)

    def reference(self, box: Box) -> np.ndarray:
        return read_padded(self._reference, box)

    def errors(self, box: Box, reference: np.ndarray) -> dict[str, Errors]:
        disparity, bits = self._prediction.read(box), np.full(box.shape, ALL.code, np.uint8)
        errors = {MAIN: Errors(disparity - reference, bits)}
        if self._heights:
            fit, heights_m = self.figures["calibration"], self.heights_m(box)
            error_m = fit["metres_per_px"] * disparity.astype(np.float64) + fit["offset_m"] - heights_m
            errors[HEIGHT] = Errors(error_m.astype(np.float32), bits * np.isfinite(heights_m))
        return errors

    def heights_m(self, box: Box) -> np.ndarray:
        if self._heights is None:
            return np.full(box.shape, np.nan, np.float32)
        return self._heights.read(box) * (declared_metres_per_unit(self._heights) or 1)

    def view(self, image: Image, is_left: bool) -> View:
        if image.box.height != self.box.height:
            raise InputError(
                f"{image.path} has {image.box.height} rows, but {self._reference.path} has "
                f"{self.box.height}. Give the rectified images that were matched."
            )
        return RectifiedView(image, is_left)

    def occluded(self, reference: np.ndarray, views: list[View]) -> np.ndarray:
        if self.figures["polarity"] == "positive":
            return hidden_from_right(reference)
        return hidden_from_right(-reference[:, ::-1])[:, ::-1]

    def steps(self, reference: np.ndarray) -> np.ndarray:
        low, high = local_extremes(reference, 3)
        return high - low

    def relief(self, reference: np.ndarray, steps: np.ndarray) -> int:
        return 0

    def _counted(self, box: Box) -> np.ndarray:
        return np.where(self._kept(box), self._reference.read(box), np.float32(np.nan))

    def _calibrate(self, heights: Image) -> None:
        """Least squares from true disparity to height."""
        products = np.zeros((3, 3))
        for box in self.box.tiles(1024):
            terms = np.stack([self._counted(box), np.ones(box.shape), self.heights_m(box)]).reshape(3, -1)
            terms = terms[:, np.isfinite(terms).all(0)]
            products += terms @ terms.T
        if np.linalg.matrix_rank(products[:2, :2]) < 2:
            raise InputError(
                f"{heights.path} cannot be calibrated: {self._reference.path} is missing or constant "
                "wherever it has heights. Give the heights of this pair, or leave out --heights."
            )
        slope, offset = np.linalg.solve(products[:2, :2], products[:2, 2]).tolist()
        misfit = np.array([slope, offset, -1])
        residual_m = float(max(misfit @ products @ misfit, 0) / products[1, 1]) ** 0.5
        self.figures["calibration"] = {
            "metres_per_px": slope,
            "offset_m": offset,
            "residual_rmse_m": residual_m,
        }
        self.figures["polarity"] = "positive" if slope >= 0 else "negative"
        self.notes.append(
            f"Heights are {slope:.3f} m a pixel {offset:+.2f} m. True disparity itself then misses them by "
            f"{residual_m:.2f} m RMSE."
        )
