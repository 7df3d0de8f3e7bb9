"""Finding the four kinds of region that are hard to match."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ifma.errors import InputError
from ifma.evaluation import texture
from ifma.evaluation.comparison import Comparison
from ifma.evaluation.correlation import find_peak
from ifma.evaluation.regions import CHANGE, DISCONTINUITY, ORDINARY, REPETITIVE, TEXTURELESS
from ifma.evaluation.views import CameraView, RectifiedView, View, read_view
from ifma.geometry.box import Box
from ifma.options import scoring
from ifma.progress import Progress

# Cells coarser than this many pixels do not show what the matcher saw.
_COARSEST_CELL_PX = 4
_AROUND_A_STEP = np.ones((7, 7), np.uint8)
_NO_OFFSET = np.zeros(2)


@dataclass(frozen=True)
class Thresholds:
    textureless_below: float = scoring.TEXTURELESS_BELOW.default
    repetitive_above: float = scoring.REPETITIVE_ABOVE.default
    discontinuity_above: float = scoring.DISCONTINUITY_ABOVE.default
    change_below: float = scoring.CHANGE_BELOW.default


class HardTypes:
    """`views` are none, the left, or the left and the right. They decide which types can be found."""

    def __init__(
        self, comparison: Comparison, views: list[View], thresholds: Thresholds, progress: Progress
    ) -> None:
        self._comparison, self._thresholds = comparison, thresholds
        too_coarse = any(view.pixels_per_cell > _COARSEST_CELL_PX for view in views)
        self.views = [] if too_coarse else views
        self.regions, why = [
            (
                [DISCONTINUITY],
                "Give --left and --right to find texture-less, repetitive and changed regions.",
            ),
            ([TEXTURELESS, REPETITIVE, DISCONTINUITY], "Give --right to find changed regions."),
            ([TEXTURELESS, REPETITIVE, DISCONTINUITY, CHANGE], ""),
        ][len(self.views)]
        self.regions.append(ORDINARY)
        self.note = "The reference is too coarse to find hard regions in the images." if too_coarse else why
        self._offsets = [_NO_OFFSET] * len(self.views)
        self._stretches: list[np.ndarray] = []
        if self.views:
            self._calibrate(progress)

    def find(self, box: Box, reference: np.ndarray, occluded: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """The types' bits for each cell of `box`, which the arrays cover. The margin's are unreliable."""
        limits = self._thresholds
        near_step = cv2.dilate((steps > limits.discontinuity_above).view(np.uint8), _AROUND_A_STEP) > 0
        found = {DISCONTINUITY: near_step | occluded}
        greys = [self._grey(index, box, reference) for index in range(len(self.views))]
        flat = [texture.textureless(grey, limits.textureless_below) for grey in greys]
        if greys:
            found[TEXTURELESS] = flat[0]
            found[REPETITIVE] = ~flat[0] & np.any(
                [
                    texture.repetitive(greys[0], direction, limits.repetitive_above, limits.textureless_below)
                    for direction in self._search_directions()
                ],
                0,
            )
        if len(greys) == 2:
            visible = np.isfinite(greys[0] + greys[1]) & ~occluded
            unlike = texture.likeness(greys[0], greys[1], visible) < limits.change_below
            found[CHANGE] = texture.without_slivers(~(flat[0] & flat[1]) & unlike, visible)
        bits = np.sum([np.uint8(region.code) * mask for region, mask in found.items()], 0, np.uint8)
        return np.where(bits, bits, np.uint8(ORDINARY.code))

    def _grey(self, index: int, box: Box, reference: np.ndarray) -> np.ndarray:
        dark, bright = self._stretches[index]
        grey = read_view(self.views[index], box, reference, self._offsets[index])
        return ((grey - dark) / max(bright - dark, np.float32(1e-9))).clip(0, 1)

    def _search_directions(self) -> list[np.ndarray]:
        """Along the epipolar lines, or both ways when they are unknown."""
        if isinstance(self.views[0], RectifiedView):
            return [np.array([1, 0])]
        leans = [view.lean for view in self.views if isinstance(view, CameraView)]
        return [leans[0] - leans[1]] if len(leans) == 2 and (leans[0] != leans[1]).any() else list(np.eye(2))

    def _calibrate(self, progress: Progress) -> None:
        """Find each image's stretch, and how far the right one is off: else everything would look changed."""
        # Rectified pairs and their truth are off by a few pixels, and raw RPCs by dozens.
        reach = 6 if isinstance(self.views[0], RectifiedView) else 64

        def read(site: Box) -> list[np.ndarray]:
            reference = self._comparison.reference(site)
            return [read_view(view, site, reference, _NO_OFFSET) for view in self.views]

        pairs = list(progress.map(read, self._comparison.sites, (0.2, 0.25), "Reading the images"))
        for index, view in enumerate(self.views):
            values = np.concatenate([pair[index][np.isfinite(pair[index])] for pair in pairs])
            if not values.size:
                raise InputError(
                    f"{view.image.path} does not show the compared area. Give an image that does."
                )
            self._stretches.append(np.percentile(values[::7], (2, 98)).astype(np.float32))
        if len(self.views) == 2:
            padded = [(left, np.pad(right, reach, constant_values=np.nan)) for left, right in pairs[:2]]
            peak = find_peak(padded, reach, 3, progress.threads)
            self._offsets[1] = peak.shift if peak.is_clear else _NO_OFFSET
