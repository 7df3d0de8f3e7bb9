"""What an option and a command are."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from ifma.errors import InputError


class Kind(Enum):
    RASTER = auto()
    RASTERS = auto()
    # A polygon file, or west,south,east,north in degrees.
    AREA = auto()
    FILES = auto()
    VECTOR = auto()
    # A field of the command's VECTOR option.
    FIELD = auto()
    FILE = auto()
    FOLDER = auto()
    # A folder, or the word 'renderer'.
    DATASET = auto()
    RASTER_OUTPUT = auto()
    FILE_OUTPUT = auto()
    FOLDER_OUTPUT = auto()
    NUMBER = auto()
    INTEGER = auto()
    RANGE = auto()
    FLAG = auto()
    TEXT = auto()
    # One of the suggestions.
    CHOICE = auto()
    # One of the suggestions or a model file; and several of those.
    MODEL = auto()
    MODELS = auto()
    CRS = auto()


@dataclass(frozen=True)
class Option:
    """`name` is the Python keyword; in capitals it is the Processing parameter."""

    name: str
    kind: Kind
    label: str
    help: str
    default: Any = None
    bounds: tuple[float, float] | None = None
    suggestions: tuple[str, ...] = ()
    positional: bool = False
    advanced: bool = False
    # Of a RASTER or FILES: a layer of any kind will do, such as polygons or a point cloud.
    any_layer: bool = False

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def required(self) -> bool:
        return (self.positional and self.kind is not Kind.RASTERS) or self.kind in (
            Kind.RASTER_OUTPUT,
            Kind.FILE_OUTPUT,
            Kind.FOLDER_OUTPUT,
        )

    def check(self, value: Any) -> None:
        """Raise InputError when a given value lies outside the bounds, or is not one of the choices."""
        if self.kind is Kind.CHOICE and value is not None and value not in self.suggestions:
            raise InputError(f"{self.flag} {value} is unknown. Give one of {', '.join(self.suggestions)}.")
        if value is None or self.bounds is None:
            return
        low, high = self.bounds
        numbers = value if self.kind is Kind.RANGE else [value]
        if not all(low <= number <= high for number in numbers):
            raise InputError(f"{self.flag} is {value}. Give a value from {low:g} to {high:g}.")
        if self.kind is Kind.RANGE and not (len(value) == 2 and value[0] < value[1]):
            raise InputError(f"{self.flag} is {value}. Give a minimum and a larger maximum.")


def positional(name: str, label: str, help: str, kind: Kind = Kind.RASTER) -> Option:
    return Option(name, kind, label, help, positional=True)


@dataclass(frozen=True)
class Command:
    name: str
    title: str
    summary: str
    options: tuple[Option, ...]

    def check(self, **values: Any) -> None:
        for option in self.options:
            option.check(values.get(option.name))
