"""The cameras of a DSM's views, corrected with it."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ifma.finishing.correction import Correction
from ifma.geometry.cubic import cubic_terms
from ifma.geometry.placement import WGS84
from ifma.geometry.rpc import Rpc

_NODES = np.stack(np.meshgrid(*[np.linspace(-1, 1, 7)] * 3), -1).reshape(-1, 3)


def corrected_camera(camera: Rpc, correction: Correction, datum_step_m: float) -> Rpc:
    """It sees each corrected ground point where `camera` saw the uncorrected one, and has no drift.

    `datum_step_m` is the part of the DSM's rise that only changed its datum.
    """
    ground = camera.ground_offset + camera.ground_scale * _NODES
    cells = correction.moved.from_map(ground[:, :2], WGS84)
    before = np.column_stack(
        [correction.grid.degrees(cells), ground[:, 2] - correction.rise_m(cells) + datum_step_m]
    )
    plain = replace(camera, drift=np.zeros((2, 2)))
    misses = (camera.project(before) - plain.project(ground)) / camera.pixel_scale
    terms = cubic_terms(*_NODES.T)
    changes = [
        np.linalg.lstsq(terms / (terms @ denominator)[:, None], miss, rcond=None)[0]
        for denominator, miss in zip(camera.denominators.T, misses.T, strict=True)
    ]
    return replace(plain, numerators=camera.numerators + np.transpose(changes))
