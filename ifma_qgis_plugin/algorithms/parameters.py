"""Turns the engine's options into Processing parameters."""

from __future__ import annotations

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRange,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ifma.options import Command, Kind, Option
from ifma.options.learning import RENDERER

_CHOOSER = f"{__package__}.wrapper.ChooserWrapper"  # By name, so that only a dialog imports it.
_DECIMALS, _DECIMALS_BY_OPTION = 2, {"rate": 7}
PARAMETER_CLASSES = {
    Kind.RASTER: QgsProcessingParameterRasterLayer,
    Kind.VECTOR: QgsProcessingParameterFeatureSource,
    Kind.FIELD: QgsProcessingParameterField,
    Kind.FILE: QgsProcessingParameterFile,
    Kind.FOLDER: QgsProcessingParameterFile,
    Kind.RASTER_OUTPUT: QgsProcessingParameterRasterDestination,
    Kind.FOLDER_OUTPUT: QgsProcessingParameterFolderDestination,
    Kind.NUMBER: QgsProcessingParameterNumber,
    Kind.INTEGER: QgsProcessingParameterNumber,
    Kind.RANGE: QgsProcessingParameterRange,
    Kind.FLAG: QgsProcessingParameterBoolean,
    Kind.TEXT: QgsProcessingParameterString,
    Kind.CHOICE: QgsProcessingParameterEnum,
    Kind.DATASET: QgsProcessingParameterString,
    Kind.MODEL: QgsProcessingParameterString,
    Kind.MODELS: QgsProcessingParameterString,
    Kind.CRS: QgsProcessingParameterCrs,
}


def parameter_name(option: Option) -> str:
    return option.name.upper()


def parameter_for(option: Option, command: Command) -> QgsProcessingParameterDefinition:
    parameter = PARAMETER_CLASSES[option.kind](
        parameter_name(option),
        option.label,
        defaultValue=option.default,
        optional=not option.required and option.default is None,
    )
    parameter.setHelp(option.help)
    if option.advanced:
        parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    if option.kind is Kind.VECTOR:
        parameter.setDataTypes([QgsProcessing.SourceType.TypeVectorPolygon])
    if option.kind is Kind.FIELD:
        (vector,) = (other for other in command.options if other.kind is Kind.VECTOR)
        parameter.setParentLayerParameterName(parameter_name(vector))
    if option.kind is Kind.CHOICE:
        parameter.setOptions(list(option.suggestions))
        parameter.setUsesStaticStrings(True)
    if option.kind in (Kind.DATASET, Kind.MODEL, Kind.MODELS):
        suggestions = [RENDERER] if option.kind is Kind.DATASET else list(option.suggestions)
        chooser = {"class": _CHOOSER, "kind": option.kind.name, "suggestions": suggestions}
        parameter.setMetadata({"widget_wrapper": chooser})
    if option.kind is Kind.FOLDER:
        parameter.setBehavior(QgsProcessingParameterFile.Behavior.Folder)
    if option.kind is Kind.NUMBER:
        parameter.setDataType(QgsProcessingParameterNumber.Type.Double)
        parameter.setMetadata(
            {"widget_wrapper": {"decimals": _DECIMALS_BY_OPTION.get(option.name, _DECIMALS)}}
        )
    if option.kind in (Kind.NUMBER, Kind.INTEGER) and option.bounds is not None:
        parameter.setMinimum(option.bounds[0])
        parameter.setMaximum(option.bounds[1])
    return parameter
