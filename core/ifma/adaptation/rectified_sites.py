"""Candidate pairs from images that someone else rectified. Each piece of each pair is a site of its own."""

from __future__ import annotations

from functools import partial
from itertools import zip_longest

import numpy as np

from ifma.adaptation.candidates import Candidate, Proposal, UnusablePairError, Window
from ifma.adaptation.patches import PATCH_PX
from ifma.datasets.unlabelled import UnlabelledPair
from ifma.errors import InputError
from ifma.geometry.box import Box, scattered, transform
from ifma.io.rectified_folder import POLARITY_TAG
from ifma.io.views import Source, View
from ifma.matching.matcher import Matcher
from ifma.pipeline.disparity import check_rectified, plan_match, polarity_of
from ifma.progress import Progress

# Rectified images do not say; only the size of trees, buildings and shadows depends on it.
_ASSUMED_PIXEL_M, _ASSUMED_BASE_TO_HEIGHT = 0.4, 0.35


def propose_from_rectified(
    pairs: list[UnlabelledPair], band: int | None, matcher: Matcher, progress: Progress
) -> list[Proposal]:
    """One piece of every pair before a second of any. `matcher` helps to tell the polarity."""

    def pieces_of(pair: UnlabelledPair) -> list[tuple[str, tuple[Source, Source], Box]]:
        sources = (
            Source(pair.left, band=band, vendor_masks=False),
            Source(pair.right, band=band, vendor_masks=False),
        )
        with View(sources[0]) as left, View(sources[1]) as right:
            check_rectified(left, right)
            return [(pair.name, sources, box) for box in scattered(left.box.tiles(PATCH_PX))]

    found = list(progress.map(pieces_of, scattered(pairs), (0.01, 0.03), "Checking the pairs"))
    pieces = [piece for turn in zip_longest(*found) for piece in turn if piece]
    return [
        Proposal(name, partial(_form, name, site, sources, box, matcher))
        for site, (name, sources, box) in enumerate(pieces, 1)
    ]


def _form(name: str, site: int, sources: tuple[Source, Source], box: Box, matcher: Matcher) -> Candidate:
    quiet = Progress(None, 1)
    with View(sources[0]) as left, View(sources[1]) as right:
        try:
            plan = plan_match(left, right, None, quiet, box)
        except InputError as error:
            if error.__cause__:  # A damaged file, not a poor pair.
                raise
            raise UnusablePairError("too few tie points") from None
        images, (least, greatest) = plan.whole, plan.range_px
        seen = box.moved(-(least + greatest) // 2, 0) & right.box if right.box.width > PATCH_PX else right.box
        windows = (
            Window(f"{site}_1", sources[0], box, _ASSUMED_PIXEL_M),
            Window(
                f"{site}_2", sources[1], Box(seen.left, box.top, seen.right, box.bottom), _ASSUMED_PIXEL_M
            ),
        )
        if (left.tags.get(POLARITY_TAG) or polarity_of(plan, lambda: matcher, quiet)) == "negative":
            images, box, least, greatest = images.mirrored(), box.mirrored(), -greatest, -least
        return Candidate(
            name, site, windows, (images.left.matrix, images.right.matrix), box, (least, greatest)
        )


def heights_in_window(window: Window, pair: Candidate, disparity: np.ndarray) -> np.ndarray:
    """Rough heights of what one of a pair's windows shows, from the disparity over the pair's box."""
    rows, columns = np.isfinite(disparity).nonzero()
    known, is_right = disparity[rows, columns], window.name == pair.windows[1].name
    places = np.column_stack([columns + pair.box.left - is_right * known, rows + pair.box.top])
    places = transform(np.linalg.inv(pair.matrices[is_right]), places) - (window.box.left, window.box.top)
    places = places.round().astype(int)
    inside = ((places >= 0) & (places < window.box.shape[::-1])).all(1)
    heights_m = np.full(window.box.shape, np.nan, np.float32)
    np.fmax.at(
        heights_m, tuple(places[inside].T[::-1]), known[inside] * window.pixel_m / _ASSUMED_BASE_TO_HEIGHT
    )
    return heights_m
