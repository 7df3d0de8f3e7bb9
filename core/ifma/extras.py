"""The optional dependencies, named as in pyproject.toml. Standard library only: QGIS imports this."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module

from ifma.errors import MissingExtraError


@dataclass(frozen=True)
class Extra:
    module: str
    purpose: str


EXTRAS = {
    "train": Extra("huggingface_hub", "Training from scratch, and models from the Hugging Face hub"),
    "foundation": Extra("transformers", "Depth Anything and other foundation models"),
    "cluster": Extra("distributed", "Dask clusters"),
    "onnx": Extra("onnxruntime", "Segmentation models in ONNX files"),
    "gemini": Extra("google.genai", "Seasonal variants from Gemini"),
    "points": Extra("laspy", "LAS and LAZ point clouds"),
    "terrain": Extra("bulldozer", "Bare terrain, and height above ground"),
}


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
