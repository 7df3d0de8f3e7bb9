"""The teacher's labels for one site's pairs, computed once on the real images."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ifma.adaptation.budget import Budget
from ifma.adaptation.candidates import Candidate
from ifma.adaptation.curation import Scored
from ifma.adaptation.matches import match_from_left
from ifma.adaptation.site_surface import SiteSurface, grid_at, mosaic_of, piece_of
from ifma.adaptation.teachers import Teacher
from ifma.matching.matcher import Match
from ifma.pipeline.pairing import choose_pairs
from ifma.pipeline.surfaces import Piece

SPOT_PX = 16
_FEWEST_FUSED, _MOST_FUSED = 3, 14
_FEWEST_LABELS, _FEWEST_SAMPLES = 4000, 30
_LARGEST_RESIDUAL_PX = 4
# The shares of a run's time by which the teacher must have matched, and projected.
_MATCHED, LABELLED = 0.25, 0.32


@dataclass(frozen=True)
class Labelled:
    """`disparity` covers the pair's box, and is NaN where the teacher is unsure.

    So does `difficulty` (see site_surface.py), at every `SPOT_PX`th pixel.
    A pair that `teaches` had a say in its own labels.
    """

    candidate: Candidate
    disparity: np.ndarray
    difficulty: np.ndarray
    teaches: bool
    is_fused: bool


class SiteLabeller:
    """`pairs` are one site's, and some are kept. `surface` is known once the labels have been asked for."""

    def __init__(self, pairs: list[Scored], teacher: Teacher, budget: Budget) -> None:
        self._teacher, self._budget = teacher, budget
        self._kept = [pair.candidate for pair in pairs if pair.candidate and not pair.rejection]
        self._others = [pair.candidate for pair in pairs if pair.candidate and pair.rejection]
        self._samples = {pair.candidate.key: pair.samples for pair in pairs if pair.candidate}
        self.surface: SiteSurface | None = None

    def labels(self) -> list[Labelled]:
        fuses = self._teacher.is_strongest and len(self._kept) >= _FEWEST_FUSED
        found = self._fused() if fuses else self._each_alone()
        return [own for own in found if np.isfinite(own.disparity).sum() >= _FEWEST_LABELS]

    def _each_alone(self) -> Iterator[Labelled]:
        grid, pieces = grid_at(self._kept[0]) if self._kept[0].rectification else None, list[Piece]()
        found = self._budget.map(self._teacher.labels, self._kept, LABELLED, 1, "Asking the teacher")
        for pair, disparity in zip(self._kept, found, strict=False):
            yield Labelled(pair, disparity, 0 * disparity[::SPOT_PX, ::SPOT_PX], teaches=True, is_fused=False)
            if grid and len(pieces) < _FEWEST_FUSED:
                match = Match(disparity, np.ones_like(disparity), np.isfinite(disparity))
                pieces.append(piece_of(pair, pair.box, match, grid))
        if grid and (mosaic := mosaic_of(pieces, grid)):
            self.surface = SiteSurface.of(mosaic, grid)

    def _fused(self) -> Iterator[Labelled]:
        """Pairs that curation left out get labels too: they are the ones with most to learn."""
        grid, chosen = grid_at(self._kept[0]), _best_for_fusion(self._kept)

        def piece(pair: Candidate) -> Piece:
            return piece_of(pair, pair.box, match_from_left(pair, pair.box, self._teacher.matcher), grid)

        pieces = list(self._budget.map(piece, chosen, _MATCHED, _FEWEST_FUSED, "Fusing the best pairs"))
        if not (mosaic := mosaic_of(pieces, grid)):
            return
        surface = self.surface = SiteSurface.of(mosaic, grid)
        teachers = {pair.key for pair in chosen[: len(pieces)]}

        def project(pair: Candidate) -> Labelled:
            disparity, difficulty = surface.project(pair)
            disparity += _residual_px(pair, disparity, self._samples[pair.key])
            return Labelled(
                pair, disparity, difficulty[::SPOT_PX, ::SPOT_PX].copy(), pair.key in teachers, is_fused=True
            )

        pairs = sorted(self._others + self._kept, key=lambda pair: pair.key in teachers)
        yield from self._budget.map(project, pairs, LABELLED, 6, "Projecting the labels")


def _best_for_fusion(pairs: list[Candidate]) -> list[Candidate]:
    """As `dsm` chooses them."""
    numbers = {
        name: index for index, name in enumerate(sorted({own.name for pair in pairs for own in pair.windows}))
    }
    by_views = {(numbers[pair.windows[0].name], numbers[pair.windows[1].name]): pair for pair in pairs}
    chosen = choose_pairs({views: pair.cost for views, pair in by_views.items()})
    spare = [views for views in by_views if views not in chosen][: max(_FEWEST_FUSED - len(chosen), 0)]
    return [by_views[views] for views in (chosen + spare)[:_MOST_FUSED]]


def _residual_px(pair: Candidate, disparity: np.ndarray, samples: np.ndarray) -> float:
    """What the cameras' adjustment left of the pair's offset, which no matcher could learn."""
    columns, rows = (samples[:, :2] - (pair.box.left, pair.box.top)).astype(int).T
    differences = samples[:, 2] - disparity[rows, columns]
    close = differences[np.abs(differences) < _LARGEST_RESIDUAL_PX]
    if len(close) < _FEWEST_SAMPLES:
        return 0
    # Again near the first answer, since wrong matches lie mostly on one side.
    return float(np.median(close[np.abs(close - np.quantile(close, 0.5, method="nearest")) < 1]))
