"""A block of views made ready for matching: its pairs chosen, and its cameras adjusted together."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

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
from ifma.pipeline.pairing import Views, choose_pairs, pair_cost
from ifma.pipeline.surfaces import Gridder
from ifma.pipeline.survey import Survey, measure
from ifma.pipeline.tiles import Tile, process_tile
from ifma.progress import Progress

_LEVELLING_PX, _MOST_LEVELLINGS, _FEWEST_CELLS = 224, 9, 2000
# After a larger change the surfaces have moved sideways, so on a slope their heights must be compared again.
_SETTLED_PX = 1.5


@dataclass(frozen=True)
class Block:
    """`surveys` have the adjusted cameras, the most vertical left image first. `shifts_px` are by view."""

    surveys: dict[Views, Survey]
    shifts_px: np.ndarray


def costs_of(views: Sequence[View], candidates: dict[Views, StereoPair]) -> dict[Views, float]:
    return {key: pair_cost(pair, views[key[0]], views[key[1]]) for key, pair in candidates.items()}


def adjust_block(views: Sequence[View], candidates: dict[Views, StereoPair], progress: Progress) -> Block:
    surveys = _survey_best(costs_of(views, candidates), candidates, progress)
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
        before, corrections = (
            corrections,
            pointing.solve(_level(corrected(corrections), corrections, progress)),
        )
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
        chosen = choose_pairs(
            {key: cost for key, cost in costs.items() if not isinstance(outcomes.get(key), InputError)}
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
    grid, places = MapGrid.choose(first.centre, pixel_m, pixel_m, None), list[np.ndarray]()
    for site in (site for survey in surveys.values() for site in survey.sites):
        if all(
            np.hypot(*local_metres(site.ground, place)[:2]) > 4 * _LEVELLING_PX * pixel_m for place in places
        ):
            places.append(site.ground)

    def surface(task: tuple[np.ndarray, Survey]) -> Surface | None:
        place, survey = task
        around = Box.around(survey.pair.cameras[0].project(place)[None]).grown(
            round(_LEVELLING_PX * survey.pair.shrink)
        )
        outline = shared_area(around.corners, survey.pair.images[0].box.corners)
        if not len(outline) or not len(shared_area(outline, survey.pair.overlap)):
            return None
        return process_tile(
            survey, Tile(outline), lambda: matcher, Gridder(survey.pair.cameras, grid, False)
        ).surface

    levellings = []
    for place in places[: max(_MOST_LEVELLINGS, len(surveys))]:
        found = progress.map(
            surface, [(place, survey) for survey in surveys.values()], (0.05, 0.05), "Adjusting the cameras"
        )
        surfaces = {key: own for key, own in zip(surveys, found, strict=True) if own}
        if len(offsets_m := _offsets_m(surfaces)) > 1:
            levellings.append(Levelling(place, offsets_m, corrections))
    return levellings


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
