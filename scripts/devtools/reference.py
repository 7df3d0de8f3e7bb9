"""Writes docs/reference.md. Runs in QGIS's Python."""

from __future__ import annotations

import ast
import re
import textwrap
from html import escape

from qgis.core import QgsProcessingAlgorithm, QgsProcessingParameterDefinition

from devtools import ROOT
from devtools.headless import headless_qgis
from ifma_qgis_plugin.algorithms import ALGORITHMS

# isort: split
# The plugin has made the engine's options importable.
from ifma.extras import EXTRAS
from ifma.options import COMMANDS, Command, Kind, Option

PAGE = ROOT / "docs" / "reference.md"
_INTRODUCTION = """\
# Reference

<!-- Written by `python scripts/dev.py reference`. Change the code, not this page. -->

Each command is `ifma NAME` in a shell, `ifma.NAME(...)` in Python and `ifma:NAME` in QGIS's Processing.
A Python keyword is the Processing parameter in lower case. Every command also takes `--json`, and every
function `on_event`: [Commands](commands.md#results-and-reports) describes what they report.
An output in *italics* is NULL in the runs that do not have it."""


def reference() -> str:
    algorithms = [algorithm().create() for algorithm in ALGORITHMS]
    contents = [[f"[`{own.name()}`](#{own.name()})", _text(own.displayName())] for own in algorithms]
    extras = [
        [f"`{name}`", _text(extra.purpose), f"{extra.download_mb} MB"] for name, extra in EXTRAS.items()
    ]
    parts = [
        _INTRODUCTION,
        _table(["Name", "In the toolbox"], contents),
        *(part for algorithm in algorithms for part in _section(algorithm)),
        "## Extras",
        'Tick one in [the set-up](install.md), or run `pip install ".[NAME]"` in a checkout.',
        _table(["Extra", "For", "Download"], extras),
    ]
    return "\n\n".join(parts) + "\n"


def _section(algorithm: QgsProcessingAlgorithm) -> list[str]:
    command, is_command = algorithm.command, algorithm.name() in COMMANDS
    options = {option.name.upper(): option for option in command.options}
    rows = [_row(own, options.get(own.name()), is_command) for own in algorithm.parameterDefinitions()]
    optional = {output.name for output in getattr(algorithm, "outputs", ()) if output.optional}
    outputs = [
        [f"*`{own.name()}`*" if own.name() in optional else f"`{own.name()}`", _text(own.description())]
        for own in algorithm.outputDefinitions()
    ]
    calls = (
        [f"```sh\n{_usage(command)}\n```", f"```python\n{_signature(command.name)}\n```"]
        if is_command
        else []
    )
    return [
        f"## {command.name}",
        f"**{_text(command.title)}.** {_text(command.summary)}{'' if is_command else ' In QGIS only.'}",
        *calls,
        _table(["Parameter", "Command line", "Default", "Meaning"], rows),
        _table(["Processing output", "Holds"], outputs),
    ]


def _row(parameter: QgsProcessingParameterDefinition, option: Option | None, is_command: bool) -> list[str]:
    default, meaning = parameter.defaultValue(), _text(option.help if option else parameter.help())
    if option and option.bounds:
        meaning += " From {:,} to {:,}.".format(*option.bounds)
    shown = "required" if option and option.required else "" if default is None else f"`{default}`"
    return [
        f"`{parameter.name()}`",
        f"`{_spelling(option)}`" if option and is_command else "",
        shown,
        meaning,
    ]


def _spelling(option: Option) -> str:
    if option.positional:
        return f"[{option.name.upper()}…]" if option.kind is Kind.RASTERS else option.name.upper()
    return "-o OUTPUT" if option.name == "output" else option.flag


def _usage(command: Command) -> str:
    main = [_spelling(option) for option in command.options if option.positional or option.required]
    return " ".join(["ifma", command.name, *main, *(["[OPTIONS]"] if command.options else [])])


def _signature(name: str) -> str:
    """Read, not imported: QGIS lacks the engine's dependencies."""
    module = ast.parse((ROOT / "core" / "ifma" / "jobs" / f"{name}.py").read_bytes())
    (job,) = (own for own in module.body if isinstance(own, ast.FunctionDef) and own.name == name)
    for argument in ast.walk(job.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    defaults = {option.name: repr(option.default) for option in COMMANDS[name].options}
    call = re.sub(r"(\w+)=[\w.]+\.default", lambda own: f"{own[1]}={defaults[own[1]]}", ast.unparse(job.args))
    call = f"ifma.{name}({call})"
    return textwrap.fill(call, 100, subsequent_indent="    ", break_on_hyphens=False)


def _table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(row)} |" for row in (headings, *rows)]
    return "\n".join([lines[0], "|---" * len(headings) + "|", *lines[1:]])


def _text(plain: str) -> str:
    return escape(plain, quote=False).replace("|", "\\|").replace("*", "\\*")


if __name__ == "__main__":
    with headless_qgis():
        PAGE.write_text(reference(), encoding="utf-8")
