"""A block of views made ready for matching: its pairs chosen, and its cameras adjusted together."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.gridding import HEIGHT, Surface
from ifma.geometry.map_grid import MapGrid
from ifma.geometry.pointing import Levelling, Pointing
from ifma.geometry.viewing import line_of_sight, local_metres, shared_area
from ifma.io.views import View
from ifma.matching.sgm_matcher import SgmMatcher
from ifma.pipeline.pair import StereoPair
from ifma.pipeline.pairing import Views, choose_pairs, covering, pair_cost
from ifma.pipeline.surfaces import Gridder
from ifma.pipeline.survey import Survey, measure
from ifma.pipeline.tiles import Tile, process_tile
from ifma.progress import Progress

_LEVELLING_PX, _LEVELLINGS, _FEWEST_CELLS = 224, 9, 2000
# After a larger change the surfaces have moved sideways, so on a slope their heights must be compared again.
_SETTLED_PX = 1.5


@dataclass(frozen=True)
class Block:
    """`surveys` have the adjusted cameras, the most vertical left image first. `shifts_px` are by view."""

    surveys: dict[Views, Survey]
    shifts_px: np.ndarray


def costs_of(views: Sequence[View], candidates: dict[Views, StereoPair]) -> dict[Views, float]:
    return {key: pair_cost(pair, views[key[0]], views[key[1]]) for key, pair in candidates.items()}


def adjust_block(
    views: Sequence[View],
    candidates: dict[Views, StereoPair],
    progress: Progress,
    costs: dict[Views, float] | None = None,
) -> Block:
    """`costs` are those of `costs_of`, for a caller that has them already."""
    surveys = _survey_best(costs or costs_of(views, candidates), candidates, progress)
    for index in sorted(set(range(len(views))) - {view for key in surveys for view in key}):
        progress.warn(
            f"{views[index].path} was not used: it forms no pair that overlaps, converges and has tie points."
        )
    sightings = [sighting for key, survey in surveys.items() for sighting in survey.sightings(key)]
    pointing = Pointing([view.camera() for view in views], sightings)

    def corrected(corrections: np.ndarray) -> dict[Views, Survey]:
        cameras = pointing.corrected(corrections)
        return {key: survey.with_cameras(cameras[key[0]], cameras[key[1]]) for key, survey in surveys.items()}

    corrections = pointing.solve()
    for _ in range(3 if len(surveys) > 1 else 0):
        before = corrections
        corrections = pointing.solve(_level(corrected(before), before, progress))
        if np.abs(corrections - before)[:, 0].max() < _SETTLED_PX:
            break
    ranked = sorted(
        corrected(corrections).items(),
        key=lambda item: -line_of_sight(item[1].pair.cameras[0], sightings[0].ground)[2].round(3),
    )
    return Block(dict(ranked), corrections[:, 0])


def _survey_best(
    costs: dict[Views, float], candidates: dict[Views, StereoPair], progress: Progress
) -> dict[Views, Survey]:
    """A pair without tie points gives way to the next best."""
    threads = progress.threads if len(costs) == 1 else 1

    def attempt(key: Views) -> Survey | InputError:
        try:
            return measure(candidates[key], threads)
        except InputError as error:
            if error.__cause__:  # A damaged file, not a poor pair.
                raise
            return error

    outcomes: dict[Views, Survey | InputError] = {}
    while True:
        usable = {key: cost for key, cost in costs.items() if not isinstance(outcomes.get(key), InputError)}
        chosen = choose_pairs(usable)
        if sites := [site for own in outcomes.values() if isinstance(own, Survey) for site in own.sites]:
            chosen = covering(
                chosen, usable, candidates, float(np.median([site.ground[2] for site in sites]))
            )
        untried = [key for key in chosen if key not in outcomes]
        if not untried:
            break
        outcomes |= zip(
            untried, progress.map(attempt, untried, (0.03, 0.03), "Finding tie points"), strict=True
        )
    if not chosen:
        raise next(outcome for outcome in outcomes.values() if isinstance(outcome, InputError))
    return {key: outcome for key in chosen if isinstance(outcome := outcomes[key], Survey)}


def _level(surveys: dict[Views, Survey], corrections: np.ndarray, progress: Progress) -> list[Levelling]:
    """Compare the pairs' heights, by quick SGM surfaces of a few places. Rows alone cannot show those."""
    first, matcher = next(iter(surveys.values())).pair, SgmMatcher()
    pixel_m = max(survey.pair.pixel_m() for survey in surveys.values())
    grid = MapGrid.choose(first.centre, pixel_m, pixel_m, None)

    def surface(task: tuple[Views, Tile]) -> Surface | None:
        survey = surveys[task[0]]
        return process_tile(
            survey, task[1], lambda: matcher, Gridder(survey.pair.cameras, grid, False)
        ).surface

    levellings = []
    for place, tiles in _levelling_places(surveys, 4 * _LEVELLING_PX * pixel_m):
        found = progress.map(surface, list(tiles.items()), (0.05, 0.05), "Adjusting the cameras")
        surfaces = {key: own for key, own in zip(tiles, found, strict=True) if own}
        if len(offsets_m := _offsets_m(surfaces)) > 1:
            levellings.append(Levelling(place, offsets_m, corrections))
    return levellings


def _levelling_places(
    surveys: dict[Views, Survey], apart_m: float
) -> list[tuple[np.ndarray, dict[Views, Tile]]]:
    """Sites with the tile of each pair that sees them, so that any two pairs that meet share a few."""
    chosen, meetings = list[tuple[np.ndarray, dict[Views, Tile]]](), Counter[tuple[Views, Views]]()
    for place in (site.ground for survey in surveys.values() for site in survey.sites):
        if any(np.hypot(*local_metres(place, other)[:2]) <= apart_m for other, _ in chosen):
            continue
        tiles = {key: tile for key, survey in surveys.items() if (tile := _tile_around(place, survey.pair))}
        if any(meetings[both] < _LEVELLINGS for both in combinations(tiles, 2)):
            meetings.update(combinations(tiles, 2))
            chosen.append((place, tiles))
    return chosen


def _tile_around(place: np.ndarray, pair: StereoPair) -> Tile | None:
    around = Box.around(pair.cameras[0].project(place)[None]).grown(round(_LEVELLING_PX * pair.shrink))
    outline = shared_area(around.corners, pair.images[0].box.corners)
    return Tile(outline) if len(outline) and len(shared_area(outline, pair.overlap)) else None


def _offsets_m(surfaces: dict[Views, Surface]) -> dict[Views, float]:
    """Each surface's median height over the one that has most cells."""
    if not surfaces:
        return {}
    base, offsets_m = max(surfaces.values(), key=lambda own: np.isfinite(own.layers[HEIGHT]).sum()), {}
    for key, surface in surfaces.items():
        shared = surface.box & base.box
        differences = (
            surface.layers[HEIGHT][shared.within(surface.box)] - base.layers[HEIGHT][shared.within(base.box)]
        )
        if shared.area and np.isfinite(differences).sum() >= _FEWEST_CELLS:
            offsets_m[key] = float(np.nanmedian(differences))
    return offsets_m
