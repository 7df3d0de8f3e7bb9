"""What the algorithms share."""

from __future__ import annotations

from functools import partial
from html import escape
from typing import Any

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterRasterDestination,
)
from qgis.PyQt.QtGui import QIcon

from ifma.options import Command, Kind
from ifma.options.scenes import DRY_RUN

from .. import ICON
from ..engine.interpreter import find_interpreter
from ..engine.runner import Result, run_engine
from ..layers import Layer, do_not_load, load_on_completion
from ..translation import tr
from .arguments import arguments_for
from .editor_key import key_variables
from .files import is_on_disk, listed
from .outputs import Output
from .parameters import parameter_name, parameters_for

STEPS_GROUP = ("steps", "Step by step")
LEARNING_GROUP = ("learning", "Training and benchmarks")
TOOLS_GROUP = ("tools", "Set-up and samples")
OUTPUT = "OUTPUT"
LOAD_LAYERS = "LOAD_LAYERS"
_plain = partial(escape, quote=False)


class IfmaAlgorithm(QgsProcessingAlgorithm):
    """Takes its id, title and help from `command`."""

    command: Command
    toolbox_group = ("", "")

    def createInstance(self) -> IfmaAlgorithm:
        return type(self)()

    def addParameter(self, parameter: QgsProcessingParameterDefinition, createOutput: bool = True) -> bool:
        parameter.setDescription(tr(parameter.description()))
        parameter.setHelp(tr(parameter.help()))
        return super().addParameter(parameter, createOutput)

    def name(self) -> str:
        return self.command.name

    def displayName(self) -> str:
        return tr(self.command.title)

    def groupId(self) -> str:
        return self.toolbox_group[0]

    def group(self) -> str:
        return tr(self.toolbox_group[1])

    def icon(self) -> QIcon:
        return QIcon(str(ICON))

    def svgIconPath(self) -> str:
        return str(ICON)

    def tags(self) -> list[str]:
        return ["ifma", "stereo", "satellite", "rpc", "photogrammetry", "dsm", "dem"]

    def shortDescription(self) -> str:
        return tr(self.command.summary)

    def shortHelpString(self) -> str:
        parameters = [
            f"<b>{_plain(parameter.description())}</b>: {_plain(parameter.help())}"
            for parameter in self.parameterDefinitions()
        ]
        return "\n".join([_plain(self.shortDescription()), *parameters])


class EngineAlgorithm(IfmaAlgorithm):
    """Runs `command` in the engine. A subclass lists its further outputs and its layers."""

    outputs: tuple[Output, ...] = ()
    makes_layers = True

    def complete(self, result: Result) -> None:
        """Add to the engine's result what the outputs and layers need beyond it."""

    def layers(self, result: Result) -> list[Layer]:
        """The layers to show, from the top of the map down."""
        return []

    def initAlgorithm(self, configuration: dict[str, Any] | None = None) -> None:
        for option in self.command.options:
            for parameter in parameters_for(option, self.command):
                self.addParameter(parameter)
            # QGIS offers to open files, but not folders.
            if option.kind is Kind.FOLDER_OUTPUT and self.makes_layers:
                load = QgsProcessingParameterBoolean(LOAD_LAYERS, "Add the layers to the map", True)
                load.setHelp("Open the folder's layers when the run ends.")
                self.addParameter(load)
        for output in self.outputs:
            self.addOutput(output.definition(output.name, tr(output.label)))

    def checkParameterValues(
        self, parameters: dict[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        # QGIS would call a damaged file or a product's folder "not found", and refuses selections in a list.
        unchecked = [
            parameter_name(option)
            for option in self.command.options
            if option.kind in (Kind.RASTER, Kind.RASTERS, Kind.FILES)
            and any(
                is_on_disk(value) or isinstance(value, QgsProcessingFeatureSourceDefinition)
                for value in listed(parameters.get(parameter_name(option)), context)
            )
        ]
        if not unchecked:
            return super().checkParameterValues(parameters, context)
        for definition in self.parameterDefinitions():
            name = definition.name()
            if name not in unchecked and not definition.checkValueIsAcceptable(parameters.get(name), context):
                return False, tr("“{}” ({}) cannot be {!r}.").format(
                    definition.description(), name, parameters.get(name)
                )
        return True, ""

    def prepareAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> bool:
        """Read layers and settings on the main thread."""
        self.refusal = ""
        try:
            self.python = find_interpreter()
            self.arguments = [
                argument
                for option in self.command.options
                if parameter_name(option) != OUTPUT
                for argument in arguments_for(option, self, parameters, context)
            ]
            self._secrets = key_variables(self, parameters, context)
        except QgsProcessingException as error:
            self.refusal = str(error)  # Raised from here, it would not reach a script's caller.
        return True

    def processAlgorithm(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        if self.refusal:
            raise QgsProcessingException(self.refusal)
        return self.run_command(parameters, context, feedback)

    def run_command(
        self, parameters: dict[str, Any], context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> dict[str, Any]:
        # Not in prepareAlgorithm: this also books the layer for loading, and QGIS keeps only this context's.
        if isinstance(self.parameterDefinition(OUTPUT), QgsProcessingParameterRasterDestination):
            destination = self.parameterAsOutputLayer(parameters, OUTPUT, context)
            wanted = context.willLoadLayerOnCompletion(destination)
        else:
            destination = self.parameterAsFileOutput(parameters, OUTPUT, context)
            wanted = self.makes_layers and self.parameterAsBoolean(parameters, LOAD_LAYERS, context)
        arguments = [*self.arguments, f"--output={destination}"]
        try:
            result = run_engine(self.python, self.command, arguments, feedback, self._secrets)
        except QgsProcessingException:
            do_not_load(destination, context)
            raise
        if DRY_RUN.flag in arguments:
            do_not_load(destination, context)
            destination = None
        # QGIS knows the output by its own spelling of the path, which the engine may have normalised.
        result["outputs"]["output"] = destination
        self.complete(result)
        if wanted and context.project() is not None:
            load_on_completion(self.layers(result), context)
        return {OUTPUT: destination, **{output.name: output.value(result) for output in self.outputs}}
