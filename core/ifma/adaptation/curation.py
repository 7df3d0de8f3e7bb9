"""Scoring candidate pairs by how well the teacher's disparity lays one image on the other."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ifma.adaptation.candidates import Candidate, Proposal, UnusablePairError
from ifma.adaptation.ranking import FLOOR, rejections
from ifma.adaptation.similarity import Similarity, similarity, stretched
from ifma.adaptation.teachers import Teacher
from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.occlusion import hidden_from_right
from ifma.matching.agreement import warp_strip
from ifma.pipeline.epipolar import EpipolarPair

if TYPE_CHECKING:
    from ifma.adaptation.embedding import Dino

_SCORED_PX = 320
THUMBNAIL_PX = 128
_LEAST_COMPARED_SHARE = 0.15
_SAMPLE_STEP_PX = 12


@dataclass(frozen=True)
class Scored:
    """A pair that could not be formed or compared has only a `rejection`. One that is kept has none.

    `thumbnail` is a JPEG of the left image, the right one warped onto it, and the disparity.
    `samples` are rows of (column, row, disparity) where the teacher measured one, in the pair's pixels.
    """

    name: str
    candidate: Candidate | None = None
    similarity: Similarity | None = None
    rejection: str | None = None
    thumbnail: bytes = b""
    samples: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))

    def record(self) -> list:
        """As JSON holds it, without the thumbnail."""
        candidate = self.candidate and self.candidate.record()
        return [self.name, candidate, self.similarity, self.rejection, self.samples.round(2).tolist()]

    @classmethod
    def from_record(cls, record: list) -> Scored:
        name, candidate, scores, rejection, samples = record
        candidate, scores = candidate and Candidate.from_record(candidate), scores and Similarity(*scores)
        return cls(name, candidate, scores, rejection, samples=np.reshape(samples, (-1, 3)))


def score(proposal: Proposal, teacher: Teacher, dino: Dino | None) -> Scored:
    """On the middle of the pair; or, since that may be a lake, on the first quarter that is good enough."""
    try:
        candidate = proposal.form()
    except UnusablePairError as reason:
        return Scored(proposal.name, rejection=str(reason))
    whole, tried = candidate.box, []
    quarters = whole.grown(-min(whole.shape) // 8).split(2, 2) if min(whole.shape) > 1.5 * _SCORED_PX else []
    for place in (whole, *quarters):
        tried.append(_score_in(Box.square_at(place.centre, _SCORED_PX) & whole, candidate, teacher, dino))
        if _correlation(tried[-1]) >= FLOOR:
            break
    return max(tried, key=_correlation)


def _correlation(pair: Scored) -> float:
    return pair.similarity.correlation if pair.similarity else -1


def _score_in(box: Box, candidate: Candidate, teacher: Teacher, dino: Dino | None) -> Scored:
    match = teacher.glance(candidate, box)
    if np.isfinite(match.disparity).mean() < _LEAST_COMPARED_SHARE:
        return Scored(candidate.name, rejection="the teacher matches almost nothing")
    with candidate.open() as images:
        left, warped = _laid_together(images, box, match.disparity)
    valid = np.isfinite(left + warped).all(2) & ~hidden_from_right(match.disparity, match.measured)
    if valid.mean() < _LEAST_COMPARED_SHARE:
        return Scored(candidate.name, rejection="the images hardly overlap here")
    left, warped, relief = (stretched(own, valid) for own in (left, warped, np.dstack([match.disparity] * 3)))
    scores = similarity(left, warped, valid)._replace(dino=dino.cosine(left, warped) if dino else None)
    thumbnail = cv2.resize(
        np.hstack([left, warped, relief]), (3 * THUMBNAIL_PX, THUMBNAIL_PX), interpolation=cv2.INTER_AREA
    )
    picture = cv2.imencode(".jpg", (255 * thumbnail[..., ::-1]).astype(np.uint8))[1]
    rows, columns = _SAMPLE_STEP_PX * np.argwhere(match.measured[::_SAMPLE_STEP_PX, ::_SAMPLE_STEP_PX]).T
    samples = np.column_stack([columns + box.left, rows + box.top, match.disparity[rows, columns]])
    return Scored(candidate.name, candidate, scores, None, picture.tobytes(), samples)


def ranked(pairs: Iterable[Scored]) -> list[Scored]:
    """With their rejections, in the order given."""
    pairs = list(pairs)
    scores = [pair.similarity for pair in pairs if pair.similarity]
    reasons = iter(rejections(scores) if scores else ())
    return [replace(pair, rejection=next(reasons)) if pair.similarity else pair for pair in pairs]


def none_kept(pairs: list[Scored]) -> InputError:
    best = max(pairs, key=_correlation)
    cause = best.similarity and f"its detail correlates at {_correlation(best):.2f}, and {FLOOR} is needed"
    return InputError(
        f"No pair is good enough to teach from. The best of {len(pairs)} is {best.name}: "
        f"{cause or best.rejection}. "
        "Add clear views that are closer in date or season, or give a stronger --teacher."
    )


def _laid_together(images: EpipolarPair, box: Box, disparity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The left image and the warped right one, in colour."""
    images = EpipolarPair(replace(images.left, colour=True), replace(images.right, colour=True))
    least = int(np.floor(np.nanmin(disparity)))
    bands = images.strip(box, least, int(np.nanmax(disparity)) - least + 2).transpose(2, 0, 1)
    return images.left.read(box), np.dstack([warp_strip(band.copy(), disparity - least) for band in bands])
