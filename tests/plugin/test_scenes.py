"""Areas, masks, deliveries, many views, dry runs and resuming, through Processing."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    NULL,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsFeature,
    QgsGeometry,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProject,
    QgsRasterLayer,
    QgsRectangle,
    QgsReferencedRectangle,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ifma_qgis_plugin.docks.results import find_results
from tests.plugin.rasters import drawn, legend, write_raster

WGS84 = QgsCoordinateReferenceSystem("EPSG:4326")


@pytest.fixture(scope="module")
def views(processing, tmp_path_factory):
    folder = tmp_path_factory.mktemp("three views")
    processing.run("ifma:render", {"SIZE": 384, "VIEWS": 3, "OUTPUT": str(folder / "town")})
    return [str(folder / "town" / f"view_{number}.tif") for number in (1, 2, 3)]


@pytest.fixture(scope="module")
def triple(views):
    return {"LEFT": views[0], "RIGHT": views[1], "MORE": views[2:], "MODEL": "sgm"}


@pytest.fixture(scope="module")
def middle(views):
    """A square of 60 m, in the scene's own CRS."""
    truth = QgsRasterLayer(str(Path(views[0]).with_name("truth_dsm.tif")))
    return QgsReferencedRectangle(
        QgsRectangle.fromCenterAndSize(truth.extent().center(), 60, 60), truth.crs()
    )


@pytest.fixture
def arguments(plugin, project, pair, feedback):
    """The command line of ifma:dsm, without running it."""

    def prepare(**changes):
        algorithm, context = plugin.provider.algorithm("dsm").create(), QgsProcessingContext()
        context.setProject(project)
        parameters = {**pair, "OUTPUT": "TEMPORARY_OUTPUT", **changes}
        assert algorithm.checkParameterValues(parameters, context) == (True, "")
        algorithm.prepareAlgorithm(parameters, context, feedback)
        if algorithm.refusal:
            raise QgsProcessingException(algorithm.refusal)
        return algorithm.arguments

    return prepare


def given(flag, arguments):
    return [argument.partition("=")[2] for argument in arguments if argument.startswith(f"{flag}=")]


def polygons(crs, *boxes):
    layer = QgsVectorLayer(f"Polygon?crs={crs.authid()}", "boxes", "memory")
    for box in boxes:
        feature = QgsFeature()
        feature.setGeometry(QgsGeometry.fromRect(box))
        layer.dataProvider().addFeature(feature)
    return QgsProject.instance().addMapLayer(layer, False)


def contents(path):
    layer = QgsVectorLayer(path)
    return layer.crs().authid(), [feature.geometry().boundingBox() for feature in layer.getFeatures()]


def test_images_and_rpc_files_keep_their_order_and_need_not_be_layers(arguments, project, views, tmp_path):
    files = [tmp_path / name for name in ("z.TIL", "DIM_a.XML", "z.RPB", "a.geom")]
    for file in files:
        file.write_text("QGIS cannot draw this")
    til, dimap, rpb, geom = map(str, files)
    layer = project.addMapLayer(QgsRasterLayer(views[2], "third"))

    line = arguments(LEFT=str(tmp_path), RIGHT=til, MORE=[layer.id(), [dimap], layer], RPC=[rpb, geom, rpb])

    assert line[:5] == [str(tmp_path), til, views[2], dimap, views[2]]
    assert given("--rpc", line) == [rpb, geom, rpb]


def test_other_values_are_still_checked(processing, pair):
    with pytest.raises(QgsProcessingException, match="BAND"):
        processing.run("ifma:dsm", {**pair, "BAND": 0, "OUTPUT": "TEMPORARY_OUTPUT"})


@pytest.mark.parametrize(
    ("extent", "crs", "box"),
    [
        ("179.5,-179.5,-17,-16 [EPSG:4326]", "EPSG:4326", (179.5, -17, 180.5, -16)),
        ("179.5,180.5,-17,-16 [EPSG:4326]", "EPSG:4326", (179.5, -17, 180.5, -16)),
        ("900,100,0,50 [EPSG:3857]", "EPSG:3857", (100, 0, 900, 50)),
    ],
)
def test_an_extent_is_a_rectangle_in_its_own_crs(arguments, extent, crs, box):
    (area,) = given("--aoi", arguments(AOI=extent))
    assert contents(area) == (crs, [QgsRectangle(*box)])


def test_unclear_areas_are_refused(arguments, middle):
    with pytest.raises(QgsProcessingException, match=r"AOI_LAYER.*Clear one"):
        arguments(AOI=middle, AOI_LAYER=polygons(middle.crs(), middle))
    with pytest.raises(QgsProcessingException, match="no CRS"):
        arguments(AOI="1,2,3,4")
    with pytest.raises(QgsProcessingException, match="antimeridian"):
        arguments(AOI="-179.5,179.5,-17,-16 [EPSG:4326]")


def test_errors_name_the_parameter_and_not_its_copy(processing, pair):
    with pytest.raises(QgsProcessingException, match=r"^“Area of interest” \(AOI\) lies outside"):
        processing.run("ifma:dsm", {**pair, "AOI": "0,1,0,1 [EPSG:4326]", "OUTPUT": "TEMPORARY_OUTPUT"})


def test_areas_and_masks_honour_selections(arguments, views):
    boxes = [QgsRectangle(0, 0, 1, 1), QgsRectangle(2, 2, 3, 3)]
    layer = polygons(WGS84, *boxes)
    layer.selectByIds([2])
    selected = QgsProcessingFeatureSourceDefinition(layer.id(), True)

    line = arguments(AOI_LAYER=selected, MASK=[layer, views[0], selected])
    whole, raster, part = given("--mask", line)

    assert (contents(whole)[1], raster, contents(part)[1]) == (boxes, views[0], boxes[1:])
    assert given("--aoi", line) == given("--mask", arguments(MASK=[layer.id()], MASK_SELECTED=True)) == [part]


def test_copies_go_after_a_month_without_use(arguments):
    used, unused = (Path(*given("--aoi", arguments(AOI=f"0,{east},0,1 [EPSG:4326]"))) for east in (1, 2))
    for copy in (used, unused):
        os.utime(copy.parent, (0, 0))
    arguments(AOI="0,1,0,1 [EPSG:4326]")
    assert used.exists() and not unused.exists()


def test_a_dry_run_shows_footprints_and_no_dsm(processing, project, triple, views, middle, tmp_path):
    product = tmp_path / "product"
    product.mkdir()
    shutil.copy(views[0], product)
    # In a polar projection the square is turned, so that its box in degrees is larger.
    polar = QgsCoordinateReferenceSystem("EPSG:3413")
    centre = QgsCoordinateTransform(middle.crs(), polar, project).transform(middle.center())
    square = QgsRectangle.fromCenterAndSize(centre, 100, 100)
    on_ground = QgsGeometry.fromRect(square)
    on_ground.transform(QgsCoordinateTransform(polar, middle.crs(), project))
    settings = {"LEFT": str(product), "AOI": QgsReferencedRectangle(square, polar), "DRY_RUN": True}

    result = processing.runAndLoadResults(
        "ifma:dsm", {**triple, **settings, "OUTPUT": str(tmp_path / "a.tif")}
    )

    assert result["OVERLAP_KM2"] == pytest.approx(on_ground.area() / 1e6, abs=1e-4)
    figures = ("CONVERGENCE_DEG", "PRECISION_M", "ESTIMATED_SECONDS", "ESTIMATED_MEMORY_GB", "PAIR_COUNT")
    assert all(result[name] > 0 for name in figures) and result["ESTIMATED_DISK_GB"] >= 0
    assert result["OUTPUT"] in (None, NULL) and list(tmp_path.iterdir()) == [product]
    assert list(legend(project)) == ["Footprints"]
    layer = legend(project)["Footprints"].layer()
    names = [feature["name"].partition(",")[0] for feature in layer.getFeatures()]
    assert names == ["product", "view_2.tif", "view_3.tif", "Overlap"]
    picture = drawn(layer, layer.extent().scaled(1.2), 600)
    colours = {picture.pixelColor(x, y).name() for x in range(600) for y in range(0, 600, 3)}
    assert {"#1f6fc0", "#d07000", "#ffffff"} <= colours  # Footprints, overlap and the labels' halo.


def test_a_cancelled_run_of_three_views_carries_on(processing, project, triple, middle, feedback, tmp_path):
    pond = QgsRectangle.fromCenterAndSize(middle.center(), 10, 10)
    lake = QgsRectangle(middle.xMinimum(), middle.yMinimum(), middle.xMinimum() + 10, middle.yMinimum() + 10)
    lakes = str(tmp_path / "lakes.gpkg")
    options = QgsVectorFileWriter.SaveVectorOptions()
    QgsVectorFileWriter.writeAsVectorFormatV3(
        polygons(middle.crs(), lake), lakes, project.transformContext(), options
    )
    world = {"crs": "EPSG:4326", "transform": (-180, 10, 0, 90, 0, -10)}
    geoid = write_raster(tmp_path / "local_geoid.tif", np.full((18, 36), 30), **world)
    output = tmp_path / "town.tif"

    def run(feedback=None):
        """With layers opened anew, as in another session."""
        project.clear()
        masks = [polygons(middle.crs(), pond), project.addMapLayer(QgsVectorLayer(lakes), False)]
        settings = {"AOI": middle, "MASK": masks, "GEOID": geoid, "THREADS": 1, "OUTPUT": str(output)}
        left = project.addMapLayer(QgsRasterLayer(triple["LEFT"]), False)
        return processing.runAndLoadResults("ifma:dsm", {**triple, "LEFT": left, **settings}, feedback)

    feedback.progressChanged.connect(lambda: any(tmp_path.glob("*_unfinished/*.tile")) and feedback.cancel())
    with pytest.raises(QgsProcessingException, match="Cancelled"):
        run(feedback)
    assert not output.exists()
    result = run()

    assert json.loads(Path(result["REPORT"]).read_text())["tiles"]["reused"] > 0
    dsm = QgsRasterLayer(str(output))
    assert dsm.extent().width() == pytest.approx(middle.width(), abs=1)
    assert not any(dsm.dataProvider().sample(water.center(), 1)[1] for water in (pond, lake))
    assert result["VERTICAL_DATUM"] == "local_geoid" and "local_geoid" in dsm.bandName(1)
    assert np.nanmax(gdal.Open(result["PAIRS"]).ReadAsArray()) == result["PAIR_COUNT"] > 1
    nodes = legend(project)
    for name, renderer in (("PAIRS", "paletted"), ("DISAGREEMENT", "singlebandpseudocolor")):
        (node,) = (node for node in nodes.values() if node.layer().source() == result[name])
        assert (node.layer().renderer().type(), node.isVisible()) == (renderer, False)
        assert [found.path for found in find_results({Path(result[name]): name})[0]] == [output]
