"""Cubic polynomials of three variables, in the term order of RPC00B."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


def cubic_terms(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """The 20 monomials, on a new last axis."""
    x, y, z = np.broadcast_arrays(x, y, z)
    xx, yy, zz = x * x, y * y, z * z
    low = [np.ones_like(x), x, y, z, x * y, x * z, y * z, xx, yy, zz]
    return np.stack(
        [*low, x * y * z, xx * x, x * yy, x * zz, xx * y, yy * y, y * zz, xx * z, yy * z, zz * z], -1
    )


@dataclass(frozen=True)
class Cubic:
    """Maps three inputs, centred and scaled, to the outputs of a `20 x N` matrix."""

    centre: np.ndarray
    scale: np.ndarray
    coefficients: np.ndarray

    @classmethod
    def fit(cls, inputs: np.ndarray, outputs: np.ndarray) -> Cubic:
        """Least squares over `M x 3` inputs and `M x N` outputs."""
        low, high = inputs.min(0), inputs.max(0)
        centre, scale = (low + high) / 2, (high - low) / 2
        terms = cubic_terms(*((inputs - centre) / scale).T)
        return cls(centre, scale, np.linalg.lstsq(terms, outputs, rcond=None)[0])
