"""Cameras to and from GDAL's RPC metadata, whose integers are pixel centres like ours."""

from __future__ import annotations

import numpy as np
from rasterio.rpc import RPC

from ifma.geometry.rpc import Rpc


def from_rasterio(rpc: RPC) -> Rpc:
    return Rpc(
        np.array([rpc.long_off, rpc.lat_off, rpc.height_off], float),
        np.array([rpc.long_scale, rpc.lat_scale, rpc.height_scale], float),
        np.array([rpc.samp_off, rpc.line_off], float),
        np.array([rpc.samp_scale, rpc.line_scale], float),
        np.array([rpc.samp_num_coeff, rpc.line_num_coeff], float).reshape(2, 20).T,
        np.array([rpc.samp_den_coeff, rpc.line_den_coeff], float).reshape(2, 20).T,
    )


def to_rasterio(camera: Rpc) -> RPC:
    groups = (
        (("long_off", "lat_off", "height_off"), camera.ground_offset),
        (("long_scale", "lat_scale", "height_scale"), camera.ground_scale),
        (("samp_off", "line_off"), camera.pixel_offset),
        (("samp_scale", "line_scale"), camera.pixel_scale),
        (("samp_num_coeff", "line_num_coeff"), camera.numerators.T),
        (("samp_den_coeff", "line_den_coeff"), camera.denominators.T),
    )
    return RPC(
        **{
            name: value
            for names, values in groups
            for name, value in zip(names, values.tolist(), strict=True)
        }
    )


def rpc_text(camera: Rpc) -> str:
    """As an _RPC.TXT file, which GDAL reads."""
    lines = []
    for name, value in to_rasterio(camera).to_dict().items():
        if isinstance(value, list):
            lines += [f"{name.upper()}_{term}: {own:+.16E}" for term, own in enumerate(value, 1)]
        elif value is not None:
            lines.append(f"{name.upper()}: {value!r}")
    return "\n".join(lines) + "\n"
