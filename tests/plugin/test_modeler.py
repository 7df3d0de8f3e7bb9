import numpy as np
from qgis.core import (
    QgsProcessingModelAlgorithm,
    QgsProcessingModelChildAlgorithm,
    QgsProcessingModelChildDependency,
    QgsProcessingModelChildParameterSource,
    QgsProcessingModelOutput,
)

from tests.plugin.rasters import write_raster

value = QgsProcessingModelChildParameterSource.fromStaticValue
output_of = QgsProcessingModelChildParameterSource.fromChildOutput


def step(name, **sources):
    child = QgsProcessingModelChildAlgorithm(f"ifma:{name}")
    child.setChildId(name)
    for parameter, source in sources.items():
        child.addParameterSources(parameter, [source])
    return child


def test_a_saved_model_chains_files_and_numbers(processing, project, scene, pair, tmp_path, median_error_m):
    rectify = step("rectify", LEFT=value(pair["LEFT"]), RIGHT=value(pair["RIGHT"]), LOAD_LAYERS=value(False))
    left, right = output_of("rectify", "RECTIFIED_LEFT"), output_of("rectify", "RECTIFIED_RIGHT")
    match = step("match", LEFT=left, RIGHT=right, MODEL=value("sgm"))
    triangulate = step(
        "triangulate",
        DISPARITY=output_of("match", "OUTPUT"),
        FOLDER=output_of("rectify", "OUTPUT"),
        RESOLUTION=QgsProcessingModelChildParameterSource.fromExpression(
            "if(@match_COMPLETENESS > 50, 1, 9)"
        ),
    )
    surface = QgsProcessingModelOutput("surface", "surface")
    surface.setChildId("triangulate")
    surface.setChildOutputName("OUTPUT")
    triangulate.setModelOutputs({"surface": surface})
    model = QgsProcessingModelAlgorithm("chain", "tests")
    for child in (rectify, match, triangulate):
        child.setDescription(child.childId())
        model.addChildAlgorithm(child)
    model.updateDestinationParameters()
    assert model.toFile(str(tmp_path / "chain.model3"))
    saved = QgsProcessingModelAlgorithm()
    assert saved.fromFile(str(tmp_path / "chain.model3"))

    (destination,) = saved.destinationParameterDefinitions()
    processing.runAndLoadResults(saved, {destination.name(): str(tmp_path / "chained.tif")})

    assert median_error_m(tmp_path / "chained.tif", scene["TRUTH_DSM"]) < 1
    (dsm,) = project.mapLayersByName("surface")
    assert dsm.rasterUnitsPerPixelX() == 1
    assert dsm.renderer().type() == "singlebandpseudocolor"
    assert not project.mapLayersByName("Disparity")


def test_a_model_reads_an_evaluations_figures(processing, tmp_path):
    truth = write_raster(tmp_path / "truth.tif", np.zeros((32, 32)))
    result = write_raster(tmp_path / "result.tif", np.full((32, 32), 2))
    evaluate = step("evaluate", PREDICTION=value(result), REFERENCE=value(truth), KIND=value("disparity"))
    verdict = QgsProcessingModelChildAlgorithm("native:createdirectory")
    verdict.setChildId("verdict")
    verdict.setDependencies([QgsProcessingModelChildDependency("evaluate")])
    path = f"'{tmp_path.as_posix()}/EPE ' || @evaluate_EPE || ', MAE ' || coalesce(@evaluate_MAE, 'none')"
    verdict.addParameterSources("PATH", [QgsProcessingModelChildParameterSource.fromExpression(path)])
    model = QgsProcessingModelAlgorithm("gate", "tests")
    for child in (evaluate, verdict):
        child.setDescription(child.childId())
        model.addChildAlgorithm(child)

    processing.run(model, {})

    assert (tmp_path / "EPE 2, MAE none").is_dir()
