"""Candidate pairs from images with RPCs: sites over their overlap, and the pairs of views that see each."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from ifma.adaptation.candidates import Candidate, Proposal, UnusablePairError, Window
from ifma.adaptation.patches import PATCH_PX
from ifma.geometry.box import Box, scattered
from ifma.geometry.rpc import Rpc
from ifma.geometry.viewing import pixel_size_m, shared_area
from ifma.io.areas import Area
from ifma.io.views import View
from ifma.pipeline.block import adjust_block, costs_of
from ifma.pipeline.pairing import Views, candidate_pairs, choose_pairs
from ifma.pipeline.survey import Survey
from ifma.pipeline.tiles import Tile, rectify_tile
from ifma.progress import Progress

_USUAL_CONVERGENCE_DEG = (5, 40)
_MOST_PAIRS_A_SITE = 48
_SMALLEST_AREA_PX = 128**2


def propose_from_views(views: Sequence[View], area: Area | None, progress: Progress) -> list[Proposal]:
    """Site by site, spread over the scene; at each, the pairs that `dsm` would fuse come first."""
    possible = candidate_pairs(views, area, None)
    costs = costs_of(views, possible)
    block = adjust_block(views, possible, progress, costs)
    cameras = {
        view: camera
        for key, survey in block.surveys.items()
        for view, camera in zip(key, survey.pair.cameras, strict=True)
    }
    base, (least_deg, most_deg) = next(iter(block.surveys.values())), _USUAL_CONVERGENCE_DEG
    best = [key for key in choose_pairs(costs) if key in block.surveys]
    best += [key for key in block.surveys if key not in best]
    others = [
        key
        for key in sorted(costs.keys() - {*best}, key=lambda key: (costs[key], key))
        if cameras.keys() >= {*key} and least_deg <= possible[key].convergence_deg() <= most_deg
    ]
    surveys = {
        key: block.surveys.get(key)
        or replace(
            base,
            pair=replace(
                possible[key], cameras=(cameras[key[0]], cameras[key[1]]), heights_m=base.pair.heights_m
            ),
        )
        for key in (best + scattered(others))[:_MOST_PAIRS_A_SITE]
    }
    boxes, proposals = list(_site_boxes(base)), []
    for site, box in enumerate(scattered(boxes), 1):
        windows = cache(partial(_windows, site, box, base, views, cameras))
        for key, survey in surveys.items():
            name = " + ".join(views[view].path.stem for view in key) + f", site {site}" * (len(boxes) > 1)
            proposals.append(Proposal(name, partial(_form, name, site, windows, key, survey, costs[key])))
    return proposals


def _site_boxes(base: Survey) -> Iterator[Box]:
    for box in (Box.around(base.pair.overlap) & base.pair.images[0].box).tiles(PATCH_PX):
        if len(shared_area(box.corners, base.pair.overlap)) and base.pair.wants(box.corners):
            yield box


def _windows(
    site: int, box: Box, base: Survey, views: Sequence[View], cameras: dict[int, Rpc]
) -> dict[int, Window]:
    """Each view's pixels around the ground that the base pair's left image shows in `box`."""
    if base.pair.is_blank(box.corners):
        return {}
    height_m = rectify_tile(base, Tile(box.corners))[1].height_m
    ground, windows = base.pair.cameras[0].localise(box.corners, height_m), {}
    for index, camera in cameras.items():
        own = Box.around(camera.project(ground)).grown(32) & views[index].box
        own &= Box.square_at(own.centre, PATCH_PX)
        if own.area >= _SMALLEST_AREA_PX:
            pixel_m = pixel_size_m(camera, ground[0])
            windows[index] = Window(f"{site}_{index + 1}", views[index].source, own, pixel_m, camera)
    return windows


def _form(
    name: str, site: int, windows_at: Callable[[], dict[int, Window]], key: Views, survey: Survey, cost: float
) -> Candidate:
    windows = windows_at()
    is_seen = windows.keys() >= {*key}
    tile = Tile(
        shared_area(windows[key[0]].box.corners, survey.pair.overlap) if is_seen else np.empty((0, 2))
    )
    if not len(tile.outline) or Box.around(tile.outline).area < _SMALLEST_AREA_PX:
        raise UnusablePairError("the images hardly overlap here")
    images, rectification, range_px = rectify_tile(survey, tile)
    return Candidate(
        name,
        site,
        (windows[key[0]], windows[key[1]]),
        (images.left.matrix, images.right.matrix),
        tile.box_in(rectification),
        range_px,
        rectification,
        cost,
    )
