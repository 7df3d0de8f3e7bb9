import pytest
from qgis.core import QgsApplication, QgsProcessingParameterDefinition

from ifma.options import COMMANDS, Kind


def algorithm(name):
    return QgsApplication.processingRegistry().algorithmById(f"ifma:{name}")


def test_every_command_is_an_algorithm(plugin):
    assert {each.name() for each in plugin.provider.algorithms()} == {*COMMANDS, "sample", "setup"}


@pytest.mark.parametrize("name", COMMANDS)
def test_parameters_follow_the_options(name):
    for option in COMMANDS[name].options:
        parameter = algorithm(name).parameterDefinition(option.name.upper())
        is_advanced = bool(parameter.flags() & QgsProcessingParameterDefinition.Flag.FlagAdvanced)
        assert is_advanced == option.advanced
        assert parameter.help() == option.help or option.kind is Kind.AREA
        assert parameter.defaultValue() == option.default


def test_the_zone_field_follows_the_zones_and_choices_are_texts():
    parameter = algorithm("evaluate").parameterDefinition
    assert parameter("ZONE_FIELD").parentLayerParameterName() == "ZONES"
    assert parameter("PALETTE").options() == ["paper", "colour-blind"]
    assert parameter("PALETTE").usesStaticStrings()


def test_every_parameter_has_help(plugin):
    for each in plugin.provider.algorithms():
        for parameter in each.parameterDefinitions():
            assert parameter.help(), f"{each.id()} {parameter.name()}"
            assert parameter.description() in each.shortHelpString()


def test_loading_twice_registers_once_and_unloading_removes(plugin):
    registry = QgsApplication.processingRegistry()
    plugin.initProcessing()
    assert [provider.id() for provider in registry.providers()].count("ifma") == 1
    plugin.unload()
    assert registry.providerById("ifma") is None
    plugin.initGui()
    assert algorithm("dsm") is not None
