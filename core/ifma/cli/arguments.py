"""The command line, built from the declared options."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from typing import Any

from ifma import __version__
from ifma.options import COMMANDS, Kind, Option

_PARSING: dict[Kind, dict[str, Any]] = {
    Kind.NUMBER: {"type": float},
    Kind.INTEGER: {"type": int, "metavar": "N"},
    Kind.RANGE: {"type": float, "nargs": 2, "metavar": ("MIN", "MAX")},
    Kind.MODELS: {"action": "extend", "nargs": "+"},
    Kind.FILES: {"action": "append", "metavar": "FILE"},
    Kind.FLAG: {"action": "store_true"},
}


def parse(arguments: Sequence[str]) -> tuple[str, list[str], dict[str, Any]]:
    """The command, its positional values and its options."""
    # argparse would take a western longitude for an option.
    joined = re.sub(r"(?<=\0--aoi)\0(?=-[\d.])", "=", "\0".join(arguments)).split("\0") if arguments else []
    parser, commands = build_parsers()
    name = joined[0] if joined and joined[0] in commands else parser.parse_args(joined).command
    # Each image may be followed by its own --rpc or --mask.
    options = vars(commands[name].parse_intermixed_args(joined[1:]))
    given = [options.pop(option.name) for option in COMMANDS[name].options if option.positional]
    return name, [value for own in given for value in (own if isinstance(own, list) else [own])], options


def build_parsers() -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """The main parser, and each command's."""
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
    return parser, commands.choices


def _add(parser: argparse.ArgumentParser, option: Option) -> None:
    if option.positional:
        several: dict = {"nargs": "*", "default": []} if option.kind is Kind.RASTERS else {}
        parser.add_argument(option.name, metavar=option.name.upper(), help=option.help, **several)
        return
    flags = ["-o", option.flag] if option.name == "output" else [option.flag]
    shown = (
        f" Default: {option.default}." if option.default is not None and option.kind is not Kind.FLAG else ""
    )
    parsing = _PARSING.get(option.kind, {})
    parser.add_argument(
        *flags, default=option.default, required=option.required, help=option.help + shown, **parsing
    )
