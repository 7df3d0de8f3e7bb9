"""The optional dependencies, named as in pyproject.toml. Standard library only: QGIS imports this."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec

from ifma.errors import MissingExtraError


@dataclass(frozen=True)
class Extra:
    module: str
    purpose: str
    download_mb: int


EXTRAS = {
    "train": Extra("huggingface_hub", "Training from scratch, and models from the Hugging Face hub", 6),
    "foundation": Extra("transformers", "Adapting with DINO, SegFormers and Depth Anything", 29),
    "cluster": Extra("distributed", "Dask clusters", 5),
    "onnx": Extra("onnxruntime", "Models in ONNX files", 27),
    "gemini": Extra("google.genai", "Seasonal variants from Gemini", 11),
    "points": Extra("laspy", "LAS and LAZ point clouds", 1),
    "terrain": Extra("bulldozer", "Bare terrain, and height above ground", 57),
}


def installed_extras() -> list[str]:
    found = []
    for name, extra in EXTRAS.items():
        with suppress(ImportError):  # For a module whose parent is absent too.
            found += [name] if find_spec(extra.module) else []
    return found


def require_extra(name: str, needed_by: str) -> None:
    """Call this before importing an extra's package. `needed_by` starts the sentence, as in '--scheduler'."""
    try:
        import_module(EXTRAS[name].module)
    except ImportError as error:
        raise MissingExtraError(
            f"{needed_by} needs the engine's extra '{name}' ({error}). "
            f"Install it from the project's folder: pip install '.[{name}]'",
            name,
        ) from error
