"""Reduces EGM2008 to the half-degree grid that lets `evaluate` recognise a forgotten geoid.

Takes us_nga_egm08_25.tif from PROJ-data. The model is by the US NGA, and in the public domain.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import from_origin

from ifma.io.geoids import COARSE_GEOID

CELL_DEG, STEP_M = 0.5, 0.25


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("grid", type=Path)
    with rasterio.open(parser.parse_args().grid) as source:
        stride = round(CELL_DEG / source.res[0])
        steps = np.round(source.read(1)[::stride, ::stride] / STEP_M).astype(np.int16)
        west, north = source.xy(0, 0)
    placing = {
        "crs": "EPSG:4326",
        "transform": from_origin(west - CELL_DEG / 2, north + CELL_DEG / 2, CELL_DEG, CELL_DEG),
    }
    packing = {"compress": "deflate", "predictor": 2, "zlevel": 9, "blockysize": 32}
    with rasterio.open(
        COARSE_GEOID, "w", "GTiff", *steps.shape[::-1], 1, dtype="int16", **placing, **packing
    ) as out:
        out.write(steps, 1)
        out.scales, out.units = (STEP_M,), ("m",)


if __name__ == "__main__":
    main()
