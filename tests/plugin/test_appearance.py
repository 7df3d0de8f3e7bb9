from pathlib import Path

from qgis.core import QgsFeature, QgsGeometry, QgsPalettedRasterRenderer, QgsRasterLayer, QgsVectorLayer


def test_masks_take_polygons_and_feed_seasons(processing, scene, project, feedback, tmp_path):
    ground = QgsRasterLayer(scene["TRUTH_DSM"])
    western_half = ground.extent()
    western_half.setXMaximum(western_half.center().x())
    lake, feature = QgsVectorLayer(f"Polygon?crs={ground.crs().authid()}", "lake", "memory"), QgsFeature()
    feature.setGeometry(QgsGeometry.fromRect(western_half))
    lake.dataProvider().addFeatures([feature])
    shared = {"IMAGE": scene["VIEW_1"], "DSM": scene["TRUTH_DSM"]}

    masks = processing.runAndLoadResults(
        "ifma:masks", {**shared, "WATER": lake, "OUTPUT": str(tmp_path / "masks")}
    )
    (cover,) = project.mapLayers().values()
    assert 44 < masks["WATER_PERCENT"] < 54 and cover.source() == masks["COVER"]
    assert isinstance(cover.renderer(), QgsPalettedRasterRenderer)
    assert [own.label for own in cover.renderer().classes()] == ["Water", "Trees", "Buildings"]

    parameters = {**shared, "COVER_FOLDER": masks["OUTPUT"], "OUTPUT": str(tmp_path / "seasons")}
    seasons = processing.runAndLoadResults("ifma:seasons", parameters, feedback=feedback)
    assert seasons["ACCEPTED"] + seasons["REJECTED"] == 4 and seasons["UPLOADS"] == 0
    assert Path(seasons["WINTER"]).name == "view_1_winter.tif" and len(project.mapLayers()) == 5


def test_counting_uploads_sends_and_writes_nothing(processing, scene, project, tmp_path):
    parameters = {"IMAGE": scene["VIEW_1"], "MORE": [scene["VIEW_2"]], "EDITOR": "gemini", "DRY_RUN": True}
    result = processing.runAndLoadResults("ifma:seasons", {**parameters, "OUTPUT": str(tmp_path / "out")})
    assert result["UPLOADS"] == 8 and result["WINTER"] is None
    assert not project.mapLayers() and not list(tmp_path.glob("out/*"))
