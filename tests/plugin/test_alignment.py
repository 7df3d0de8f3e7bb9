"""Disparity and error rasters lie on their left image, however QGIS places that."""

import numpy as np
import pytest
from osgeo import gdal, osr
from qgis.core import QgsCoordinateReferenceSystem, QgsMapSettings, QgsRasterLayer

from ifma_qgis_plugin.styles import draw_image
from tests.plugin.rasters import drawn, write_raster

SHAPE, SHIFT_PX, CANVAS_PX = (96, 160), 4, 300
MARK = np.s_[16:44, 96:136]


def place(path, placing, scene):
    image = gdal.Open(path, gdal.GA_Update)
    image.GetRasterBand(1).SetNoDataValue(0)
    utm = osr.GetUserInputAsWKT("EPSG:32631")
    if placing == "geotransform":
        image.SetProjection(utm)
    if placing in ("geotransform", "geotransform without CRS"):
        image.SetGeoTransform((500_000, 0.5, 0, 5_000_000, 0, -0.5))
    if placing == "RPC":
        image.SetMetadata(gdal.Open(scene["VIEW_1"]).GetMetadata("RPC"), "RPC")
    if placing == "GCPs":
        corners = [(0, 0), (160, 0), (0, 96), (160, 96)]
        image.SetGCPs(
            [gdal.GCP(500_000 + x + y / 3, 5_000_000 - y + x / 3, 0, x, y) for x, y in corners], utm
        )


def pixels_of(image):
    """Blue, green, red and alpha."""
    return np.frombuffer(image.bits().asstring(image.sizeInBytes()), np.uint8).reshape(CANVAS_PX, -1, 4)


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("project_crs", ["", "EPSG:3857"], ids=["empty project", "project with CRS"])
@pytest.mark.parametrize("placing", ["plain", "geotransform", "geotransform without CRS", "RPC", "GCPs"])
def test_outputs_lie_on_the_left_image(processing, project, scene, tmp_path, placing, project_crs):
    # A bright mark in the left image, where alone the reference is wrong.
    grey, truth = np.random.default_rng(0).uniform(10, 100, SHAPE), np.full(SHAPE, SHIFT_PX)
    grey[MARK] += 900
    truth[MARK] += 20
    inputs = {
        "LEFT": write_raster(tmp_path / "left.tif", grey),
        "RIGHT": write_raster(tmp_path / "right.tif", np.roll(grey, -SHIFT_PX, 1)),
        "REFERENCE": write_raster(tmp_path / "truth.tif", truth),
    }
    place(inputs["LEFT"], placing, scene)
    project.setCrs(QgsCoordinateReferenceSystem(project_crs))
    left = project.addMapLayer(QgsRasterLayer(inputs["LEFT"], "left"))
    draw_image(left)
    settings = {"MODEL": "sgm", "RANGE": [0, 16], "POLARITY": "positive", "OUTPUT": str(tmp_path / "d.tif")}

    processing.runAndLoadResults("ifma:match", {**inputs, "LEFT": left, **settings})

    layers = {layer.name(): layer for layer in project.mapLayers().values()}
    assert len(layers) == 6
    for layer in layers.values():
        assert (layer.extent(), layer.crs()) == (left.extent(), left.crs()), layer.name()
    canvas = QgsMapSettings()
    canvas.setDestinationCrs(project.crs())
    view = canvas.layerExtentToOutputExtent(left, left.extent()), CANVAS_PX, project.crs()
    image, error = (pixels_of(drawn(layers[name], *view)) for name in ("left", "Absolute error (d)"))
    is_red = (error[..., 2] > 100) & (error[..., 1] < 20)
    assert overlap(image[..., 2] > 200, is_red) > 0.85
    # Nothing is painted around a warped image.
    for name in ("Absolute error (d)", "Disparity"):
        assert overlap(image[..., 3] > 0, pixels_of(drawn(layers[name], *view))[..., 3] > 0) > 0.9, name
