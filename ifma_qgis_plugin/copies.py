"""Files for layers that have none, named by their content.

The engine carries on with a stopped run only if its inputs have the same paths and times as before.
"""

from __future__ import annotations

import hashlib
import shutil
import time
from pathlib import Path
from uuid import uuid4

from qgis.core import (
    QgsApplication,
    QgsFeature,
    QgsFeatureRequest,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSource,
    QgsVectorFileWriter,
    QgsVectorLayer,
    QgsWkbTypes,
)

from .translation import tr

# Not "fid": a layer's own field of that name may repeat its values.
ID_COLUMN = "ifma_feature_id"
COPY_NAME = "ifma_features.gpkg"
KEPT_UNUSED_S = 30 * 24 * 3600


def copy_of(source: QgsProcessingFeatureSource, context: QgsProcessingContext) -> Path:
    # The engine takes invalid polygons, as it does from a file.
    unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
    features = sorted(source.getFeatures(QgsFeatureRequest(), unchecked), key=QgsFeature.id)
    if not features:
        raise QgsProcessingException(
            tr("The layer {} gives no features. Check its selection and its filter.").format(
                source.sourceName()
            )
        )
    digest = hashlib.sha256(ascii((source.sourceCrs().toWkt(), source.fields().names())).encode())
    for feature in features:
        digest.update(ascii((feature.id(), feature.attributes())).encode())
        digest.update(bytes(feature.geometry().asWkb()))
    copies = Path(QgsApplication.qgisSettingsDirPath(), "ifma_stereo", "copies").absolute()
    path = copies / digest.hexdigest()[:24] / COPY_NAME
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.parent.touch()  # The folder records the last use, since the file's times must stay.
        if not path.exists():
            unfinished = path.with_stem(uuid4().hex)
            _write(features, source, unfinished, context)
            unfinished.replace(path)
        for folder in copies.iterdir():
            if time.time() - folder.stat().st_mtime > KEPT_UNUSED_S:
                shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        raise QgsProcessingException(
            tr("The layer {} cannot be copied to {}: {}").format(source.sourceName(), path, error)
        ) from error
    return path


def _write(
    features: list[QgsFeature], source: QgsProcessingFeatureSource, path: Path, context: QgsProcessingContext
) -> None:
    """Features keep their ids, which name the zones when no field does."""
    # The writer needs the id first. A layer's URI is the one way to type a field in both Qt 5 and Qt 6.
    fields = QgsVectorLayer(f"None?field={ID_COLUMN}:long", "", "memory").fields()
    fields.extend(source.fields())
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.layerOptions = "GPKG", [f"FID={ID_COLUMN}", "SPATIAL_INDEX=NO"]
    options.layerName = "features"
    # Unknown lets a layer mix polygons with multipolygons, but would drop the Z of points.
    is_points = QgsWkbTypes.geometryType(source.wkbType()) == QgsWkbTypes.GeometryType.PointGeometry
    kind = source.wkbType() if is_points else QgsWkbTypes.Type.Unknown
    writer = QgsVectorFileWriter.create(
        str(path), fields, kind, source.sourceCrs(), context.transformContext(), options
    )
    for feature in features:
        copy = QgsFeature(fields)
        copy.setGeometry(feature.geometry())
        copy.setAttributes([feature.id(), *feature.attributes()])
        if not writer.addFeature(copy):
            raise OSError(writer.errorMessage())
    del writer  # This closes the file.
