"""One image, written in each form that vendors deliver, is the same view."""

import os
import pickle
import re
from contextlib import ExitStack, suppress
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp
from rasterio.transform import Affine, RPCTransformer

import ifma
from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.io.cameras import to_rasterio
from ifma.io.images import Image
from ifma.io.views import Source, View
from ifma.jobs.dsm_inputs import open_views

AIRBUS = "PHR1A_P_201302080836091_SEN_1"
MAXAR = "15SEP30105657-P1BS{}-0001_01_P001"
PLANET = "20240717_171045_18_24af"
LOSSLESS = {"reversible": "YES", "quality": 100, "blockxsize": 256, "blockysize": 256}
PIECE = 256
# Where crops start in their scene.
CORNER = np.array([3000, 5000])


def write(path, pixels, camera=None, driver="GTiff", **profile):
    bands = pixels.reshape(-1, *pixels.shape[-2:])
    size = {"count": len(bands), "height": bands.shape[1], "width": bands.shape[2], "dtype": bands.dtype}
    with rasterio.open(path, "w", driver, rpcs=camera and to_rasterio(camera), **size, **profile) as raster:
        raster.write(bands)
    return path


def converted(name, driver, folder, pixels, camera, **options):
    """With no .aux.xml, so that the RPC is where the format keeps it."""
    with rasterio.Env(GDAL_PAM_ENABLED=False):
        plain = write(folder / "plain.tif", pixels, camera)
        rasterio.shutil.copy(plain, folder / name, driver=driver, **options)
    if driver != "VRT":
        plain.unlink()
    return folder / name


def pieces(pixels):
    for row, column in np.ndindex(*(-(-side // PIECE) for side in pixels.shape)):
        yield row + 1, column + 1, pixels[row * PIECE :, column * PIECE :][:PIECE, :PIECE]


def numbered(camera, first, digits=1):
    """Offsets and scales by name, then coefficients by name."""
    fields = {
        name.upper(): value for name, value in to_rasterio(camera).to_dict().items() if value is not None
    }
    lists = {name: fields.pop(name) for name in list(fields) if name.endswith("COEFF")}
    terms = {f"{name}_{n:0{digits}}": x for name, xs in lists.items() for n, x in enumerate(xs, first)}
    return fields, terms


def elements(fields):
    return "".join(f"<{name}>{value}</{name}>\n" for name, value in fields.items())


def dimap(folder, pixels, camera, neo=False):
    (height, width), origin = pixels.shape, int(not neo)
    name = AIRBUS.replace("PHR1A_P", "PNEO3") if neo else AIRBUS
    forward, back = (
        ("GroundtoImage_Values", "ImagetoGround_Values") if neo else ("Inverse_Model", "Direct_Model")
    )
    head = f"""<?xml version="1.0"?><Dimap_Document><Metadata_Identification>
        <METADATA_FORMAT version="{3.0 if neo else 2.15}">DIMAP</METADATA_FORMAT>
        <METADATA_PROFILE>{"PNEO" if neo else "PHR"}_SENSOR</METADATA_PROFILE></Metadata_Identification>"""
    fields, terms = numbered(camera.shifted(origin), 1)
    domain = {"FIRST_COL": 0, "FIRST_ROW": 0, "LAST_COL": width - 1, "LAST_ROW": height - 1}
    domain_name = "ImagetoGround_Validity_Domain" if neo else "Direct_Model_Validity_Domain"
    validity = {domain_name: elements({key: end + origin for key, end in domain.items()}), **fields}
    model = {back: dict.fromkeys(terms, 1), forward: terms, "RFM_Validity": validity}
    model = elements({"Global_RFM": elements({key: elements(part) for key, part in model.items()})})
    (folder / f"RPC_{name}.XML").write_text(
        f"{head}<Rational_Function_Model>{model}</Rational_Function_Model></Dimap_Document>"
    )
    listed = ""
    for row, column, piece in pieces(pixels):
        file = folder / f"IMG_{name}{'_P' * neo}_R{row}C{column}.{'TIF' if neo else 'JP2'}"
        write(file, piece) if neo else write(file, piece, driver="JP2OpenJPEG", **LOSSLESS)
        listed += (
            f'<Data_File tile_R="{row}" tile_C="{column}"><DATA_FILE_PATH href="{file.name}"/></Data_File>'
        )
    (folder / f"DIM_{name}.XML").write_text(
        f"""{head}<Geoposition><Geoposition_Models><Rational_Function_Model><Component>
        <COMPONENT_TITLE>RPC Model</COMPONENT_TITLE><COMPONENT_PATH href="RPC_{name}.XML"/>
        </Component></Rational_Function_Model></Geoposition_Models></Geoposition>
        <Raster_Data><Data_Access><Data_Files>{listed}</Data_Files></Data_Access>
        <Raster_Dimensions>{elements({"NROWS": height, "NCOLS": width, "NBANDS": 1})}
        <Tile_Set><Regular_Tiling><NTILES_SIZE nrows="{PIECE}" ncols="{PIECE}"/>
        <OVERLAP_ROW>0</OVERLAP_ROW><OVERLAP_COL>0</OVERLAP_COL></Regular_Tiling></Tile_Set>
        </Raster_Dimensions></Raster_Data></Dimap_Document>"""
    )
    return folder / f"DIM_{name}.XML"


def til(folder, pixels, camera):
    whole = converted(MAXAR.format("") + ".TIF", "GTiff", folder, pixels, camera, rpb="YES")
    whole.unlink()
    size = f"numRows = {pixels.shape[0]};\nnumColumns = {pixels.shape[1]};\nbitsPerPixel = 16;\n"
    whole.with_suffix(".IMD").write_text(f'version = "24.06";\n{size}END;\n')
    groups = []
    for number, (row, column, piece) in enumerate(pieces(pixels), 1):
        file = write(folder / (MAXAR.format(f"_R{row}C{column}") + ".TIF"), piece)
        top, left = (row - 1) * PIECE, (column - 1) * PIECE
        groups.append(
            f'BEGIN_GROUP = TILE_{number}\n\tfilename = "{file.name}";\n'
            f"\tULColOffset = {left};\n\tULRowOffset = {top};\n\tLRColOffset = {left + piece.shape[1] - 1};\n"
            f"\tLRRowOffset = {top + piece.shape[0] - 1};\nEND_GROUP = TILE_{number}\n"
        )
    whole.with_suffix(".TIL").write_text(f"numTiles = {len(groups)};\n{''.join(groups)}END;\n")
    return whole.with_suffix(".TIL")


def maxar_xml(folder, pixels, camera):
    fields = {
        name.replace("_OFF", "OFFSET").replace("COEFF", "COEF").replace("_", ""): value
        for name, value in to_rasterio(camera).to_gdal().items()
    }
    lists = {f"{name}List": elements({name: fields.pop(name)}) for name in list(fields) if "COEF" in name}
    model = elements({"IMAGE": elements({"ERRBIAS": 1, "ERRRAND": 1} | fields | lists)})
    size = elements({"NUMROWS": pixels.shape[0], "NUMCOLUMNS": pixels.shape[1]})
    (folder / "a.XML").write_text(f'<?xml version="1.0"?><isd>{elements({"IMD": size, "RPB": model})}</isd>')
    return write(folder / "a.tif", pixels)


def of_scene(camera):
    """The same camera for a scene of 10,000 px, normalised over it as vendors do."""
    middle, moved = np.full(2, 4999.5), camera.shifted(CORNER)
    numerators = moved.numerators * moved.pixel_scale + moved.denominators * (moved.pixel_offset - middle)
    return replace(moved, pixel_offset=middle, pixel_scale=middle, numerators=numerators / middle)


def geom(folder, pixels, camera, step=1):
    fields, terms = numbered(of_scene(camera), 0, 2)
    settings = fields | terms | {"number_lines": 10000, "number_samples": 10000, "polynomial_format": "B"}
    (folder / "a.geom").write_text("".join(f"{name.lower()}:  {x}\n" for name, x in settings.items()))
    return write(folder / "a.tif", pixels, transform=Affine(step, 0, CORNER[0], 0, step, CORNER[1]))


def crop(folder, pixels, camera, moved=False):
    camera = of_scene(camera).shifted(-CORNER * moved)
    return write(folder / "a.tif", pixels, camera, transform=Affine.translation(*CORNER))


def ortho_ready(folder, pixels, camera, off_deg=0):
    height, width = pixels.shape
    west, north, _ = camera.localise([width / 2, height / 2], camera.ground_offset[2]) + off_deg
    grid = Affine(5e-6, 0, west, 0, -5e-6, north) * Affine.translation(-width / 2, -height / 2)
    return write(folder / "a.tif", pixels, camera, crs="EPSG:4326", transform=grid)


FORMS = {
    "cog": partial(converted, "a.tif", "COG", blocksize=128),
    "rpb": partial(converted, "a.tif", "GTiff", profile="BASELINE", rpb="YES"),
    "txt": partial(converted, f"{PLANET}_1B_AnalyticMS.tif", "GTiff", profile="BASELINE", rpctxt="YES"),
    "nitf": partial(converted, "a.ntf", "NITF", rpctxt="YES", rpc00b="NO"),
    "jp2": partial(converted, "a.jp2", "JP2OpenJPEG", write_metadata="YES", **LOSSLESS),
    "vrt": partial(converted, "a.vrt", "VRT"),
    "dimap": dimap,
    "neo": partial(dimap, neo=True),
    "til": til,
    "maxar xml": maxar_xml,
    "ortho-ready": ortho_ready,
    "geom": geom,
    "crop with the scene's rpc": crop,
    "crop with a moved rpc": partial(crop, moved=True),
}
RPC_FILES = {
    "rpb": "*.RPB",
    "txt": "*_RPC.TXT",
    "dimap": "RPC_*",
    "neo": "RPC_*",
    "maxar xml": "*.XML",
    "geom": "*.geom",
}


@pytest.fixture(scope="module")
def pixels(town, rasters):
    return rasters.read(town["view_1"])[:, :370]


@pytest.fixture(scope="module")
def camera(town, rasters):
    return rasters.camera(town["view_1"])


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "Île de la Réunion [1]").mkdir()
    return tmp_path / "Île de la Réunion [1]"


@pytest.fixture
def deliver(folder, pixels, camera):
    return lambda form, **options: FORMS[form](folder, pixels, camera, **options)


def read(path, colour=False, **options):
    with View(Source(path, **options)) as view:
        return view.read(view.box, colour)


def notes(path, **options):
    with View(Source(path, **options)) as view:
        return " ".join(view.notes)


def assert_sees(image, camera, move=lambda points: points):
    points = Box(0, 0, 370, 384).lattice(4)
    ground = camera.localise(points, camera.ground_offset[2] + 70)
    np.testing.assert_allclose(image.camera().project(ground), move(points), atol=1e-3)
    return ground


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_pixels_and_camera(deliver, folder, pixels, camera, form):
    path = deliver(form)
    with View(Source(path)) as opened, pickle.loads(pickle.dumps(opened)) as view, Image(path) as image:
        np.testing.assert_array_equal(view.read(view.box), pixels)
        ground = assert_sees(view, camera)
        assert image.has_camera and assert_sees(image, camera).size
        assert set(view.files) == set(folder.iterdir())
        assert bool(view.notes) == (form in ("geom", "crop with the scene's rpc"))
    if not view.notes:
        with rasterio.open(path) as raster, RPCTransformer(raster.rpcs) as gdal:
            theirs = np.transpose(gdal.rowcol(*ground.T, op=float)[::-1])
        np.testing.assert_allclose(view.camera().project(ground) + 0.5, theirs, atol=1e-3)


@pytest.mark.parametrize("form", ["dimap", "til", "rpb"])
def test_a_folder_stands_for_its_one_image(deliver, folder, pixels, tmp_path, form):
    path = deliver(form)
    np.testing.assert_array_equal(read(tmp_path), pixels)
    (tmp_path / path.name).write_bytes(path.read_bytes())
    with pytest.raises(InputError, match="just one image"):
        read(tmp_path)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("form", ["dimap", "neo", "til"])
def test_a_piece_is_placed_in_its_scene(deliver, folder, pixels, camera, form, given):
    deliver(form)
    rpc = next(folder.glob("*.RPB" if form == "til" else "RPC_*")) if given else None
    with View(Source(next(folder.glob("*R2C1*")), rpc)) as view:
        np.testing.assert_array_equal(view.read(view.box), pixels[PIECE:, :PIECE])
        assert_sees(view, camera, lambda points: points - (0, PIECE))


@pytest.mark.parametrize("form", [*RPC_FILES, "jp2", "vrt", "til"])
def test_any_rpc_file_serves_any_image(deliver, folder, pixels, camera, tmp_path, form):
    rpc = deliver(form)
    if form in RPC_FILES:
        rpc = next(folder.glob(RPC_FILES[form])).rename(tmp_path / "camera")
    placed = {"transform": Affine.translation(*CORNER)} if form == "geom" else {}
    with View(Source(write(tmp_path / "b.tif", pixels, camera.shifted(9), **placed), rpc)) as view:
        assert_sees(view, camera)
        assert rpc in view.files


def test_a_broken_sidecar_is_named_and_can_be_replaced(deliver, folder, camera, tmp_path):
    path, sound = deliver("rpb"), (folder / "a.RPB").rename(tmp_path / "sound")
    (folder / "a.RPB").write_text(sound.read_text().partition("sampDenCoef")[0] + "END_GROUP = IMAGE\nEND;")
    with pytest.raises(InputError, match=r"a\.RPB holds no usable RPC: SAMP_DEN"):
        View(Source(path))
    with View(Source(path, sound)) as view:
        assert_sees(view, camera)


def test_an_image_can_stand_for_its_own_rpc(deliver, folder, camera):
    for path in (deliver("geom"), folder):
        with View(Source(path, path)) as view:
            assert_sees(view, camera)


def test_a_piece_that_is_put_nowhere(deliver, folder):
    index = deliver("til")
    index.write_text(index.read_text().replace("ULRowOffset = 256", "ULRowOffset = " + "9" * 400))
    with pytest.raises(InputError, match="outside any scene"):
        read(next(folder.glob("*R2C1*")))


def test_a_reduced_crop_scales_about_its_corner(deliver, camera):
    with View(Source(deliver("geom", step=4))) as view:
        assert_sees(view, camera, lambda points: (points - 1.5) / 4)


def test_an_rpc_for_another_image_is_not_taken_in_silence(deliver, folder, pixels, camera, tmp_path):
    deliver("geom")
    with pytest.raises(InputError, match="nothing places it"):
        read(write(tmp_path / "b.tif", pixels), rpc=folder / "a.geom")
    with pytest.raises(InputError, match="puts it outside"):
        read(write(tmp_path / "b.tif", pixels, transform=Affine.translation(12000, 0)), rpc=folder / "a.geom")
    wide = replace(camera, pixel_offset=np.full(2, 5000.0), pixel_scale=np.full(2, 5000.0))
    assert "top left corner" in notes(write(tmp_path / "b.tif", pixels, wide))
    with pytest.raises(InputError, match="beside it, to place it"):
        read(write(tmp_path / "IMG_b_R2C1.TIF", pixels, wide))
    narrow = replace(camera, pixel_offset=np.full(2, 46.0), pixel_scale=np.full(2, 46.0))
    with pytest.raises(InputError, match="scene of about 92 x 92"):
        read(write(tmp_path / "b.tif", pixels, narrow))
    other = write(tmp_path / "c.tif", pixels, replace(camera, ground_offset=camera.ground_offset + 0.02))
    assert "its own RPC" in notes(write(tmp_path / "b.tif", pixels, camera), rpc=other)
    assert "its map grid" in notes(deliver("ortho-ready", off_deg=0.02))


@pytest.mark.parametrize(
    ("name", "count", "used", "is_colour"),
    [
        ("a", 2, [1, 2], False),
        ("a", 4, [1, 2, 3], False),
        ("a", 8, [2, 3, 4, 5], False),
        (f"IMG_{AIRBUS}", 4, [1, 2, 3], True),
        (MAXAR.format(""), 4, [3, 2, 1], True),
        (MAXAR.format(""), 8, [5, 3, 2], True),
        (f"{PLANET}_1B_AnalyticMS_8b", 8, [6, 4, 2], True),
    ],
)
def test_visible_bands_are_the_default(tmp_path, name, count, used, is_colour):
    path = write(tmp_path / f"{name}.tif", np.indices((count, 4, 5), np.uint16)[0] + 1)
    assert read(path)[0, 0] == pytest.approx(np.mean(used))
    assert read(path, colour=True)[0, 0] == pytest.approx(used if is_colour else [np.mean(used)] * 3)
    assert (read(path, band=count) == count).all()
    with pytest.raises(InputError, match=f"--band from 1 to {count}"):
        read(path, band=count + 1)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "int32", "float32", "float64"])
def test_a_nodata_border_at_any_depth(tmp_path, dtype):
    values = np.pad(np.full((4, 5), 9, dtype), 2, constant_values=100)
    expected = np.where(values == 9, 9, np.nan)
    np.testing.assert_array_equal(read(write(tmp_path / "a.tif", values, nodata=100)), expected)


@pytest.mark.filterwarnings("ignore::rasterio.errors.NodataShadowWarning")
def test_real_and_false_alpha(tmp_path):
    bands = np.random.default_rng(0).integers(1, 255, (4, 90, 80), np.uint8)
    bands[3, :30] = 0
    path = write(tmp_path / "a.tif", bands)
    with rasterio.open(path) as raster:
        assert raster.colorinterp[3] == ColorInterp.alpha
    np.testing.assert_allclose(read(path), bands[:3].mean(0), rtol=1e-6)
    np.testing.assert_array_equal(read(path, band=4), bands[3])
    bands[3, 30:] = 255
    for options in ({}, {"nodata": 255}):
        np.testing.assert_array_equal(np.isnan(read(write(path, bands, **options))), bands[3] == 0)


def test_given_masks_apply_by_window(deliver, pixels, tmp_path):
    path, masks = deliver("cog"), np.random.default_rng(0).integers(0, 9, (2, *pixels.shape), np.uint8) // 7
    files = tuple(write(tmp_path / f"{index}.tif", mask, nodata=0) for index, mask in enumerate(masks))
    with View(Source(path, masks=files)) as view:
        expected = np.where(masks.any(0), np.nan, pixels)[20:90, 10:50]
        np.testing.assert_array_equal(view.read(Box(10, 20, 50, 90), colour=True)[..., 1], expected)
        assert set(files) < set(view.files)
    with pytest.raises(InputError, match="one band of its size"):
        read(path, masks=(write(tmp_path / "turned.tif", masks[0].T),))


@pytest.mark.parametrize(
    ("image", "mask", "unusable"),
    [
        (f"{PLANET}_1B_AnalyticMS_8b", f"{PLANET}_1A_udm2", [4, 5, 7]),
        (
            "20251222_064159_ssc1d1_0010_basic_analytic",
            "20251222_064159_ssc1d1_0010_basic_analytic_udm2",
            [4, 5, 7],
        ),
        (f"{PLANET}_1B_AnalyticMS", f"{PLANET}_1B_AnalyticMS_DN_udm", [1, 7]),
    ],
)
def test_planets_masks(tmp_path, image, mask, unusable):
    # Column n is of class n + 1. The older mask takes snow for cloud.
    classes = np.eye(8, dtype=np.uint8)[:, None].repeat(3, 1)
    classes[7, :, 1] = 2
    classes = classes if mask.endswith("2") else classes[7]
    path, udm = write(tmp_path / f"{image}.tif", np.ones((3, 8))), write(tmp_path / f"{mask}.tif", classes)
    with View(Source(path)) as view:
        assert np.flatnonzero(np.isnan(view.read(view.box)[0])).tolist() == unusable
        assert udm in view.files and f"{udm.name} is applied" in view.notes[0]
    assert np.isfinite(read(path, vendor_masks=False)).all()
    write(udm, classes, crs="EPSG:32631", transform=Affine(3, 0, 5e5, 0, -3, 4e6))
    assert np.isfinite(read(path)).all() and "not applied" in notes(path)


def write_clouds(folder, system="urn:ogc:def:derivedCRSType:OGC:1.0:image"):
    def ring(left, top, right, bottom):
        corners = np.array([left, top, right, top, right, bottom, left, bottom, left, top]) + 0.5
        return f"<gml:LinearRing><gml:posList>{' '.join(map(str, corners))}</gml:posList></gml:LinearRing>"

    (folder / "MASKS").mkdir(exist_ok=True)
    (folder / f"MASKS/CLD_{AIRBUS}_MSK.GML").write_text(
        f"""<hma:Mask xmlns:gml="http://www.opengis.net/gml" xmlns:hma="http://earth.esa.int/hma">
        <gml:boundedBy><gml:Envelope srsName="{system}"><gml:lowerCorner>1 1</gml:lowerCorner></gml:Envelope>
        </gml:boundedBy><hma:maskMembers><hma:MaskFeature><gml:extentOf><gml:Polygon srsName="{system}">
        <gml:exterior>{ring(10, 200, 60, 300)}</gml:exterior>
        <gml:interior>{ring(20, 260, 30, 280)}</gml:interior>
        </gml:Polygon></gml:extentOf></hma:MaskFeature></hma:maskMembers></hma:Mask>"""
    )


def test_airbus_clouds(deliver, folder, pixels):
    path, cloud = deliver("dimap"), np.zeros(pixels.shape, bool)
    cloud[200:300, 10:60], cloud[260:280, 20:30] = True, False
    write_clouds(folder)
    np.testing.assert_array_equal(np.isnan(read(path)), cloud)
    np.testing.assert_array_equal(np.isnan(read(next(folder.glob("*R2C1*")))), cloud[PIECE:, :PIECE])
    with View(Source(path)) as view:
        for box in view.box.tiles(100):
            np.testing.assert_array_equal(np.isnan(view.read(box)), cloud[box.within(view.box)])
    assert np.isfinite(read(write(folder / f"IMG_{AIRBUS}_R1C1_crop.TIF", pixels[5:]))).all()
    write_clouds(folder, "urn:ogc:def:crs:EPSG::32631")
    assert np.isfinite(read(path)).all() and "not applied" in notes(path)


@pytest.mark.parametrize(
    ("name", "tags", "taken"),
    [
        (f"IMG_{AIRBUS}", {}, (2013, 2, 8, 8, 36, 9)),
        (MAXAR.format("_R1C1"), {}, (2015, 9, 30, 10, 56, 57)),
        (f"{PLANET}_1B_AnalyticMS", {}, (2024, 7, 17, 17, 10, 45)),
        ("20251222_064159_ssc1d1_0010_basic_analytic", {}, (2025, 12, 22, 6, 41, 59)),
        (f"IMG_{AIRBUS}", {"IMAGING_DATE": "2014-03-09"}, (2014, 3, 9, 0, 0, 0)),
        ("a", {"NITF_IDATIM": "05160138ZOCT14"}, (2014, 10, 5, 16, 1, 38)),
        ("a", {"NITF_IDATIM": "20021216151629"}, None),
        ("a", {"NITF_IDATIM": "20141305160138"}, None),
        ("20240717_171045_export", {"TIFFTAG_DATETIME": "2024:07:17 17:10:45"}, None),
    ],
)
def test_the_time_of_acquisition(tmp_path, name, tags, taken):
    with rasterio.open(write(tmp_path / f"{name}.tif", np.ones((2, 2))), "r+") as raster:
        raster.update_tags(**tags)
    with View(Source(tmp_path / f"{name}.tif")) as view:
        assert view.acquired == (taken and datetime(*taken, tzinfo=timezone.utc))


@pytest.mark.parametrize(
    ("rows", "bands", "cause"),
    [(1_000_000_000, 1, "limits"), (300_001, 1, "limits"), (9, 5000, "limits"), (9, 1, "no image behind")],
)
def test_absurd_headers(tmp_path, rows, bands, cause):
    listed = '<VRTRasterBand dataType="Byte"/>' * bands
    (tmp_path / "a.vrt").write_text(f'<VRTDataset rasterXSize="9" rasterYSize="{rows}">{listed}</VRTDataset>')
    with pytest.raises(InputError, match=rf"a\.vrt .*{cause}"):
        View(Source(tmp_path / "a.vrt"))


@pytest.mark.parametrize(("form", "lost"), [("til", "*R2C2*"), ("dimap", "*R2C2*"), ("vrt", "plain.tif")])
def test_a_missing_piece_is_named_at_once(deliver, folder, form, lost):
    path, piece = deliver(form), next(folder.glob(lost))
    piece.unlink()
    with pytest.raises(InputError, match=f"{piece.name}, which is missing"):
        View(Source(path))


def test_overlapping_pieces_are_refused(deliver):
    path = deliver("dimap")
    path.write_text(path.read_text().replace("<OVERLAP_ROW>0", "<OVERLAP_ROW>8"))
    with pytest.raises(InputError, match="overlap"):
        View(Source(path))


@pytest.mark.parametrize(
    ("form", "cut"), [("cog", "a.*"), ("jp2", "a.*"), ("nitf", "a.*"), ("dimap", "*R2C1*"), ("til", "*R2C1*")]
)
def test_a_file_that_breaks_off_never_reads(deliver, folder, form, cut):
    path, file = deliver(form), next(folder.glob(cut))
    os.truncate(file, file.stat().st_size * 3 // 4)
    with rasterio.Env(GDAL_NUM_THREADS=4), View(Source(path)) as view:
        for _ in range(2):
            with pytest.raises(InputError, match="truncated"):
                view.read(view.box)


# rasterio cannot log a message of GDAL's that quotes bytes which are not UTF-8.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("form", "pattern"), [*RPC_FILES.items(), ("dimap", "DIM_*"), ("dimap", "MASKS/*"), ("til", "*.TIL")]
)
def test_fuzzed_files_open_or_raise_input_errors(deliver, folder, form, pattern):
    path, rng = deliver(form), np.random.default_rng(0)
    write_clouds(folder)
    path, file = next(folder.glob("*R2C1*"), path), next(folder.glob(pattern))
    source = Source(path, file if pattern in RPC_FILES.values() else None)
    sound = re.findall(rb"[\w.+-]+|.", file.read_bytes(), re.DOTALL)
    odd = [b"", b"0", b"-1", b"nan", b"1e308", b"9" * 400, b"\xff", b"\0", b"<", b"(", b"\n", b"&a;", b"1 2"]
    refusals = 0
    for _ in range(60):
        tokens = list(sound)
        for place in rng.integers(len(tokens), size=rng.integers(1, 4)):
            tokens[place] = odd[rng.integers(len(odd))]
        file.write_bytes(b"".join(tokens))
        refusals += 1
        with suppress(InputError), View(source) as view:
            view.read(Box(0, 0, 64, 64))
            assert np.isfinite(view.camera().localise(view.box.centre, view.camera().ground_offset[2])).all()
            refusals -= 1
    assert 0 < refusals < 60


@pytest.fixture(scope="module")
def reunion(data, rasters, tmp_path_factory):
    """The middle of the pair, as pixels and a camera each, and its DSM from plain GeoTIFFs."""
    folder, paths = tmp_path_factory.mktemp("reunion"), sorted(data.glob("pleiades-reunion/img_*.tif"))
    views = [(rasters.read(path)[352:672, 352:672], rasters.camera(path).shifted(-352)) for path in paths]
    pair = [write(folder / f"{index}.tif", *view) for index, view in enumerate(views)]
    ifma.dsm(*pair, output=folder / "dsm.tif", model="sgm")
    return views, folder / "dsm.tif"


@pytest.mark.parametrize("form", FORMS)
def test_reunion_gives_one_dsm_in_every_form(reunion, rasters, folder, form):
    (views, expected), pair = reunion, []
    for name, view in zip(("vue à gauche", "vue à droite"), views, strict=True):
        (folder / name).mkdir()
        pair.append(FORMS[form](folder / name, *view))
    ifma.dsm(*pair, output=folder / "modèle.tif", model="sgm")
    error, known = rasters.error(folder / "modèle.tif", expected), np.isfinite(rasters.read(expected))
    assert known.mean() > 0.5 and (np.abs(error[known]) < 0.01).mean() > 0.999


def test_an_image_inside_a_nitf_is_named_as_gdal_does(deliver, pixels, monkeypatch):
    file = deliver("nitf")
    monkeypatch.chdir(file.parent)
    with ExitStack() as files:
        options = {"rpc": None, "band": None, "no_vendor_masks": False}
        (view,), _ = open_views(["NITF_IM:0:a.ntf"], options, files)
        assert str(view.path) == f"NITF_IM:0:{file}" and file in view.files
        assert (view.read(view.box) == pixels).all() and view.has_camera
    with pytest.raises(InputError, match="given twice"):
        ifma.dsm("NITF_IM:0:a.ntf", view.path, output="dsm.tif")
