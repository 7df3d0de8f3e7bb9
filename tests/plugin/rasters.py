"""Small rasters to run on, and what QGIS shows of them."""

from osgeo import gdal, osr
from qgis.core import QgsMapRendererSequentialJob, QgsMapSettings
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor


def write_raster(path, values, crs=None, transform=None, tags=None):
    raster = gdal.GetDriverByName("GTiff").Create(str(path), *values.shape[::-1], 1, gdal.GDT_Float32)
    if crs:
        raster.SetProjection(osr.GetUserInputAsWKT(crs))
    if transform:
        raster.SetGeoTransform(transform)
    raster.SetMetadata(tags or {})
    raster.GetRasterBand(1).WriteArray(values)
    return str(path)


def legend(project):
    return {node.name(): node for node in project.layerTreeRoot().findLayers()}


def drawn(layer, extent, side_px, crs=None):
    """The layer as a canvas in `crs` draws it."""
    settings = QgsMapSettings()
    settings.setLayers([layer])
    if crs is not None:
        settings.setDestinationCrs(crs)
    settings.setOutputSize(QSize(side_px, side_px))
    settings.setExtent(extent)
    settings.setBackgroundColor(QColor(0, 0, 0, 0))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    return job.renderedImage()
