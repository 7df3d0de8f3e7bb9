"""QGIS with the plugin and no window, for a script in QGIS's Python."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from processing.core.Processing import Processing
from qgis.core import QgsApplication, QgsProcessingException, QgsProcessingProvider, QgsProject

from ifma_qgis_plugin.plugin import IfmaPlugin


@contextmanager
def headless_qgis() -> Iterator[QgsProcessingProvider]:
    application = QgsApplication([], True)
    application.initQgis()
    Processing.initialize()
    plugin = IfmaPlugin()
    plugin.initProcessing()
    try:
        yield plugin.provider
    except QgsProcessingException as error:
        raise SystemExit(str(error)) from None
    finally:
        QgsProject.instance().clear()
        plugin.unload()
        application.exitQgis()
