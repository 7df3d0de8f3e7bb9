import shutil
from xml.etree import ElementTree

import pytest
from qgis.core import QgsApplication

from devtools.translation import update
from ifma_qgis_plugin import translation
from ifma_qgis_plugin.algorithms.dsm import DsmAlgorithm

FRENCH = {
    "DSM from stereo images": "MNS d'images stéréo",
    "Left image": "Image de gauche",
    "Set up the engine…": "Installer le moteur…",
}


@pytest.mark.skipif(not shutil.which("lrelease"), reason="Qt's lrelease is not installed")
def test_a_translators_file_reaches_the_toolbox_and_the_menu(monkeypatch, tmp_path):
    file = tmp_path / "fr.ts"
    update(file)
    texts = ElementTree.parse(file)
    for message in texts.iter("message"):
        message.find("translation").text = FRENCH.get(message.findtext("source"))
    texts.write(file, encoding="utf-8", xml_declaration=True)
    update(file)
    monkeypatch.setattr(translation, "TRANSLATIONS", tmp_path)
    monkeypatch.setattr(QgsApplication, "locale", lambda: "fr_CA")

    translation.install_translation()
    try:
        algorithm = DsmAlgorithm().create()
        left, right = (algorithm.parameterDefinition(name).description() for name in ("LEFT", "RIGHT"))
        assert [algorithm.displayName(), left, translation.tr("Set up the engine…")] == list(FRENCH.values())
        assert right == "Right image"
    finally:
        translation.remove_translation()
