"""The command line, built from the declared options."""

from __future__ import annotations

import argparse
from typing import Any

from ifma import __version__
from ifma.options import COMMANDS, Kind, Option

_PARSING: dict[Kind, dict[str, Any]] = {
    Kind.NUMBER: {"type": float},
    Kind.INTEGER: {"type": int, "metavar": "N"},
    Kind.RANGE: {"type": float, "nargs": 2, "metavar": ("MIN", "MAX")},
    Kind.MODELS: {"action": "extend", "nargs": "+"},
    Kind.FLAG: {"action": "store_true"},
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("ifma", description="Satellite stereo images to a surface model.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for command in COMMANDS.values():
        subparser = commands.add_parser(
            command.name, help=command.title, description=command.summary, allow_abbrev=False
        )
        for option in command.options:
            _add(subparser, option)
        subparser.add_argument("--json", action="store_true", help="Print one JSON object a line.")
    return parser


def _add(parser: argparse.ArgumentParser, option: Option) -> None:
    if option.positional:
        parser.add_argument(option.name, metavar=option.name.upper(), help=option.help)
        return
    flags = ["-o", option.flag] if option.name == "output" else [option.flag]
    shown = (
        f" Default: {option.default}." if option.default is not None and option.kind is not Kind.FLAG else ""
    )
    parsing = _PARSING.get(option.kind, {})
    parser.add_argument(
        *flags, default=option.default, required=option.required, help=option.help + shown, **parsing
    )
