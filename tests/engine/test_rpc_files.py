"""Vendors' own RPC files, and files that are not what they should be."""

import os
import re
import shutil
import time

import numpy as np
import pytest
import rasterio
import rasterio.shutil

from ifma.errors import InputError
from ifma.io.cameras import from_rasterio
from ifma.io.rpc_files import read_rpc
from ifma.io.views import Source, View


def assert_same(camera, expected):
    for name, values in vars(expected).items():
        np.testing.assert_allclose(getattr(camera, name), values, rtol=1e-12, err_msg=name)


@pytest.fixture
def text(town, tmp_path):
    """The town's first camera as GDAL writes an _RPC.TXT."""
    rasterio.shutil.copy(town["view_1"], tmp_path / "a.tif", RPCTXT="YES")
    return (tmp_path / "a_RPC.TXT").read_text()


@pytest.mark.parametrize(
    ("name", "name_for_gdal"),
    [
        ("RPC_PHR1A_P_202503191043438_SEN_7342362101-1.XML", "RPC_a.XML"),
        ("rpc_PLEIADES.xml", "RPC_a.XML"),
        ("rpc_SPOT6.xml", "RPC_a.XML"),
        ("rpc_WV2.xml", "IMG_a_R1C1.XML"),
        ("md_dg_2.XML", "IMG_a_R1C1.XML"),
        ("md_dg.RPB", "IMG_a_R1C1.RPB"),
        *(
            (name, "IMG_a_R1C1_RPC.TXT")
            for name in (
                "md_ge_rgb_0010000_rpc.txt",
                "md_kompsat.rpc",
                "md_ov_rpc.txt",
                "rpc_IKONOS.txt",
                "rpc_PLANET_L1B.txt",
            )
        ),
    ],
)
def test_vendors_files_read_as_gdal_reads_them_and_cover_their_scenes(data, tmp_path, name, name_for_gdal):
    file, image = data / "rpc-formats" / name, tmp_path / "IMG_a_R1C1.TIF"
    stated = read_rpc(file)
    width, height = map(int, 2 * stated.camera.pixel_offset if stated.size_px is None else stated.size_px)
    rasterio.open(image, "w", "GTiff", width, height, 1, dtype="uint8", tiled=True, sparse_ok=True).close()
    with View(Source(image, file)) as view:
        camera = view.camera()
        assert view.notes == []
    shutil.copyfile(file, tmp_path / name_for_gdal)
    with rasterio.open(image) as raster:
        assert_same(camera, from_rasterio(raster.rpcs))


@pytest.mark.parametrize(
    ("name", "taken"),
    [
        ("rpc-formats/md_dg.tif", "2010-04-01 12:00:00+00:00"),
        ("rpc-formats/md_dg_2.tif", "2011-05-01 13:00:00+00:00"),
        ("rpc-formats/md_ge_rgb_0010000.tif", "None"),
        ("rpc-formats/md_kompsat.tif", "2007-05-01 07:00:00+00:00"),
        ("rpc-formats/md_ov.tif", "2013-07-01 15:00:00+00:00"),
        ("rpc-formats/wv3_20.NTF", "None"),
        ("jax068/JAX_068_016_RGB.tif", "2015-05-02 16:19:43+00:00"),
        ("pleiades-reunion/img_01.tif", "2013-06-29 00:00:00+00:00"),
    ],
)
def test_real_rasters_carry_their_camera_and_date(data, name, taken):
    with View(Source(data / name)) as view, rasterio.open(data / name) as raster:
        assert_same(view.camera(), from_rasterio(raster.rpcs))
        assert_same(read_rpc(data / name).camera, view.camera())
        assert str(view.acquired) == taken


@pytest.mark.parametrize("name", ["img1.tif", "img2.tif"])
def test_the_great_pyramid_is_in_the_middle_of_its_crops(data, name):
    with View(Source(data / "open/pleiades-gizeh" / name)) as view:
        assert np.hypot(*(view.camera().project([31.1342, 29.9792, 100]) - view.box.centre)) < 200
        assert view.acquired.date().isoformat() == "2013-02-08"


def test_real_files_without_a_usable_rpc(data):
    with pytest.raises(InputError, match=r"rpc_unsupported\.xml is a VRT with no image"):
        read_rpc(data / "rpc-formats/rpc_unsupported.xml")
    # It parses, but its coefficients are not a camera's: GDAL cannot invert them either.
    with pytest.raises(InputError, match="does not place"):
        View(Source(data / "rpc-formats/md_eros.tif"))


@pytest.mark.parametrize(
    "retyped",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "Caméra\n\n" + text.lower().replace(": ", " =\t"),
        lambda text: re.sub(r"(LINE_OFF: )(.*)", r"\1+00\2 pixels", text),
        lambda text: "\n".join(reversed(text.splitlines())),
    ],
)
def test_spelling_does_not_matter(town, rasters, text, tmp_path, retyped):
    (tmp_path / "rpc").write_bytes(retyped(text).encode())
    assert_same(read_rpc(tmp_path / "rpc").camera, rasters.camera(town["view_1"]))


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))


@pytest.mark.parametrize(
    ("spoiled", "cause"),
    [
        (lambda text: "", "is empty"),
        (lambda text: text[: text.index("SAMP_DEN_COEFF_20")], "SAMP_DEN_COEFF_20 is missing"),
        (lambda text: text.replace(".", ","), "decimal point"),
        (lambda text: re.sub("LAT_OFF.*", "LAT_OFF: nan", text), "LAT_OFF is 'nan'"),
        (lambda text: re.sub("HEIGHT_OFF.*", "HEIGHT_OFF: 90 feet", text), "90 feet"),
        (lambda text: re.sub("LAT_SCALE.*", "LAT_SCALE: 0", text), "does not place"),
        (lambda text: re.sub("LAT_OFF.*", "LAT_OFF: 120", text), "does not place"),
        (lambda text: text + "LINE_OFF: 7\n", "several values"),
        (lambda text: text + "polynomial_format: A\n", "another order"),
        (lambda text: text + "adjustment_0.adj_param_1.parameter: 0.2\n", "adjustments"),
        (lambda text: "a = (\n" * 300_000, "is missing"),
        (lambda text: "\0\1\2" * 100, "neither UTF-8 text nor an image"),
        (lambda text: "<a>" * 5_000_000, "more than 300,000 elements"),
        (lambda text: "<html/>", "neither Maxar's nor a DIMAP"),
        (lambda text: f'<!DOCTYPE a [<!ENTITY e0 "ha">{LAUGHS}]><a>&e10;</a>', "DOCTYPE"),
        (lambda text: '<!DOCTYPE a [<!ENTITY e SYSTEM "a_RPC.TXT">]><a>&e;</a>', "DOCTYPE"),
    ],
)
def test_bad_files_are_named_with_their_cause(town, text, tmp_path, spoiled, cause):
    (tmp_path / "bad.rpc").write_text(spoiled(text))
    start = time.process_time()
    with pytest.raises(InputError, match=cause) as refusal:
        View(Source(town["view_1"], tmp_path / "bad.rpc"))
    assert "bad.rpc" in str(refusal.value) and time.process_time() - start < 5


def test_huge_and_absent_files(text, tmp_path):
    (tmp_path / "huge").write_text(text * 2)
    os.truncate(tmp_path / "huge", 1 << 30)
    for name, cause in (("huge", "larger than 2 MB"), ("absent", "does not exist"), (".", "not a file")):
        with pytest.raises(InputError, match=cause):
            read_rpc(tmp_path / name)
