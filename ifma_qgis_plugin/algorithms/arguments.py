"""Turns the values of input parameters into the engine's command line."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProviderRegistry,
)

from ifma.options import Kind, Option
from ifma.options.learning import RENDERER

from .parameters import parameter_name
from .vectors import vector_file

MODEL_SEPARATOR = ";"


def arguments_for(
    option: Option,
    algorithm: QgsProcessingAlgorithm,
    parameters: dict[str, Any],
    context: QgsProcessingContext,
) -> list[str]:
    """An option that is not set gives no argument, which leaves the choice to the engine."""
    name = parameter_name(option)
    lookup = (parameters, name, context)
    if not option.required and parameters.get(name) in (None, NULL, ""):
        return []
    if option.kind is Kind.FLAG:
        return [option.flag] if algorithm.parameterAsBoolean(*lookup) else []
    if option.kind is Kind.RANGE:
        return _range_arguments(option, algorithm.parameterAsRange(*lookup))
    if option.kind is Kind.MODELS:
        given = parameters[name]
        models = given if isinstance(given, list) else models_in(algorithm.parameterAsString(*lookup))
        return [f"{option.flag}={model}" for model in models]
    readers = {
        Kind.RASTER: lambda: _raster_file(algorithm, *lookup),
        Kind.VECTOR: lambda: vector_file(algorithm, *lookup),
        Kind.FIELD: lambda: algorithm.parameterAsString(*lookup),
        Kind.FILE: lambda: Path(algorithm.parameterAsFile(*lookup)).absolute(),
        Kind.FOLDER: lambda: Path(algorithm.parameterAsFile(*lookup)).absolute(),
        Kind.DATASET: lambda: _dataset(option, algorithm.parameterAsString(*lookup)),
        Kind.MODEL: lambda: algorithm.parameterAsString(*lookup),
        Kind.NUMBER: lambda: algorithm.parameterAsDouble(*lookup),
        Kind.INTEGER: lambda: algorithm.parameterAsInt(*lookup),
        Kind.TEXT: lambda: algorithm.parameterAsString(*lookup),
        # Not parameterAsEnumString, which puts the default in place of an unknown value.
        Kind.CHOICE: lambda: algorithm.parameterAsString(*lookup),
        Kind.CRS: lambda: _crs_text(option, parameters[name], algorithm.parameterAsCrs(*lookup)),
    }
    value = readers[option.kind]()
    return [str(value) if option.positional else f"{option.flag}={value}"]


def models_in(text: str) -> list[str]:
    return [model.strip() for model in text.split(MODEL_SEPARATOR) if model.strip()]


def _dataset(option: Option, text: str) -> str:
    if not text:  # As a path, it would be the working folder.
        raise QgsProcessingException(f"“{option.label}” is empty. Choose a folder, or '{RENDERER}'.")
    return text if text == RENDERER else str(Path(text).absolute())


def _raster_file(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], name: str, context: QgsProcessingContext
) -> str:
    """The layer's file: QGIS shows an RPC image warped, so the layer's own pixels are not the sensor's."""
    layer = algorithm.parameterAsRasterLayer(parameters, name, context)
    if layer is None:  # The engine says what is wrong with a file that QGIS cannot open.
        return str(Path(algorithm.parameterAsString(parameters, name, context)).absolute())
    if layer.providerType() != "gdal":
        raise QgsProcessingException(f"The layer {layer.name()} is not a file. Choose an image file.")
    parts = QgsProviderRegistry.instance().decodeUri("gdal", layer.source())
    if parts.get("layerName") or parts.get("vsiPrefix"):  # The path alone would name the container.
        return layer.source()
    return str(Path(parts["path"]).absolute())


def _range_arguments(option: Option, limits: list[float]) -> list[str]:
    given = [f"{limit:g}" for limit in limits if not math.isnan(limit)]
    if len(given) == 1:
        raise QgsProcessingException(f"“{option.label}” has only one end. Set both, or neither.")
    return [option.flag, *given] if given else []


def _crs_text(option: Option, value: Any, crs: QgsCoordinateReferenceSystem) -> str:
    if not crs.isValid():
        raise QgsProcessingException(f"“{option.label}” is {value}, which QGIS does not know. {option.help}")
    # Other authorities, such as USER, may mean nothing outside this QGIS.
    if crs.authid().startswith("EPSG:"):
        return crs.authid()
    return crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED)
