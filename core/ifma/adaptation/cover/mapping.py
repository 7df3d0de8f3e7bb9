"""Which of a model's or a raster's classes are water, trees and buildings."""

from __future__ import annotations

import re

import numpy as np

from ifma.adaptation.patches import CLASSES
from ifma.errors import InputError

ClassMapping = dict[int, int]
OWN_CODES: ClassMapping = {code: code for code in CLASSES.values()}
_USUAL_NAMES = {
    "water": r"water|sea|river|lake|pond",
    "trees": r"trees?|forest|woodland|coniferous|deciduous|palm",
    "buildings": r"buildings?|houses?|skyscraper",
}
_EXAMPLE = "water=6,trees=5+7,buildings=8"


def parse_mapping(text: str, labels: dict[int, str] | None = None) -> ClassMapping:
    """From the other's values to our codes. With a model's `labels`, names may stand for numbers."""
    numbers = {label.strip().lower(): number for number, label in (labels or {}).items()}
    mapping: ClassMapping = {}
    for entry in filter(str.strip, re.split("[,;]", text.lower())):
        name, _, values = (part.strip() for part in entry.partition("="))
        ours = next((code for own, code in CLASSES.items() if name in (own, own.removesuffix("s"))), None)
        if ours is None or not values:
            raise InputError(f"--cover-classes {text} cannot be read at '{entry}'. Write it like {_EXAMPLE}.")
        for word in map(str.strip, values.split("+")):
            value = int(word) if word.isdecimal() else numbers.get(word)
            if value is None or (labels and value not in labels):
                known = f" Give any of: {_listed(labels)}." if labels else " Give whole numbers."
                raise InputError(f"--cover-classes names '{word}', which is not a class.{known}")
            if mapping.setdefault(value, ours) != ours:
                raise InputError(f"--cover-classes gives '{word}' to two classes. Give it to one.")
    if not mapping:
        raise InputError(f"--cover-classes names no class. Write it like {_EXAMPLE}.")
    return mapping


def mapping_by_names(labels: dict[int, str], model: str) -> ClassMapping:
    mapping = {
        number: CLASSES[name]
        for name, usual in _USUAL_NAMES.items()
        for number, label in labels.items()
        if re.fullmatch(usual, label.strip().lower())
    }
    if missing := [name for name, code in CLASSES.items() if code not in mapping.values()]:
        raise InputError(
            f"{model} has no class named like {missing[0]} ({_listed(labels)}). Give --cover-classes, such "
            "as water=6,trees=5,buildings=8 for OpenEarthMap."
        )
    return mapping


def mapped(values: np.ndarray, mapping: ClassMapping) -> np.ndarray:
    return np.select([values == value for value in mapping], list(mapping.values())).astype(np.uint8)


def _listed(labels: dict[int, str]) -> str:
    return ", ".join(f"{number} {label}" for number, label in list(labels.items())[:40])
