"""The hosted editor's key, from QGIS's authentication store. Parameters hold only its entry's id."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsApplication,
    QgsAuthMethodConfig,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingParameterAuthConfig,
    QgsProcessingParameterDefinition,
)

from ifma.options.appearance import EDITOR, GEMINI

from ..translation import tr

EDITOR_KEY = "EDITOR_KEY"
_LABEL = "Gemini key"


def key_parameter() -> QgsProcessingParameterDefinition:
    parameter = QgsProcessingParameterAuthConfig(EDITOR_KEY, _LABEL, optional=True)
    parameter.setHelp(
        "An entry of QGIS's authentication store, of the kind Basic, whose password is the key. "
        "Without one, the environment variable GEMINI_API_KEY."
    )
    parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return parameter


def key_variables(
    algorithm: QgsProcessingAlgorithm, parameters: dict[str, Any], context: QgsProcessingContext
) -> dict[str, str]:
    """For the engine's environment.

    Call it on the main thread, since QGIS may ask for its master password.
    """
    if algorithm.parameterDefinition(EDITOR_KEY) is None:
        return {}
    entry = algorithm.parameterAsString(parameters, EDITOR_KEY, context)
    if not entry or algorithm.parameterAsString(parameters, EDITOR.name.upper(), context) != GEMINI:
        return {}
    store, config = QgsApplication.authManager(), QgsAuthMethodConfig()
    if entry not in store.configIds():  # Not quoted, since it may be the key itself.
        fault = tr("names no entry of the authentication store. Choose one, or give its id.")
    elif not store.setMasterPassword(True):
        fault = tr("cannot be read without QGIS's master password. Enter it, or set QGIS_AUTH_PASSWORD_FILE.")
    elif not (store.loadAuthenticationConfig(entry, config, True) and config.config("password").strip()):
        fault = tr("has no password. Give an entry of the kind Basic, with the key as its password.")
    else:
        # The SDK would prefer a GOOGLE_API_KEY that QGIS inherited, and ignores an empty one.
        return {"GEMINI_API_KEY": config.config("password").strip(), "GOOGLE_API_KEY": ""}
    raise QgsProcessingException(f"“{tr(_LABEL)}” ({EDITOR_KEY}) {fault}")
