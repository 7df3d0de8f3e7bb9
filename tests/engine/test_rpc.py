import numpy as np
import pytest
import shapely
from pyproj import Geod
from rasterio.transform import RPCTransformer

from ifma.geometry.box import Box
from ifma.geometry.viewing import angle_deg, line_of_sight, local_metres, pixel_size_m, shared_area
from ifma.io.cameras import to_rasterio
from ifma.io.images import Image


def assert_agrees_with_gdal(camera, rng):
    pixels = rng.uniform(0, 1000, (60, 2))
    heights = rng.uniform(*camera.height_range_m, 60)
    ground = camera.localise(pixels, heights)
    with RPCTransformer(to_rasterio(camera), RPC_PIXEL_ERROR_THRESHOLD=1e-5) as gdal:
        rows, columns = gdal.rowcol(*ground.T, op=lambda value: value)
        theirs = np.column_stack([*gdal.xy(pixels[:, 1], pixels[:, 0], heights, offset="center"), heights])
    assert np.abs(np.column_stack([columns, rows]) - 0.5 - pixels).max() < 0.01
    assert np.abs(camera.project(theirs) - pixels).max() < 0.01


@pytest.mark.parametrize("seed", range(12))
def test_projection_and_its_inverse_agree_with_gdal(random_cameras, seed):
    rng = np.random.default_rng(seed)
    assert_agrees_with_gdal(random_cameras(rng)[0], rng)


@pytest.mark.parametrize("name", ["pleiades-reunion/img_01.tif", "jax068/JAX_068_016_RGB.tif"])
def test_real_cameras_agree_with_gdal(data, name):
    with Image(data / name) as image:
        assert_agrees_with_gdal(image.camera(), np.random.default_rng(0))


def test_longitudes_wrap_at_the_antimeridian(random_cameras):
    camera = random_cameras(np.random.default_rng(0), longitude=179.999)[0]
    east, west = (np.array([longitude, camera.ground_offset[1], 900]) for longitude in (180.002, -179.998))
    assert camera.project(east) == pytest.approx(camera.project(west), abs=1e-4)


def test_nan_stays_in_its_own_row(random_cameras):
    ground = random_cameras(np.random.default_rng(0))[0].localise(np.array([[5, 9], [np.nan, 2]]), 100)
    assert np.isfinite(ground[0]).all() and np.isnan(ground[1]).all()


def test_local_metres_match_geodesics():
    origin, point = np.array([55.7, -21.2, 0]), np.array([55.703, -21.196, 0])
    distance = Geod(ellps="WGS84").inv(*origin[:2], *point[:2])[2]
    assert np.linalg.norm(local_metres(point, origin)) == pytest.approx(distance, abs=0.02)


def test_rendered_views_have_the_angles_and_pixels_they_were_given(town, rasters):
    cameras = [rasters.camera(town[view]) for view in ("view_1", "view_2")]
    ground = cameras[0].localise(np.array([190, 190]), 250)
    sights = [line_of_sight(camera, ground) for camera in cameras]
    tilts = [angle_deg(sight, np.array([0, 0, 1])) for sight in sights]
    assert tilts == pytest.approx(np.degrees(np.arctan([0.08, 0.22])), abs=0.05)
    assert angle_deg(*sights) == pytest.approx(16.9, abs=0.1)
    assert 0.5 <= pixel_size_m(cameras[0], ground) <= 0.516


def test_shared_area():
    first = Box(0, 0, 101, 51).corners
    assert Box.around(shared_area(first, Box(80, 20, 300, 300).corners)) == Box(80, 20, 101, 51)
    assert not len(shared_area(first, Box(200, 0, 300, 50).corners))


def test_a_turned_lattice_shares_all_of_an_image_inside_it():
    # Points that lie on a line but for rounding defeat naive polygon clipping.
    random, image = np.random.default_rng(0), Box(0, 0, 828, 827)
    for angle in random.uniform(0, 2 * np.pi, 300):
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        lattice = Box.around(image.corners @ turn).lattice(5) @ turn.T
        assert shapely.area(shapely.Polygon(shared_area(lattice, image.corners))) == pytest.approx(827 * 826)
