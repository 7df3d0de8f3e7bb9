"""The built zip, as qgis_process sees it."""

import ast
import os
import sys
from pathlib import Path

import pytest


def test_what_qgis_imports_is_python_3_9():
    folders = [Path(sys.modules[name].__path__[0]) for name in ("ifma_qgis_plugin", "ifma.options")]
    sources = [path for folder in folders for path in folder.rglob("*.py")]
    assert [ast.parse(path.read_bytes(), str(path), feature_version=(3, 9)) for path in sources]


def test_qgis_process_makes_a_dsm_from_relative_paths(qgis_process, scene, median_error_m):
    folder = Path(scene["OUTPUT"])
    paths = ["--LEFT=view_1.tif", "--RIGHT=view_2.tif", "--OUTPUT=modèle de surface.tif"]
    ending = qgis_process("run", "ifma:dsm", *paths, cwd=folder)
    assert ending.returncode == 0, ending.stderr
    assert "COMPLETENESS" in ending.stdout
    assert median_error_m(folder / "modèle de surface.tif", scene["TRUTH_DSM"]) < 1


def test_qgis_process_fails_on_bad_input(qgis_process, pair, tmp_path):
    twice = [f"--LEFT={pair['LEFT']}", f"--RIGHT={pair['LEFT']}"]
    ending = qgis_process("run", "ifma:dsm", *twice, f"--OUTPUT={tmp_path / 'dsm.tif'}")
    assert ending.returncode != 0
    assert "view_1.tif" in ending.stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a variable move the user's data folder")
def test_without_an_engine_the_plugin_loads_and_says_how_to_get_one(qgis_process, tmp_path):
    ending = qgis_process("run", "ifma:doctor", IFMA_PYTHON="", XDG_DATA_HOME=str(tmp_path))
    assert ending.returncode != 0
    assert "ifma:setup" in ending.stderr


def test_qgis_process_agrees_with_s2p_on_the_reunion_pair(qgis_process, tmp_path, median_error_m):
    folder = Path(os.environ.get("IFMA_DATA", ""), "pleiades-reunion").absolute()
    if not folder.is_dir():
        pytest.skip("IFMA_DATA does not name a folder that holds pleiades-reunion")
    images = [f"--LEFT={folder / 'img_01.tif'}", f"--RIGHT={folder / 'img_02.tif'}"]
    ending = qgis_process("run", "ifma:dsm", *images, f"--OUTPUT={tmp_path / 'dsm.tif'}")
    assert ending.returncode == 0, ending.stderr
    assert median_error_m(tmp_path / "dsm.tif", folder / "s2p_dsm.tif") < 1
