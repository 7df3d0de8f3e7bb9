"""Opening a raster with GDAL, and refusing one that no satellite took."""

from __future__ import annotations

import os
import re
import warnings
from contextlib import suppress
from pathlib import Path

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import NodataShadowWarning, NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader

from ifma.errors import InputError

MOST_SIDE_PX = 300_000
MOST_BANDS = 64
_MOST_BLOCK_VALUES = 1 << 28
# How GDAL names one of the images in a NITF.
_NITF_IMAGE = re.compile(r"NITF_IM:\d+:")

# Raw and rectified images are not georeferenced, and should not be.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)
# A view applies both its nodata value and its alpha band.
warnings.filterwarnings("ignore", category=NodataShadowWarning)


def single_threaded() -> rasterio.Env:
    """GDAL's JPEG 2000 threads drop their errors, so that a truncated file would read as noise."""
    return rasterio.Env(GDAL_NUM_THREADS=1)


def absolute_name(name: str | os.PathLike) -> Path:
    """Of a file, or of an image inside one, as NITF_IM:1:a.ntf is."""
    prefix, file = _split(name)
    return Path(f"{prefix}{file.absolute()}")


def is_same_image(first: Path, second: Path) -> bool:
    (prefix, file), (other_prefix, other_file) = _split(first), _split(second)
    return prefix == other_prefix and file.samefile(other_file)


def _split(name: str | os.PathLike) -> tuple[str, Path]:
    text = os.fspath(name)
    prefix = found[0] if (found := _NITF_IMAGE.match(text)) else ""
    return prefix, Path(text.removeprefix(prefix))


def open_raster(path: Path) -> DatasetReader:
    if not (file := _split(path)[1]).exists():
        raise InputError(f"{file} does not exist. Check the path.")
    try:
        # Otherwise GDAL drops the vertical datum of older GeoTIFFs.
        with single_threaded(), rasterio.Env(GTIFF_REPORT_COMPD_CS=True):
            dataset = rasterio.open(path)
            # A broken sidecar leaves an error pending, which rasterio raises from an unrelated property.
            # The image is still good for --rpc, and asking for its camera names what is wrong.
            with suppress(CPLE_BaseError):
                _ = dataset.files, dataset.tags(ns="RPC"), dataset.colorinterp
            return dataset
    except (RasterioError, UnicodeError) as error:
        raise InputError(
            f"{path} cannot be opened: it is truncated, or not a raster ({error}). Give a whole image."
        ) from error


def files_of(dataset: DatasetReader) -> list[Path]:
    """Without the sources of a VRT that only GDAL can name, such as /vsizip/a.zip/b."""
    files = dict.fromkeys(_split(name)[1] for name in dataset.files or [dataset.name])
    return [
        file
        for file in files
        if file.exists() or not (file.as_posix().startswith("/vsi") or ":" in str(file)[2:])
    ]


def check_photograph(path: Path, dataset: DatasetReader) -> None:
    """Reads no pixels."""
    if max(dataset.shape) > MOST_SIDE_PX or dataset.count > MOST_BANDS:
        raise InputError(
            f"{path} claims {dataset.width:,} x {dataset.height:,} px in {dataset.count:,} band(s). The "
            f"limits are {MOST_SIDE_PX:,} px a side and {MOST_BANDS} bands. Crop it, or get a sound copy."
        )
    if sum(rows * columns for rows, columns in dataset.block_shapes) > _MOST_BLOCK_VALUES:
        raise InputError(
            f"{path} is stored in blocks too large to read by window. Convert it: gdal_translate -of COG."
        )
    if any("complex" in dtype for dtype in dataset.dtypes):
        raise InputError(f"{path} holds complex numbers, as radar does. Give an optical image.")
    if missing := [file for file in files_of(dataset) if not file.exists()]:
        raise InputError(f"{path} needs {missing[0]}, which is missing. Put all of its pieces in place.")
    if dataset.driver == "VRT" and not (dataset.tags(1, "vrt_sources") or len(dataset.files) > 1):
        raise InputError(f"{path} is a VRT with no image behind it. Give the file as it was delivered.")
