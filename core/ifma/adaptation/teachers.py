"""Where labels come from: a matcher, or files."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ifma.adaptation.candidates import Candidate
from ifma.adaptation.matches import match_both_ways, match_from_left
from ifma.evaluation.disparities import check_same_size
from ifma.evaluation.kinds import check_raster
from ifma.geometry.box import Box
from ifma.io.derived import open_image
from ifma.io.images import Image
from ifma.io.resampling import read_padded
from ifma.matching.matcher import Match, Matcher
from ifma.pipeline.screening import screen


@dataclass(frozen=True)
class Teacher:
    """`files` hold disparity by pair, in place of the matcher's.

    At its strongest, a teacher's pairs are fused where there are enough, and else matched both ways.
    """

    name: str
    matcher: Matcher
    is_strongest: bool
    files: dict[str, Path] = field(default_factory=dict)

    def glance(self, candidate: Candidate, box: Box) -> Match:
        return self._read(candidate, box) if self.files else match_from_left(candidate, box, self.matcher)

    def labels(self, candidate: Candidate) -> np.ndarray:
        """From this pair alone, over its box; NaN where the teacher is unsure."""
        box = candidate.box
        if self.files:
            return self._read(candidate, box).disparity
        match = (match_both_ways if self.is_strongest else match_from_left)(candidate, box, self.matcher)
        if np.isnan(match.disparity).all():
            return match.disparity
        with candidate.open() as images:
            match, _ = screen(images, box, match, images.left.read(box))
        return np.where(match.measured, match.disparity, np.float32(np.nan))

    def _read(self, candidate: Candidate, box: Box) -> Match:
        is_mirrored = candidate.matrices[0][0, 0] < 0
        with open_image(self.files[candidate.name]) as file, Image(candidate.windows[0].source.path) as left:
            check_raster(file, "disparities")
            check_same_size(file, left, "Give it on the left image's grid.")
            disparity = read_padded(file, box.mirrored() if is_mirrored else box)
        match = Match(disparity, np.ones_like(disparity), np.isfinite(disparity))
        return match.mirrored() if is_mirrored else match
