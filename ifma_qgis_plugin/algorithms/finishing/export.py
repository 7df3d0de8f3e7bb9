"""ifma:export"""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingParameterBoolean, QgsProviderRegistry

from ifma.options import COMMANDS

from ...engine.runner import Result
from ...layers import Layer
from ...styles import draw_cloud
from ...translation import tr
from ..base import LOAD_LAYERS, EngineAlgorithm
from ..outputs import REPORT, SECONDS, number, optional
from .align import DATUM, FINISHING_GROUP, MOVED_LAYERS, moved_layers


class ExportAlgorithm(EngineAlgorithm):
    command = COMMANDS["export"]
    toolbox_group = FINISHING_GROUP
    outputs = (
        *MOVED_LAYERS,
        *optional(REPORT),
        number("HEIGHTS", "Cells or points with a height", "heights"),
        number("RESOLUTION_M", "Cell size (m)", "resolution_m"),
        DATUM,
        SECONDS,
    )

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        super().initAlgorithm(configuration)
        # QGIS does not offer to open an output that may be of either kind.
        load = QgsProcessingParameterBoolean(LOAD_LAYERS, "Add the result to the map", True)
        load.setHelp("Open the raster or the point cloud when the run ends.")
        self.addParameter(load)

    def tags(self) -> list[str]:
        return [*super().tags(), "cog", "laz", "point cloud", "reproject", "geoid", "ndsm", "dtm"]

    def layers(self, result: Result) -> list[Layer]:
        if result["format"] == "raster":
            name = (
                tr("Height above the ground") if result["vertical_datum"] == "ground" else tr("Exported DSM")
            )
            return moved_layers(result, name, result["height_range"], result["unit"])
        if "pdal" not in QgsProviderRegistry.instance().providerList():  # Debian's QGIS reads no LAZ.
            return []
        return [Layer(result["outputs"]["output"], tr("Point cloud"), draw_cloud, is_cloud=True)]
