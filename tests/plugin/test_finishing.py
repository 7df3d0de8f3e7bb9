"""`align`, `difference` and `export` in the toolbox, and the example model that chains them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from osgeo import gdal
from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildParameterSource,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsRectangle,
    QgsVectorLayer,
)

from ifma_qgis_plugin import RESOURCES
from ifma_qgis_plugin.docks.results import find_results
from ifma_qgis_plugin.engine.runner import engine_environment
from tests.plugin.rasters import drawn, legend, write_raster

UTM, EAST, NORTH = "EPSG:32631", 600_000, 5_000_000
HOUSES = [(20, 30), (70, 15), (40, 85), (90, 80)]


def village(standing):
    heights = np.full((128, 128), 50.0)
    for row, column in standing:
        heights[row : row + 20, column : column + 20] += 8
    return heights


def dsm(path, heights, east_m=0):
    return write_raster(path, heights, UTM, (EAST + east_m, 1, 0, NORTH, 0, -1))


def memory_layer(kind, geometries, crs=UTM):
    layer = QgsVectorLayer(f"{kind}?crs={crs}", "drawn", "memory")
    for geometry in geometries:
        feature = QgsFeature()
        feature.setGeometry(geometry)
        layer.dataProvider().addFeature(feature)
    return layer


def assert_all_open(results):
    for path in filter(lambda value: isinstance(value, str), results.values()):
        if path.endswith((".tif", ".gpkg", ".csv")):
            assert (QgsRasterLayer if path.endswith(".tif") else QgsVectorLayer)(path).isValid(), path


def test_align_takes_a_point_layer_and_a_folder(processing, project, tmp_path):
    floating = dsm(tmp_path / "floating.tif", village(HOUSES) + 3, east_m=2)
    dsm(tmp_path / "floating_ortho.tif", village(HOUSES), east_m=2)
    points = [QgsGeometry.fromWkt(f"PointZ({EAST + 60 + step} {NORTH - 5} 50)") for step in range(4)]
    parameters = {
        "DSM": floating,
        "REFERENCE": memory_layer("PointZ", points),
        "OUTPUT": str(tmp_path / "a.tif"),
    }
    results = processing.runAndLoadResults("ifma:align", parameters)
    assert (results["MOVED_UP_M"], results["FIXED_DIRECTIONS"]) == (pytest.approx(-3), 0)
    assert {"Aligned DSM", "Aligned DSM hillshade", "Orthoimage", "Control points"} == set(legend(project))
    assert_all_open(results)
    (tmp_path / "tiles é").mkdir()
    dsm(tmp_path / "tiles é" / "one.tif", village(HOUSES))
    parameters |= {"REFERENCE": str(tmp_path / "tiles é"), "OUTPUT": str(tmp_path / "b.tif")}
    assert processing.run("ifma:align", parameters)["MOVED_EAST_M"] == pytest.approx(-2, abs=0.02)


def test_the_docks_find_an_aligned_dsm(processing, tmp_path):
    dsm(tmp_path / "floating_uncertainty.tif", village(HOUSES) / 100)
    parameters = {
        "DSM": dsm(tmp_path / "floating.tif", village(HOUSES) + 3),
        "REFERENCE": dsm(tmp_path / "lidar.tif", village(HOUSES)),
        "OUTPUT": str(tmp_path / "placed.tif"),
    }
    results = processing.run("ifma:align", parameters)
    (found,), problems = find_results({tmp_path / "placed.tif": "Placed"})
    assert (found.name, str(found.errors), problems) == ("Placed", results["UNCERTAINTY"], [])


def test_change_is_drawn_red_where_a_house_has_gone(processing, project, tmp_path):
    boxes = [
        QgsRectangle(EAST + left, NORTH - top - 20, EAST + left + 20, NORTH - top) for top, left in HOUSES
    ]
    parameters = {
        "BEFORE": dsm(tmp_path / "before.tif", village(HOUSES)),
        "AFTER": dsm(tmp_path / "after.tif", village(HOUSES[1:]) + 1, east_m=2),
        "ZONES": memory_layer("Polygon", map(QgsGeometry.fromRect, boxes)),
        "OUTPUT": str(tmp_path / "change.tif"),
    }
    results = processing.runAndLoadResults("ifma:difference", parameters)
    assert (results["LOWERED_ZONES"], results["LOSS_M3"]) == (1, pytest.approx(3200, rel=0.01))
    assert_all_open(results)
    layers = {name: node.layer() for name, node in legend(project).items()}
    for layer in (
        layers["Height change"],
        layers["Detected change"],
        layers["Change by polygon"],
        QgsRasterLayer(results["OUTPUT"]),
    ):
        gone, kept = (drawn(layer, box, 9).pixelColor(4, 4) for box in boxes[:2])
        assert gone.red() > 2 * gone.blue() and (kept.alpha() == 0 or kept.lightness() > 230)


def test_exports_open_and_a_cloud_layer_is_a_reference(processing, project, tmp_path):
    source = dsm(tmp_path / "dsm.tif", village(HOUSES))
    parameters = {"DSM": source, "TERRAIN": dsm(tmp_path / "dtm.tif", village([])), "CRS": "EPSG:4326"}
    processing.runAndLoadResults("ifma:export", {**parameters, "OUTPUT": str(tmp_path / "above.tif")})
    above = legend(project)["Height above the ground"].layer()
    assert (above.crs().authid(), above.renderer().classificationMax()) == ("EPSG:4326", 8)
    if "pdal" not in QgsProviderRegistry.instance().providerList():
        pytest.skip("this QGIS reads no LAZ")
    processing.runAndLoadResults("ifma:export", {"DSM": source, "OUTPUT": str(tmp_path / "cloud.laz")})
    cloud = legend(project)["Point cloud"].layer()
    assert (cloud.pointCount(), cloud.crs().authid(), cloud.renderer().type()) == (128 * 128, UTM, "rgb")
    (tmp_path / "points.csv").write_text(f"X;Y;Z\n{EAST + 5};{NORTH - 5};49,5\n")
    for reference, error_m in ((cloud, 0), (str(tmp_path / "points.csv"), 0.5)):
        parameters = {
            "PREDICTION": source,
            "REFERENCE": reference,
            "OUTPUT": str(tmp_path / f"scores {error_m}"),
        }
        assert processing.runAndLoadResults("ifma:evaluate", parameters)["UNREGISTERED_MAE"] == error_m
    assert legend(project)["Error at check points (dsm)"].layer().featureCount() == 1


# In the engine: the fixture's town again, without its largest building. Prints where the two largest stood.
RAZING = """
import json, sys, cv2, numpy as np, ifma
from ifma.jobs import render
town = render.SampleTown(256, 0)
scene = town.scene
_, labels = cv2.connectedComponents((scene.solid - scene.terrain > 3).astype(np.uint8))
margin = round(town.margin_m / scene.cell_m)
inside = labels[margin + 40 : -margin - 40, margin + 40 : -margin - 40]
gone, kept = np.argsort(-np.bincount(inside.ravel())[1:])[:2] + 1
scene.solid[labels == gone] = scene.terrain[labels == gone]
render.SampleTown = lambda *_: town
ifma.render(output=sys.argv[1], size=256)
outlines = [cv2.findContours((inside == own).view(np.uint8), 0, 2)[0] for own in (gone, kept)]
print(json.dumps([((max(own, key=cv2.contourArea)[:, 0] + 40) * scene.cell_m).tolist() for own in outlines]))
"""


def test_the_example_model_goes_from_two_pairs_to_damage_per_building(
    processing, project, scene, pair, tmp_path
):
    python = Path(os.environ["IFMA_PYTHON"])
    printed = subprocess.check_output([python, "-c", RAZING, tmp_path], env=engine_environment(python))
    west, _, _, north, *_ = gdal.Open(scene["TRUTH_DSM"]).GetGeoTransform()
    outlines = [[QgsPointXY(west + x, north - y) for x, y in ring] for ring in json.loads(printed)]
    model = QgsProcessingModelAlgorithm()
    assert model.fromFile(str(RESOURCES / "models" / "damage_per_building.model3")) and model.validate()[0]
    for date in ("before", "after"):  # The network would take longer, and show no more.
        model.childAlgorithm(date).addParameterSources(
            "MODEL", [QgsProcessingModelChildParameterSource.fromStaticValue("sgm")]
        )
    parameters = {
        "BEFORE_LEFT": pair["LEFT"],
        "BEFORE_RIGHT": pair["RIGHT"],
        "AFTER_LEFT": str(tmp_path / "view_1.tif"),
        "AFTER_RIGHT": str(tmp_path / "view_2.tif"),
        "BUILDINGS": memory_layer("Polygon", [QgsGeometry.fromPolygonXY([ring]) for ring in outlines]),
        **{own.name(): "TEMPORARY_OUTPUT" for own in model.destinationParameterDefinitions()},
    }

    processing.runAndLoadResults(model, parameters)

    (damaged,) = legend(project)["Damaged buildings"].layer().getFeatures()
    before, after = (gdal.Open(str(path)) for path in (scene["TRUTH_DSM"], tmp_path / "truth_dsm.tif"))
    rows, columns = np.nonzero(change := after.ReadAsArray() - before.ReadAsArray())
    lost_m3 = sum(
        change[row, column] / 4
        for row, column in zip(rows, columns, strict=True)
        if damaged.geometry().contains(QgsPointXY(west + column / 2 + 0.25, north - row / 2 - 0.25))
    )
    assert damaged["scaled_volume_m3"] == pytest.approx(lost_m3, rel=0.1)
    assert legend(project)["Height change"].layer().renderer().type() == "singlebandpseudocolor"
