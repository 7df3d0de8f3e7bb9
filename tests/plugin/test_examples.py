"""The example Processing models. tests/install checks that they reach the toolbox."""

import pytest
from qgis.core import QgsProcessingModelAlgorithm

from ifma_qgis_plugin import RESOURCES


@pytest.mark.parametrize(
    ("name", "matchers"), [("step_by_step", ["default"]), ("network_against_sgm", ["default", "sgm"])]
)
def test_an_example_makes_its_dsms(
    processing, scene, pair, feedback, tmp_path, median_error_m, name, matchers
):
    model = QgsProcessingModelAlgorithm()
    assert model.fromFile(str(RESOURCES / "models" / f"{name}.model3"))
    destinations = model.destinationParameterDefinitions()
    files = {own.name(): str(tmp_path / f"{own.description()}.tif") for own in destinations}

    processing.run(model, {**pair, "REFERENCE": scene["TRUTH_DSM"], **files}, feedback=feedback)

    assert [median_error_m(file, scene["TRUTH_DSM"]) < 1 for file in files.values()] == [True] * len(matchers)
    assert (
        sorted(line.split("'")[1] for line in feedback.infos if line.startswith("Matched with")) == matchers
    )
