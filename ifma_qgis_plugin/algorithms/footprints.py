"""A dry run's outlines, as a temporary layer."""

from __future__ import annotations

import json
from collections.abc import Sequence
from pathlib import Path

from qgis.core import QgsGeometry, QgsProcessingUtils

from ..engine.runner import Result


def write_footprints(estimate: Result, images: Sequence[str]) -> str:
    """One feature for each image, in their order, and then the overlap."""
    outlines = [(Path(image).name, "image", wkt) for image, wkt in zip(images, estimate["footprints"])]
    outlines.append((f"Overlap, {estimate['overlap_km2']:.3g} km²", "overlap", estimate["overlap"]))
    features = [
        {
            "type": "Feature",
            "properties": {"name": name, "kind": kind},
            "geometry": json.loads(_polygons(wkt).asJson()),
        }
        for name, kind, wkt in outlines
    ]
    path = QgsProcessingUtils.generateTempFilename("footprints.geojson")
    Path(path).write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")
    return path


def _polygons(wkt: str) -> QgsGeometry:
    """QGIS splits a file of mixed geometry types into several layers."""
    parts = QgsGeometry.fromWkt(wkt).asGeometryCollection()
    return QgsGeometry.collectGeometry([part for part in parts if part.area() > 0])
