"""The example Processing models in resources/models."""

from __future__ import annotations

import shutil
from pathlib import Path

from processing.modeler.ModelerUtils import ModelerUtils
from qgis.core import QgsApplication

from . import RESOURCES


def add_example_models() -> None:
    """Copy them to where the toolbox finds the user's models. An edited copy is left as it is."""
    folder = Path(ModelerUtils.modelsFolders()[0]) / "ifma_stereo"
    folder.mkdir(parents=True, exist_ok=True)
    for example in (RESOURCES / "models").glob("*.model3"):
        if not (folder / example.name).exists():
            shutil.copyfile(example, folder / example.name)
    QgsApplication.processingRegistry().providerById("model").refreshAlgorithms()
