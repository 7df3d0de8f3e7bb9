import numpy as np
import pytest

from ifma.geometry.box import Box, transform
from ifma.geometry.filling import GROUND_SIDE, find_donors, occluded_gaps
from ifma.geometry.gridding import HEIGHT, LAYERS, WEIGHT, Surface, coarsen, grid_points
from ifma.geometry.map_grid import round_cell_size_m, utm_zone
from ifma.geometry.rectification import rectify_area
from ifma.geometry.triangulation import triangulate
from ifma.geometry.viewing import local_metres


@pytest.mark.parametrize("seed", range(15))
def test_rectified_matches_share_a_row_and_disparity_grows_with_height(random_cameras, seed):
    rng = np.random.default_rng(seed)
    left, right = random_cameras(rng)
    rectification = rectify_area(left, right, Box(0, 0, 700, 500).lattice(5), (800, 1000))
    pixels, heights = rng.uniform(0, (700, 500), (200, 2)), rng.uniform(800, 1000, 200)
    seen = right.project(left.localise(pixels, heights))
    offsets = transform(rectification.left, pixels) - transform(rectification.right, seen)
    assert np.abs(offsets[:, 1]).max() < 0.1
    assert rectification.pixels_per_metre > 0
    assert offsets[:, 0] == pytest.approx(rectification.disparity_at(heights), abs=0.3)


@pytest.mark.parametrize("seed", range(8))
def test_triangulation_returns_the_points_that_made_the_disparity(random_cameras, seed):
    rng = np.random.default_rng(seed)
    cameras = random_cameras(rng)
    rectification = rectify_area(*cameras, Box(0, 0, 700, 700).lattice(5), (700, 1100))
    box = Box(-30, 100, 670, 130)
    pixels = np.stack(np.meshgrid(np.arange(box.left, box.right), np.arange(box.top, box.bottom)), -1)
    ground = cameras[0].localise(
        transform(np.linalg.inv(rectification.left), pixels), rng.uniform(700, 1100, box.shape)
    )
    disparity = (pixels - transform(rectification.right, cameras[1].project(ground)))[..., 0].astype(
        np.float32
    )
    disparity[3, 4] = np.nan
    points = triangulate(
        disparity, box, cameras, rectification, lambda found: local_metres(found, ground[0, 0])
    )
    assert np.isnan(points).sum() == 3
    assert np.nanmax(np.abs(points - local_metres(ground, ground[0, 0]))) < 0.005


@pytest.mark.parametrize("seed", range(10))
def test_tiles_cover_a_box_exactly_once(seed):
    left, top, width, height = np.random.default_rng(seed).integers((-50, -50, 1, 1), 300).tolist()
    box, visits = Box(left, top, left + width, top + height), np.zeros((height, width))
    for tile in box.tiles(64):
        assert max(tile.shape) <= 64
        visits[tile.within(box)] += 1
    assert (visits == 1).all()


def gridded(columns, rows, heights, pixel_cells):
    layers = np.zeros((LAYERS, *heights.shape), np.float32)
    layers[HEIGHT] = heights
    return grid_points(np.stack([columns, rows], -1), layers, pixel_cells)


@pytest.mark.parametrize("seed", range(6))
def test_a_turned_slope_is_gridded_without_holes_or_bias(seed):
    rng = np.random.default_rng(seed)
    place = (np.arange(-40, 40)[:, None] + 1j * np.arange(-30, 30)) * np.exp(1j * rng.uniform(0, 6))
    size = rng.uniform(0.7, 1.5)
    surface = gridded(
        size * place.real, size * place.imag, size * (0.9 * place.real - 0.4 * place.imag), size
    )
    inner = Box(-12, -12, 12, 12)
    rows, columns = np.mgrid[inner.top : inner.bottom, inner.left : inner.right]
    assert surface.layers[HEIGHT][inner.within(surface.box)] == pytest.approx(
        0.9 * columns - 0.4 * rows, abs=1e-3
    )


def test_a_roof_edge_stays_sharp_and_the_ground_behind_it_is_marked_hidden():
    rows, columns = np.mgrid[:10, :40] + 0.3
    heights = np.where(columns < 20, 30.0, 0.0)
    surface = gridded(columns - heights / 4, rows, heights, 1)
    profile = surface.layers[HEIGHT, 5, 1:-1]
    assert set(profile[np.isfinite(profile)]) == {0, 30}
    assert np.isnan(profile).sum() == 9
    assert (surface.hidden[5, 1:-1] == np.isnan(profile)).all()


def test_overlapping_tiles_blend_one_surface_and_choose_between_two():
    old, new = Surface.empty(Box(0, 0, 4, 1)), Surface.empty(Box(0, 0, 4, 1))
    old.layers[[HEIGHT, WEIGHT], 0] = [10, 10, 10, np.nan], [3, 3, 1, np.nan]
    new.layers[[HEIGHT, WEIGHT], 0] = [11, 40, 40, 7], [1, 1, 3, 1]
    old.absorb(new)
    assert old.layers[HEIGHT, 0].tolist() == [10.25, 10, 40, 7]


def test_coarse_cells_take_a_real_height_and_need_half_their_area():
    layers = np.zeros((LAYERS, 3, 6), np.float32)
    layers[HEIGHT] = [[30, 30, 0, 5, np.nan, np.nan]] * 3
    assert coarsen(layers, 3)[HEIGHT, 0] == pytest.approx([30, np.nan], nan_ok=True)


def test_hidden_ground_is_filled_from_the_low_side():
    heights = np.tile(np.float32([20] * 10 + [np.nan] * 6 + [1] * 10), (20, 1))
    donors = find_donors(heights, np.isnan(heights), GROUND_SIDE, 50)
    assert len(donors.holes) == 120 and (heights.flat[donors.sources] == 1).all()


def test_only_gaps_as_wide_as_their_step_are_occlusions():
    def row(before, gap, after):
        return np.float32([[before] * 5 + [np.nan] * gap + [after] * 5])

    assert occluded_gaps(row(0, 12, 12)).sum() == 12
    assert not occluded_gaps(row(12, 12, 0)).any()
    assert not occluded_gaps(row(0, 60, 12)).any()


def test_zones_and_cell_sizes():
    places = [(55.7, -21.2), (-81.7, 30.3), (180, 1), (179.9, 0)]
    assert [utm_zone(*place).to_epsg() for place in places] == [32740, 32617, 32601, 32660]
    assert [round_cell_size_m(size) for size in (0.31, 0.506, 0.72, 1.6)] == [0.3, 0.5, 0.7, 1.5]
