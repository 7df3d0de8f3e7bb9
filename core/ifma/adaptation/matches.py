"""Matching a candidate: from the left, and from both sides so that each checks the other."""

from __future__ import annotations

import cv2
import numpy as np

from ifma.adaptation.candidates import Candidate
from ifma.geometry.box import Box
from ifma.matching.matcher import Match, Matcher
from ifma.pipeline.epipolar import MARGIN_PX, TILE_PX, EpipolarPair

_AGREED_PX = 1.0


def match_from_left(candidate: Candidate, box: Box, matcher: Matcher) -> Match:
    with candidate.open() as images:
        return _match(images, box, candidate.range_px, matcher)


def seen_from_right(candidate: Candidate, box: Box, disparity: np.ndarray, matcher: Matcher) -> np.ndarray:
    """The disparity that the right view, as the reference, finds where `disparity` puts each left pixel."""
    if np.isnan(disparity).all():
        return disparity
    rows, columns = np.indices(box.shape, np.float32)
    columns += box.left - disparity
    reached = Box(int(np.nanmin(columns)) - 1, box.top, int(np.nanmax(columns)) + 2, box.bottom)
    with candidate.open() as images:
        # Swapping the views and mirroring both keeps every disparity and the polarity.
        swapped = EpipolarPair(images.right, images.left).mirrored()
        found = _match(swapped, reached.mirrored(), candidate.range_px, matcher).disparity[:, ::-1]
    columns = np.nan_to_num(columns - reached.left, nan=-9)
    return cv2.remap(np.ascontiguousarray(found), columns, rows, cv2.INTER_NEAREST, borderValue=np.nan)


def match_both_ways(candidate: Candidate, box: Box, matcher: Matcher) -> Match:
    """The mean of both directions, measured only where they agree."""
    match = match_from_left(candidate, box, matcher)
    other = seen_from_right(candidate, box, match.disparity, matcher)
    agreed = np.abs(other - match.disparity) <= _AGREED_PX
    disparity = np.where(agreed, (other + match.disparity) / 2, match.disparity)
    return Match(disparity, match.uncertainty, match.measured & agreed)


def _match(images: EpipolarPair, box: Box, range_px: tuple[float, float], matcher: Matcher) -> Match:
    whole, tiles = Match.empty(box.shape), box.tiles(TILE_PX)
    for tile in tiles:
        context = tile.grown(MARGIN_PX) & box.grown(MARGIN_PX // 3)
        whole.paste(box, images.match(context, images.sketch(context, range_px), matcher), context, tile)
    return whole
