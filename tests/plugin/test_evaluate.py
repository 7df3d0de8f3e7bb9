from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    NULL,
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsExpressionContext,
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingOutputHtml,
    QgsRasterLayer,
    QgsRectangle,
    QgsRenderContext,
    QgsVectorFileWriter,
    QgsVectorLayer,
)

from ifma.evaluation.scales import ABSOLUTE_COLOURS, SIGNED_COLOURS
from tests.plugin.rasters import drawn, legend, write_raster

EAST, NORTH, SIDE = 500_000, 5_000_000, 64
UTM = {"crs": "EPSG:32631", "transform": (EAST, 1, 0, NORTH, 0, -1)}
# The result's error in four upright strips. The third is beyond the ramps, and the last has no reference.
STRIP_ERRORS = (0, 3, -12, np.nan)
STRIP = SIDE // len(STRIP_ERRORS)


def strips(folder, **placing):
    errors = np.tile(np.repeat(STRIP_ERRORS, STRIP), (SIDE, 1))
    return {
        "PREDICTION": write_raster(folder / "town.tif", 20 + np.nan_to_num(errors), **placing),
        "REFERENCE": write_raster(folder / "truth.tif", 20 + 0 * errors, **placing),
        "OUTPUT": str(folder / "évaluation n°1"),
    }


@pytest.fixture
def disparities(tmp_path):
    return strips(tmp_path)


@pytest.fixture
def surfaces(tmp_path):
    return {**strips(tmp_path, **UTM), "NO_REGISTER": True}


def memory_zones(rectangles):
    layer = QgsVectorLayer("Polygon?crs=EPSG:32631&field=street:string", "blocks", "memory")
    for name, rectangle in rectangles.items():
        feature = QgsFeature(layer.fields())
        feature.setAttributes([name])
        feature.setGeometry(QgsGeometry.fromRect(rectangle))
        layer.dataProvider().addFeature(feature)
    return layer


@pytest.fixture
def zones(project):
    lefts = {name: EAST + at * STRIP for at, name in enumerate(("exact", "<b>high</b>", "low", "unknown"))}
    rectangles = {name: QgsRectangle(left, NORTH - SIDE, left + STRIP, NORTH) for name, left in lefts.items()}
    return project.addMapLayer(memory_zones(rectangles))


@pytest.fixture
def stored_zones(zones, project, tmp_path):
    """The second polygon layer of a GeoPackage."""
    path, options = str(tmp_path / "îlots.gpkg"), QgsVectorFileWriter.SaveVectorOptions()
    for options.layerName, layer in (("other", memory_zones({"all": zones.extent()})), ("blocks", zones)):
        QgsVectorFileWriter.writeAsVectorFormatV3(layer, path, project.transformContext(), options)
        options.actionOnExistingFile = QgsVectorFileWriter.ActionOnExistingFile.CreateOrOverwriteLayer
    return project.addMapLayer(QgsVectorLayer(f"{path}|layername=blocks", "blocks"))


@pytest.fixture
def zone_errors(processing, surfaces):
    def run(source, field="street", feedback=None):
        parameters = {**surfaces, "ZONES": source, "ZONE_FIELD": field}
        result = processing.run("ifma:evaluate", parameters, feedback=feedback)
        return {zone["zone"]: zone["mae"] for zone in QgsVectorLayer(result["SCORED_ZONES"]).getFeatures()}

    return run


def strip_colours(layer):
    return [drawn(layer, layer.extent(), SIDE).pixelColor(x, SIDE // 2) for x in range(8, SIDE, STRIP)]


def test_disparity_figures_and_files(processing, plugin, project, disparities, tmp_path):
    truth = np.tile(np.arange(SIDE, dtype=float) - 10, (SIDE, 1))
    errors = np.random.default_rng(0).normal(0, 2, truth.shape)
    write_raster(disparities["REFERENCE"], truth)
    write_raster(disparities["PREDICTION"], truth + errors)
    heights = write_raster(tmp_path / "heights.tif", 2 * truth + 20)

    result = processing.run("ifma:evaluate", {**disparities, "HEIGHTS": heights})

    expected = {
        "EPE": np.abs(errors).mean(),
        "D1": 100 * (np.abs(errors) > 3).mean(),
        "WITHIN_3PX": (np.abs(errors) <= 3).sum(),
        "PIXELS": SIDE**2,
        "COMPLETENESS": 100,
        "HEIGHT_MAE": 2 * np.abs(errors).mean(),
        "HEIGHT_RMSE": 2 * np.sqrt((errors**2).mean()),
    }
    assert {name: result[name] for name in expected} == pytest.approx(expected, rel=1e-4)
    assert result["KIND_USED"] == "disparity"
    assert all(result[name] in (None, NULL) for name in ("MAE", "SHIFT_UP_M", "SCORED_ZONES"))
    files = ("ABSOLUTE_ERROR", "SIGNED_ERROR", "REGIONS", "CSV", "REPORT", "HTML")
    assert all(Path(result[name]).is_file() for name in files)
    assert isinstance(plugin.provider.algorithm("evaluate").outputDefinition("HTML"), QgsProcessingOutputHtml)
    assert not legend(project)


def test_a_shifted_dsm_gives_its_shift(processing, scene, tmp_path):
    truth = gdal.Open(scene["TRUTH_DSM"])
    east, cell, _, north, _, _ = truth.GetGeoTransform()
    placing = {"crs": truth.GetProjection(), "transform": (east + 2 * cell, cell, 0, north - cell, 0, -cell)}
    moved = write_raster(tmp_path / "moved.tif", truth.ReadAsArray() + 4, **placing)

    result = processing.run(
        "ifma:evaluate", {"PREDICTION": moved, "REFERENCE": scene["TRUTH_DSM"], "OUTPUT": "TEMPORARY_OUTPUT"}
    )

    shift = [result[f"SHIFT_{way}_M"] for way in ("EAST", "NORTH", "UP")]
    assert shift == pytest.approx([2 * cell, -cell, 4], abs=cell / 4)
    assert result["MAE"] < 0.1 and result["WITHIN_1M"] > 99 and result["UNREGISTERED_MAE"] > 3.5
    assert result["KIND_USED"] == "dsm" and result["EPE"] in (None, NULL)


@pytest.mark.parametrize("palette", ["paper", "colour-blind"])
def test_error_maps_look_the_same_loaded_or_dropped(processing, project, disparities, palette):
    result = processing.runAndLoadResults("ifma:evaluate", {**disparities, "PALETTE": palette})

    nodes = legend(project)
    assert {name: node.isVisible() for name, node in nodes.items()} == {
        "Hard regions (town)": False,
        "Signed error (town)": False,
        "Absolute error (town)": True,
    }
    for layer in (nodes["Absolute error (town)"].layer(), QgsRasterLayer(result["ABSOLUTE_ERROR"])):
        *colours, unscored = strip_colours(layer)
        assert [colour.name() for colour in colours] == [ABSOLUTE_COLOURS[palette][at] for at in (0, 3, 6)]
        assert unscored.alpha() == 0
    for layer in (nodes["Signed error (town)"].layer(), QgsRasterLayer(result["SIGNED_ERROR"])):
        exact, _, low, _ = strip_colours(layer)
        assert (exact.name(), low.name()) == (SIGNED_COLOURS[palette][3], SIGNED_COLOURS[palette][0])
    for layer in (nodes["Hard regions (town)"].layer(), QgsRasterLayer(result["REGIONS"])):
        assert "Discontinuity" in [label for label, _ in layer.renderer().legendSymbologyItems()]


def test_zones_are_drawn_by_their_error(processing, project, surfaces, zones):
    processing.runAndLoadResults("ifma:evaluate", {**surfaces, "ZONES": zones, "ZONE_FIELD": "street"})

    layer = legend(project)["Error by zone (town)"].layer()
    renderer, context = layer.renderer().clone(), QgsRenderContext()
    context.setExpressionContext(QgsExpressionContext())
    renderer.startRender(context, layer.fields())
    labels = {}
    for zone in layer.getFeatures():
        context.expressionContext().setFeature(zone)
        labels[zone["zone"]] = [rule.label() for rule in renderer.rootRule().rulesForFeature(zone, context)]
    renderer.stopRender(context)
    assert labels == {
        "exact": ["MAE 0 to 0.5 m"],
        "<b>high</b>": ["MAE 3 to 5 m"],
        "low": ["MAE 5 m or more"],
        "unknown": ["Empty: nothing to score"],
    }


def test_a_geopackage_layer_is_read_in_place(zone_errors, stored_zones, feedback):
    errors = zone_errors(stored_zones, feedback=feedback)
    assert errors == {"exact": 0, "<b>high</b>": 3, "low": 12, "unknown": NULL}
    assert "îlots.gpkg|layername=blocks" in feedback.commands[0]


def test_selected_zones_keep_their_ids(zone_errors, stored_zones):
    stored_zones.selectByIds([2, 3])
    selected = QgsProcessingFeatureSourceDefinition(stored_zones.id(), True)
    assert zone_errors(selected, field=None) == {"2": 3, "3": 12}


def test_a_shapefiles_first_zone_keeps_id_zero(zone_errors, zones, project, tmp_path):
    path, options = str(tmp_path / "blocks.shp"), QgsVectorFileWriter.SaveVectorOptions()
    options.driverName = "ESRI Shapefile"
    QgsVectorFileWriter.writeAsVectorFormatV3(zones, path, project.transformContext(), options)
    layer = project.addMapLayer(QgsVectorLayer(path, "shapes"))
    layer.selectByIds([0, 1])
    assert zone_errors(QgsProcessingFeatureSourceDefinition(layer.id(), True), None) == {"0": 0, "1": 3}


def test_a_filter_on_the_zones_counts(zone_errors, stored_zones):
    stored_zones.setSubsetString("street = 'low'")
    assert zone_errors(stored_zones) == {"low": 12}


def test_unsaved_edits_of_the_zones_count(zone_errors, stored_zones):
    stored_zones.startEditing()
    stored_zones.deleteFeatures([1, 2, 4])
    drawn_zone = QgsFeature(stored_zones.fields())
    drawn_zone["street"] = "new"
    drawn_zone.setGeometry(QgsGeometry.fromRect(QgsRectangle(EAST, NORTH - 8, EAST + 2 * STRIP, NORTH)))
    stored_zones.addFeature(drawn_zone)
    assert zone_errors(stored_zones) == {"low": 12, "new": 1.5}


def test_a_crs_set_in_qgis_counts(zone_errors, stored_zones):
    stored_zones.setCrs(QgsCoordinateReferenceSystem("EPSG:32632"))
    with pytest.raises(QgsProcessingException, match="lies in the compared area"):
        zone_errors(stored_zones)


def test_an_empty_selection_is_refused(zone_errors, zones):
    with pytest.raises(QgsProcessingException, match="blocks gives no features"):
        zone_errors(QgsProcessingFeatureSourceDefinition(zones.id(), True))


def test_thousands_of_zones_leave_the_log_short(zone_errors, project, feedback):
    corners = [(EAST + column, NORTH - row) for column in range(STRIP * 2) for row in range(SIDE)]
    cells = memory_zones({f"{x} {y}": QgsRectangle(x, y - 1, x + 1, y) for x, y in corners})
    assert len(zone_errors(project.addMapLayer(cells), feedback=feedback)) == 2048
    assert len("".join(feedback.infos + feedback.warnings)) < 2000


@pytest.mark.parametrize(
    ("values", "placing", "changes", "message"),
    [
        (np.ones((8, 8)), {}, {}, "8 x 8"),
        (np.full((SIDE, SIDE), np.nan), {}, {}, "truth.tif"),
        (np.ones((SIDE, SIDE)), UTM, {}, r"is a DSM.*“Kind of rasters” \(KIND\)"),
        (np.ones((SIDE, SIDE)), {}, {"EXCLUDE": "5"}, r"needs “Classes” \(CLASSES\)"),
        (np.ones((SIDE, SIDE)), {}, {"PALETTE": "rainbow"}, "PALETTE"),
        (np.ones((SIDE, SIDE)), {}, {"ZONES": "absent.gpkg"}, "absent.gpkg"),
    ],
    ids=["sizes", "nodata", "kinds", "no classes", "palette", "no zones"],
)
def test_bad_input_is_named(processing, project, disparities, values, placing, changes, message):
    write_raster(disparities["REFERENCE"], values, **placing)
    with pytest.raises(QgsProcessingException, match=message):
        processing.runAndLoadResults("ifma:evaluate", {**disparities, **changes})
    assert not list(Path(disparities["OUTPUT"]).glob("*")) and not legend(project)


def write_geoid(folder, height_m):
    folder.mkdir(exist_ok=True)
    placing = {"crs": "EPSG:4326", "transform": (0, 1, 0, 48, 0, -1)}
    return write_raster(folder / "us_nga_egm96_15.tif", np.full((6, 6), height_m), **placing)


@pytest.fixture
def above_geoid(surfaces):
    """An ellipsoidal result of 60 m, and a reference of 20 m above EGM96."""
    flat = np.ones((SIDE, SIDE))
    write_raster(surfaces["PREDICTION"], 60 * flat, **UTM, tags={"VERTICAL_DATUM": "WGS84 ellipsoid"})
    write_raster(surfaces["REFERENCE"], 20 * flat, **{**UTM, "crs": "EPSG:32631+5773"})
    return {**surfaces, "OVERWRITE": True}


def test_a_geoid_grid_is_given_as_a_file(processing, above_geoid, tmp_path):
    result = processing.run("ifma:evaluate", {**above_geoid, "GEOID": write_geoid(tmp_path, 37)})
    assert result["MEDIAN"] == pytest.approx(3)


def test_geoid_grids_are_the_users_then_those_of_qgis(processing, above_geoid, tmp_path, monkeypatch):
    grid = write_geoid(Path(QgsApplication.qgisSettingsDirPath()) / "proj", 38)
    try:
        assert processing.run("ifma:evaluate", above_geoid)["MEDIAN"] == pytest.approx(2)
        write_geoid(tmp_path / "own", 35)
        monkeypatch.setenv("IFMA_GRIDS", str(tmp_path / "own"))
        assert processing.run("ifma:evaluate", above_geoid)["MEDIAN"] == pytest.approx(5)
    finally:
        Path(grid).unlink()
