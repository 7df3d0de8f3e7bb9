import json
import sys
from pathlib import Path

import pytest
from osgeo import gdal
from qgis.core import NULL, QgsCoordinateReferenceSystem, QgsProcessingOutputNumber, QgsRasterLayer

from ifma_qgis_plugin.algorithms.outputs import ALIGNMENT_OUTPUTS
from tests.plugin.rasters import legend


def test_dsm_with_no_settings_is_right_and_styled(processing, project, scene, pair, feedback, median_error_m):
    result = processing.runAndLoadResults("ifma:dsm", {**pair, "OUTPUT": "TEMPORARY_OUTPUT"}, feedback)

    assert median_error_m(result["OUTPUT"], scene["TRUTH_DSM"]) < 1
    assert result["COMPLETENESS"] > 80
    assert all(result[name] in (None, NULL) for name in ("EVALUATION", "HTML", "MAE"))
    assert all(Path(result[name]).is_file() for name in ("UNCERTAINTY", "ORTHO", "FILLED", "REPORT"))
    nodes = legend(project)
    assert {name: (node.layer().renderer().type(), node.isVisible()) for name, node in nodes.items()} == {
        "DSM hillshade": ("hillshade", True),
        "DSM": ("singlebandpseudocolor", True),
        "DSM uncertainty": ("singlebandpseudocolor", False),
        "Orthoimage": ("singlebandgray", False),
    }
    assert list(nodes).index("DSM hillshade") == list(nodes).index("DSM") - 1
    ramp = nodes["DSM"].layer().renderer()
    assert ramp.classificationMin() == pytest.approx(result["HEIGHT_LOW_M"], abs=0.1)
    assert ramp.classificationMax() == pytest.approx(result["HEIGHT_HIGH_M"], abs=0.1)
    assert feedback.progress_log[0][0] < 2
    assert not {"torch", "rasterio", "numba"} & set(sys.modules)


def test_settings_reach_the_engine(processing, plugin, project, scene, pair, tmp_path):
    # QGIS shows these layers warped; the engine must get their files.
    layers = {name: project.addMapLayer(QgsRasterLayer(path, name)) for name, path in pair.items()}
    crs = QgsCoordinateReferenceSystem("EPSG:3857")
    settings = {"RESOLUTION": 2, "CRS": crs, "NO_FILL": True, "MODEL": "sgm", "DEVICE": "cpu", "THREADS": 1}
    output = tmp_path / "résultat n°1" / "hauteurs été.tif"
    output.parent.mkdir()

    result = processing.run(
        "ifma:dsm", {**layers, **settings, "REFERENCE": scene["TRUTH_DSM"], "OUTPUT": str(output)}
    )

    dsm = gdal.Open(str(output))
    assert dsm.GetSpatialRef().GetAuthorityCode(None) == "3857"
    assert (result["RESOLUTION_M"], result["FILLED_PERCENT"], result["MODEL_USED"]) == (2, 0, "sgm")
    outputs = plugin.provider.algorithm("dsm").outputDefinitions()
    numbers = [each.name() for each in outputs if isinstance(each, QgsProcessingOutputNumber)]
    assert {name for name in numbers if not isinstance(result[name], (int, float))} == {
        "OVERLAP_KM2",
        "PRECISION_M",
        "ESTIMATED_SECONDS",
        "ESTIMATED_MEMORY_GB",
        "ESTIMATED_DISK_GB",
        *(output.name for output in ALIGNMENT_OUTPUTS),
    }
    assert set(legend(project)) == {"LEFT", "RIGHT"}


def test_steps_load_their_layers(processing, project, scene, pair, tmp_path, median_error_m):
    rectified = processing.runAndLoadResults("ifma:rectify", {**pair, "OUTPUT": str(tmp_path / "pair")})
    assert json.loads(Path(rectified["GEOMETRY"]).read_text())
    assert rectified["ROW_ERROR_PX"] < 0.5

    images = {"LEFT": rectified["RECTIFIED_LEFT"], "RIGHT": rectified["RECTIFIED_RIGHT"]}
    settings = {"RANGE": [-48, 64], "MODEL": "sgm", "OUTPUT": str(tmp_path / "shift.tif")}
    matched = processing.runAndLoadResults("ifma:match", {**images, **settings})
    assert (matched["RANGE_MIN_PX"], matched["RANGE_MAX_PX"]) == (-48, 64)

    inputs = {"DISPARITY": matched["OUTPUT"], "FOLDER": rectified["OUTPUT"]}
    surface = processing.runAndLoadResults(
        "ifma:triangulate", {**inputs, "OUTPUT": str(tmp_path / "town.tif")}
    )
    assert median_error_m(surface["OUTPUT"], scene["TRUTH_DSM"]) < 1
    assert {name: node.layer().renderer().type() for name, node in legend(project).items()} == {
        "Rectified left": "singlebandgray",
        "Rectified right": "singlebandgray",
        "Disparity": "singlebandpseudocolor",
        "Disparity uncertainty": "singlebandpseudocolor",
        "DSM": "singlebandpseudocolor",
        "DSM hillshade": "hillshade",
        "Orthoimage": "singlebandgray",
    }


def test_dsm_with_a_reference_shows_its_errors_on_top(processing, project, scene, pair):
    settings = {"REFERENCE": scene["TRUTH_DSM"], "MODEL": "sgm", "OUTPUT": "TEMPORARY_OUTPUT"}
    result = processing.runAndLoadResults("ifma:dsm", {**pair, **settings})

    report = json.loads((Path(result["EVALUATION"]) / "report.json").read_text())
    assert (result["MAE"], result["HTML"]) == (report["mae"], report["outputs"]["html"])
    shown = [name for name, node in legend(project).items() if node.isVisible()]
    assert shown == ["Absolute error", "DSM hillshade", "DSM"]


def test_the_truth_from_rectify_scores_a_match(processing, project, scene, pair):
    settings = {"REFERENCE": scene["TRUTH_DSM"], "NO_REGISTER": True, "OUTPUT": "TEMPORARY_OUTPUT"}
    rectified = processing.runAndLoadResults("ifma:rectify", {**pair, **settings})
    assert set(legend(project)) == {"Occlusion", "True disparity", "Rectified left", "Rectified right"}
    assert 0 < rectified["OCCLUDED_PERCENT"] < rectified["TRUTH_COMPLETENESS"]

    images = {"LEFT": rectified["RECTIFIED_LEFT"], "RIGHT": rectified["RECTIFIED_RIGHT"]}
    settings = {"REFERENCE": rectified["TRUTH"], "MODEL": "sgm", "OUTPUT": "TEMPORARY_OUTPUT"}
    matched = processing.run("ifma:match", {**images, **settings, "POLARITY": "negative"})
    assert matched["POLARITY_USED"] == "negative"
    assert 0 < matched["EPE"] < 3 and 0 < matched["D1"] < 30


def test_render_loads_every_view(processing, project):
    processing.runAndLoadResults("ifma:render", {"SIZE": 128, "VIEWS": 3, "OUTPUT": "TEMPORARY_OUTPUT"})
    assert set(legend(project)) == {"view_1", "view_2", "view_3", "truth_dsm", "truth_dsm hillshade"}


def test_doctor_names_devices_and_models(processing, tmp_path):
    result = processing.run("ifma:doctor", {"OUTPUT": str(tmp_path / "findings.html")})
    assert "cpu" in result["DEVICES"]
    assert "sgm" in result["MODELS"]
    assert "torch" in Path(result["OUTPUT"]).read_text(encoding="utf-8")
