"""Runs inside the QGIS desktop (qgis --code), to open the plugin's docks."""

from qgis.utils import plugins

plugins["ifma_stereo"].desktop.accuracy.show()
plugins["ifma_stereo"].desktop.inspector.show()
