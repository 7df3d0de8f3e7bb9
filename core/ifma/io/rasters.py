"""Output rasters."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import rasterio


def write_raster(
    path: Path,
    values: np.ndarray,
    description: str,
    unit: str = "",
    tags: dict | None = None,
    **placement: Any,
) -> None:
    """Write one band as a Cloud Optimized GeoTIFF. Floats have NaN nodata. `placement` goes to rasterio."""
    is_float = values.dtype.kind == "f"
    height, width = values.shape
    layout = {"driver": "COG", "compress": "deflate", "level": 1, "predictor": "yes", "bigtiff": "if_safer"}
    band = {"count": 1, "dtype": values.dtype, "nodata": np.nan if is_float else None}
    with rasterio.MemoryFile() as memory:
        with memory.open(
            width=width, height=height, overview_resampling="average", **layout, **band, **placement
        ) as raster:
            raster.write(values, 1)
            raster.descriptions, raster.units = (description,), (unit,)
            raster.update_tags(**(tags or {}))
        # GDAL only logs some failures to write, such as a full disk; Python raises them.
        path.write_bytes(memory.getbuffer())
