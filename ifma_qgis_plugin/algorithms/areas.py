"""The area of interest, from an extent or from a polygon layer."""

from __future__ import annotations

import re
from typing import Any

from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsRectangle,
    QgsVectorLayer,
)

from ifma.options import Option

from ..translation import tr
from .files import listed
from .parameters import layer_parameter_name, parameter_name
from .vectors import vector_file

_WEST_AND_EAST = re.compile(r"\s*(-?\d+\.?\d*)\s*,\s*(-?\d+\.?\d*)\s*,")


def area_file(
    option: Option,
    algorithm: QgsProcessingAlgorithm,
    parameters: dict[str, Any],
    context: QgsProcessingContext,
) -> str | None:
    """An extent becomes a polygon in its own CRS, since its box in degrees would be larger."""
    name, layer_name = parameter_name(option), layer_parameter_name(option)
    extents, layers = (listed(parameters.get(own), context) for own in (name, layer_name))
    if extents and layers:
        raise QgsProcessingException(
            tr("“{}” is given both as an extent ({}) and as polygons ({}). Clear one.").format(
                tr(option.label), name, layer_name
            )
        )
    if not extents:
        return vector_file(layers[0], context) if layers else None
    box = algorithm.parameterAsExtent(parameters, name, context)
    crs = algorithm.parameterAsExtentCrs(parameters, name, context)
    if box.isEmpty() or not crs.isValid():
        raise QgsProcessingException(
            tr(
                "“{}” is {}, which has no area or no CRS. Give west,east,south,north and a CRS, such as "
                "55.64,55.66,-21.24,-21.22 [EPSG:4326]."
            ).format(tr(option.label), extents[0])
        )
    if crs.isGeographic() and _crosses_antimeridian(extents[0]):
        box = QgsRectangle(box.xMaximum(), box.yMinimum(), box.xMinimum() + 360, box.yMaximum())
    if crs.isGeographic() and box.width() > 180:  # The dialog has swapped the sides before they come here.
        raise QgsProcessingException(
            tr(
                "“{}” spans {:g}° of longitude. To cross the antimeridian, let east pass 180, as in "
                "179.9,180.1,-17,-16.9 [EPSG:4326], or use a projected CRS."
            ).format(tr(option.label), box.width())
        )
    layer, feature = QgsVectorLayer("Polygon", "extent", "memory"), QgsFeature()
    layer.setCrs(crs)
    feature.setGeometry(QgsGeometry.fromRect(box))
    layer.dataProvider().addFeature(feature)
    return vector_file(layer, context)


def _crosses_antimeridian(extent: Any) -> bool:
    """QGIS would swap west and east, which gives the rest of the world."""
    sides = _WEST_AND_EAST.match(extent) if isinstance(extent, str) else None
    return sides is not None and float(sides[1]) - float(sides[2]) > 180
