"""SeasonStereo's cameras and homographies."""

from __future__ import annotations

import json
import zipfile
import zlib
from dataclasses import astuple
from pathlib import Path

import numpy as np

from ifma.geometry.rpc import Rpc
from ifma.io.sidecars import reading

_REMEDY = "Give the file as SeasonStereo publishes it."


def read_rpcm(path: Path) -> Rpc:
    """The camera under the key `rpc`, with the rpcm library's names. Integers are pixel centres there too."""
    with reading(path, "RPC", _REMEDY):
        try:
            fields = json.loads(path.read_bytes())["rpc"]
            normalisers = [
                np.array([float(fields[f"{axis}_{kind}"]) for axis in axes])
                for axes in (("lon", "lat", "alt"), ("col", "row"))
                for kind in ("offset", "scale")
            ]
            polynomials = [
                np.array([fields[f"col_{part}"], fields[f"row_{part}"]], float).reshape(2, 20).T
                for part in ("num", "den")
            ]
        except KeyError as error:
            raise ValueError(f"{error} is missing") from error
        except TypeError as error:
            raise ValueError("it is not a dictionary of numbers") from error
        camera = Rpc(*normalisers, *polynomials)
        if not all(np.isfinite(array).all() for array in astuple(camera)):
            raise ValueError("a number is not finite")
        return camera


def read_homographies(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """From the left and the right image's pixels to rectified ones."""
    with reading(path, "homographies", _REMEDY):
        try:
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as stored:
                left, right = (_affine(stored[name], name) for name in ("Hleft", "Hright"))
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise ValueError("it is not a whole .npz file") from error
        return left, right


def _affine(stored: np.ndarray, name: str) -> np.ndarray:
    matrix = np.asarray(stored, float)
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all() or not np.linalg.det(matrix):
        raise ValueError(f"{name} is not an invertible 3 x 3 matrix")
    # Over 1,000 px, smaller terms move a point by a thousandth of a pixel.
    if np.abs(matrix[2, :2]).max() > 1e-9 * abs(matrix[2, 2]):
        raise ValueError(f"{name} is not affine")
    return matrix / matrix[2, 2]
