"""Turns the values of input parameters into the engine's command line."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
)

from ifma.options import Kind, Option
from ifma.options.learning import RENDERER
from ifma.options.scenes import MASK

from ..translation import tr
from .areas import area_file
from .files import is_given, layer_file, listed, raster_file
from .parameters import MASK_SELECTED, parameter_name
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
    if option.kind is Kind.AREA:
        area = area_file(option, algorithm, parameters, context)
        return [f"{option.flag}={area}"] if area else []
    if not option.required and not is_given(parameters.get(name)):
        return []
    values = listed(parameters.get(name), context)
    if option.any_layer:
        prefers_selection = option is MASK and algorithm.parameterAsBoolean(
            parameters, MASK_SELECTED, context
        )
        return _spelled(option, [layer_file(value, prefers_selection, context) for value in values])
    if option.kind in (Kind.RASTER, Kind.RASTERS):
        return _spelled(option, [raster_file(value, context) for value in values])
    if option.kind is Kind.VECTOR:
        return _spelled(option, [vector_file(value, context) for value in values])
    if option.kind is Kind.FILES:
        return _spelled(option, [Path(value).absolute() for value in values])
    if option.kind is Kind.FLAG:
        return [option.flag] if algorithm.parameterAsBoolean(*lookup) else []
    if option.kind is Kind.RANGE:
        return _range_arguments(option, algorithm.parameterAsRange(*lookup))
    if option.kind is Kind.MODELS:
        given = parameters[name]
        models = given if isinstance(given, list) else models_in(algorithm.parameterAsString(*lookup))
        return _spelled(option, models)
    readers = {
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
    return _spelled(option, [readers[option.kind]()])


def _spelled(option: Option, values: list[Any]) -> list[str]:
    return [str(value) if option.positional else f"{option.flag}={value}" for value in values]


def models_in(text: str) -> list[str]:
    return [model.strip() for model in text.split(MODEL_SEPARATOR) if model.strip()]


def _dataset(option: Option, text: str) -> str:
    if not text:  # As a path, it would be the working folder.
        raise QgsProcessingException(
            tr("“{}” is empty. Choose a folder, or '{}'.").format(tr(option.label), RENDERER)
        )
    return text if text == RENDERER else str(Path(text).absolute())


def _range_arguments(option: Option, limits: list[float]) -> list[str]:
    given = [f"{limit:g}" for limit in limits if not math.isnan(limit)]
    if len(given) == 1:
        raise QgsProcessingException(
            tr("“{}” has only one end. Set both, or neither.").format(tr(option.label))
        )
    return [option.flag, *given] if given else []


def _crs_text(option: Option, value: Any, crs: QgsCoordinateReferenceSystem) -> str:
    if not crs.isValid():
        raise QgsProcessingException(
            tr("“{}” is {}, which QGIS does not know. {}").format(tr(option.label), value, tr(option.help))
        )
    # Other authorities, such as USER, may mean nothing outside this QGIS.
    if crs.authid().startswith("EPSG:"):
        return crs.authid()
    return crs.toWkt(QgsCoordinateReferenceSystem.WktVariant.WKT_PREFERRED)
