"""The second match from the other view, with matchers whose answers are known."""

import numpy as np
import pytest

from ifma.matching.matcher import Match
from ifma.matching.second_view import is_unsure, with_second_view

WIDTH, COUNT = 96, 32


def match_of(disparity, error):
    disparity = np.asarray(disparity, np.float32)
    return Match(disparity, np.full_like(disparity, error), np.ones(disparity.shape, bool))


def exact(error):
    """Finds each left pixel's value in the strip, where every value is unique."""

    def run(left, strip):
        left, strip = (np.atleast_3d(image)[..., 0] for image in (left, strip))
        same = [strip[:, COUNT - j : COUNT - j + WIDTH] == left for j in range(COUNT)]
        match = match_of(np.argmax(same, 0), error)
        match.uncertainty[~np.any(same, 0)] = 1e3
        return match

    return run


def scene(seed):
    """Each row has a ground of its own, and one roof. Also gives the pixels that both views see."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(rng.integers(6, 12, (16, 1)), WIDTH, 1)
    truth[:, 40:60] += rng.integers(4, 18)
    left = rng.permutation(truth.size).reshape(truth.shape).astype(np.float32)
    strip, (rows, columns) = np.full((16, WIDTH + COUNT), -1, np.float32), np.indices(truth.shape)
    strip[rows, columns + COUNT - truth] = left  # The roof comes later than the ground that it hides.
    seen = strip[rows, columns + COUNT - truth] == left
    return left, strip, truth, seen & (columns > 8) & (columns < WIDTH - 8)


@pytest.mark.parametrize("colour", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_sure_second_view_mends_an_unsure_first(seed, colour):
    left, strip, truth, seen = scene(seed)
    images = [np.dstack([image] * 3) if colour else image for image in (left, strip)]
    merged = with_second_view(match_of(np.full(truth.shape, 9), 50), *images, exact(0.001))
    assert np.abs(merged.disparity - truth)[seen].max() < 0.01
    assert np.isfinite(merged.disparity).all()


@pytest.mark.parametrize(
    ("first_offset", "first_error", "expected_offset"),
    [(1, 3, 0.25), (5, 0.5, 0), (5, 0.2, 5), (-5, 2, -5), (-5, 4, 0)],
    ids=["weighted mean", "lower wins", "far surer higher", "lower stays", "far surer second"],
)
def test_agreeing_views_are_averaged_and_others_never_are(first_offset, first_error, expected_offset):
    strip = np.arange(16 * (WIDTH + COUNT), dtype=np.float32).reshape(16, -1)
    left = strip[:, COUNT - 15 : -15]
    merged = with_second_view(
        match_of(np.full(left.shape, 15 + first_offset), first_error), left, strip, exact(1)
    )
    assert merged.disparity[:, 16:-16] == pytest.approx(15 + expected_offset)


def test_only_pixels_with_data_make_a_tile_unsure():
    match, valid = match_of(np.zeros((32, 32)), 0.3), np.ones((32, 32), bool)
    match.uncertainty[:16] = 30
    assert is_unsure(match, valid)
    valid[:16] = False
    assert not is_unsure(match, valid)
    assert not is_unsure(match, valid & False)
