"""`geometry.json`: what turns a rectified pair's disparity back into ground points."""

from __future__ import annotations

import json
from dataclasses import asdict, astuple
from pathlib import Path

import numpy as np
from rasterio.rpc import RPC

from ifma.errors import InputError
from ifma.geometry.rectification import Rectification
from ifma.geometry.rpc import Rpc
from ifma.io.cameras import from_rasterio, to_rasterio
from ifma.io.outputs import write_json

FORMAT_VERSION = 1
# The polarity when this image is given as the left one, so that `match` need not guess.
POLARITY_TAG = "IFMA_POLARITY"


def folder_files(folder: Path) -> dict[str, Path]:
    return {"geometry": folder / "geometry.json", "left": folder / "left.tif", "right": folder / "right.tif"}


def truth_files(folder: Path) -> dict[str, Path]:
    return {"truth": folder / "truth.tif", "occlusion": folder / "occlusion.tif"}


def write_geometry(path: Path, cameras: tuple[Rpc, Rpc], rectification: Rectification, figures: dict) -> None:
    content = {
        "format_version": FORMAT_VERSION,
        "rectification": {name: np.asarray(value).tolist() for name, value in asdict(rectification).items()},
        "cameras": [to_rasterio(camera).to_dict() for camera in cameras],
    }
    write_json(path, content | figures)


def read_geometry(path: Path) -> tuple[tuple[Rpc, Rpc], Rectification]:
    try:
        content = json.loads(path.read_bytes())
        if content["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer IFMA Stereo. Upgrade to use it.")
        left, right = (from_rasterio(RPC(**camera)) for camera in content["cameras"])
        stored = content["rectification"]
        to_left, to_right = (np.array(stored[side], float).reshape(3, 3) for side in ("left", "right"))
        numbers = (float(stored[name]) for name in ("height_m", "pixels_per_metre", "row_error_px"))
        if not all(
            np.isfinite(array).all() for array in (*astuple(left), *astuple(right), to_left, to_right)
        ):
            raise ValueError("a number is missing")
        return (left, right), Rectification(to_left, to_right, *numbers)
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} cannot be read ({error}). Give a folder that 'rectify' wrote.") from error
