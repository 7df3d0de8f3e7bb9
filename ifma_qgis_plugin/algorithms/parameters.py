"""Turns the engine's options into Processing parameters."""

from __future__ import annotations

from dataclasses import replace

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterCrs,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRange,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ifma.options import Command, Kind, Option
from ifma.options.appearance import EDITOR
from ifma.options.learning import RENDERER
from ifma.options.scenes import GEOID, MASK

from .editor_key import key_parameter

MASK_SELECTED = "MASK_SELECTED"
_CHOOSER = f"{__package__}.wrapper.ChooserWrapper"  # By name, so that only a dialog imports it.
_DECIMALS, _DECIMALS_BY_OPTION = 2, {"rate": 7}
PARAMETER_CLASSES = {
    Kind.RASTER: QgsProcessingParameterRasterLayer,
    Kind.RASTERS: QgsProcessingParameterMultipleLayers,
    Kind.FILES: QgsProcessingParameterMultipleLayers,
    Kind.AREA: QgsProcessingParameterExtent,
    Kind.VECTOR: QgsProcessingParameterFeatureSource,
    Kind.FIELD: QgsProcessingParameterField,
    Kind.FILE: QgsProcessingParameterFile,
    Kind.FOLDER: QgsProcessingParameterFile,
    Kind.RASTER_OUTPUT: QgsProcessingParameterRasterDestination,
    Kind.FILE_OUTPUT: QgsProcessingParameterFileDestination,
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


def layer_parameter_name(area: Option) -> str:
    return f"{parameter_name(area)}_LAYER"


def parameters_for(option: Option, command: Command) -> list[QgsProcessingParameterDefinition]:
    """QGIS has no one parameter for an extent or polygons, nor a list of layers that heeds selections."""
    options = [option]
    if option.kind is Kind.AREA:
        extent_help = (
            "Only this rectangle: the map's, a layer's or a drawn one. By default, the whole overlap. "
            "For polygons, see the advanced parameters."
        )
        label = f"{option.label} as polygons"
        layer_help = "Only the ground inside these polygons, in place of a rectangle."
        options = [
            replace(option, help=extent_help),
            Option(layer_parameter_name(option), Kind.VECTOR, label, layer_help, advanced=True),
        ]
    if option is MASK:
        selected_help = "Of a mask layer that has selected features, take only those."
        label = "Selected mask features only"
        options.append(
            Option(MASK_SELECTED, Kind.FLAG, label, selected_help, False, advanced=option.advanced)
        )
    keys = [key_parameter()] if option is EDITOR else []
    return [*(_parameter_for(own, command) for own in options), *keys]


def _parameter_for(option: Option, command: Command) -> QgsProcessingParameterDefinition:
    is_any_layer = option.kind is Kind.RASTER and option.any_layer
    parameter = (QgsProcessingParameterMapLayer if is_any_layer else PARAMETER_CLASSES[option.kind])(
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
    if option.kind is Kind.RASTERS:
        parameter.setLayerType(QgsProcessing.SourceType.TypeRaster)
    if option.kind is Kind.FILES:
        types = QgsProcessing.SourceType
        parameter.setLayerType(types.TypeMapLayer if option.any_layer else types.TypeFile)
    if option.kind is Kind.FIELD:
        (vector,) = (other for other in command.options if other.kind is Kind.VECTOR)
        parameter.setParentLayerParameterName(parameter_name(vector))
    if option.kind is Kind.CHOICE:
        parameter.setOptions(list(option.suggestions))
        parameter.setUsesStaticStrings(True)
    if option.kind in (Kind.DATASET, Kind.MODEL, Kind.MODELS) or option is GEOID:
        suggestions = [RENDERER] if option.kind is Kind.DATASET else list(option.suggestions)
        chooser = {"class": _CHOOSER, "kind": option.kind.name, "suggestions": suggestions}
        parameter.setMetadata({"widget_wrapper": chooser})
    if option.kind is Kind.FILE_OUTPUT:
        parameter.setFileFilter(";;".join(option.suggestions))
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
