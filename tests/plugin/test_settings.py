from pathlib import Path

import pytest
from qgis.core import QgsProcessingException

from ifma.options import COMMANDS
from ifma_qgis_plugin.choosers import ModelChooser
from ifma_qgis_plugin.dialogs.settings_page import SettingsPage
from ifma_qgis_plugin.engine.runner import engine_environment
from ifma_qgis_plugin.settings import Settings


@pytest.mark.parametrize(
    ("values", "given", "passed"),
    [
        ({}, ["--device=auto"], ["--device=auto"]),
        ({"device": "cuda:1", "threads": 6}, ["--device=auto"], ["--device=cuda:1", "--threads=6"]),
        ({"device": "cuda", "threads": 6}, ["--device=cpu", "--threads=2"], ["--device=cpu", "--threads=2"]),
        ({"threads": 6, "memory_gb": 2.0}, [], ["--threads=3"]),
        ({"memory_gb": 0.5}, [], ["--threads=1"]),
    ],
)
def test_settings_fill_in_what_a_run_leaves_open(values, given, passed):
    assert Settings(**values).applied_to(COMMANDS["dsm"], given) == passed
    assert Settings(**values).applied_to(COMMANDS["render"], []) == []


def test_a_device_that_is_set_but_absent_is_an_error(processing, settings, pair):
    settings(device="cuda:63")
    with pytest.raises(QgsProcessingException, match="cuda:63"):
        processing.run("ifma:dsm", {**pair, "OUTPUT": "TEMPORARY_OUTPUT"})


def test_the_page_keeps_what_it_is_given(settings, tmp_path):
    values = {"interpreter": str(tmp_path / "é"), "device": "cuda:1", "threads": 3, "memory_gb": 2.5}
    settings(**values, models_folder=str(tmp_path))
    page = SettingsPage()
    settings()
    page.apply()
    assert Settings.load() == Settings(**values, models_folder=str(tmp_path))


def test_the_models_folder_feeds_the_lists_and_keeps_downloads(settings, tmp_path):
    models = [tmp_path / "city.safetensors", tmp_path / "run" / "model.safetensors"]
    models[1].parent.mkdir()
    for file in (*models, tmp_path / "run" / "checkpoint.safetensors"):
        file.touch()
    settings(models_folder=str(tmp_path))
    assert [own for own in map(Path, ModelChooser().choices()) if tmp_path in own.parents] == models
    assert engine_environment(Path("python"))["HF_HUB_CACHE"] == str(tmp_path / "hub")
