"""Output rasters."""

from __future__ import annotations

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.shutil
from rasterio._err import CPLE_BaseError
from rasterio.errors import RasterioError

from ifma.geometry.box import Box

_COG = {"driver": "COG", "compress": "deflate", "level": 1, "predictor": "yes", "bigtiff": "if_safer"}


def bounded_cache(megabytes: int = 32) -> rasterio.Env:
    """GDAL would otherwise keep blocks until they fill a twentieth of the machine's memory."""
    return rasterio.Env(GDAL_CACHEMAX=megabytes << 20)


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
    band = {"count": 1, "dtype": values.dtype, "nodata": np.nan if is_float else None}
    with rasterio.MemoryFile() as memory:
        with memory.open(
            width=width, height=height, overview_resampling="average", **_COG, **band, **placement
        ) as raster:
            raster.write(values, 1)
            raster.descriptions, raster.units = (description,), (unit,)
            raster.update_tags(**(tags or {}))
        # GDAL only logs some failures to write, such as a full disk; Python raises them.
        path.write_bytes(memory.getbuffer())


class StreamedRaster:
    """A Cloud Optimized GeoTIFF written a tile at a time, through a scratch file beside it.

    By default its overviews hold samples, not means, so that figures from them are unbiased.
    """

    def __init__(
        self,
        path: Path,
        box: Box,
        dtype: Any,
        descriptions: Sequence[str],
        unit: str,
        placement: dict,
        overviews: str = "nearest",
    ) -> None:
        self._path, self._scratch, self._overviews = path, path.with_suffix(".scratch"), overviews
        nodata = np.nan if np.dtype(dtype).kind == "f" else None
        layout = {"tiled": True, "interleave": "band", "bigtiff": "if_safer", "nodata": nodata}
        with _full_disk_noticed():
            self._raster = rasterio.open(
                self._scratch,
                "w",
                "GTiff",
                box.width,
                box.height,
                len(descriptions),
                dtype=dtype,
                **layout,
                **placement,
            )
        self._raster.descriptions, self._raster.units = descriptions, [unit] * len(descriptions)

    def tag(self, tags: dict[str, str]) -> None:
        self._raster.update_tags(**tags)

    def write(self, box: Box, values: np.ndarray) -> None:
        with _full_disk_noticed():
            window = (box.top, box.bottom), (box.left, box.right)
            self._raster.write(values.reshape(-1, *box.shape), window=window)

    def close(self) -> None:
        self._raster.close()

    def finish(self) -> None:
        with _full_disk_noticed():
            self.close()
            rasterio.shutil.copy(self._scratch, self._path, overview_resampling=self._overviews, **_COG)
            # A failure while closing is only logged. The last tile is the last thing written.
            with rasterio.open(self._path) as written:
                written.read(
                    window=((written.height - 1, written.height), (written.width - 1, written.width))
                )
        self._scratch.unlink()


@contextmanager
def _full_disk_noticed() -> Iterator[None]:
    try:
        yield
    except (RasterioError, CPLE_BaseError) as error:
        raise OSError(errno.ENOSPC, f"GDAL could not write: {error.__cause__ or error}") from error
