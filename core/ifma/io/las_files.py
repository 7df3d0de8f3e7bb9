"""LAS, LAZ and COPC files: their CRS, and their points a chunk at a time."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import rasterio
from pyproj import CRS
from pyproj.exceptions import CRSError

from ifma.errors import InputError
from ifma.extras import require_extra
from ifma.io.heights import ELLIPSOID, Datum, datum_of, metres_per_height_unit
from ifma.io.placed import horizontal_part

LAS_SUFFIXES = (".las", ".laz")
# Our record for heights above the ellipsoid, which the WKT of LAS cannot state.
ELLIPSOID_RECORD = "IFMA Stereo", 1
_NOISE_CLASSES, _GROUND_CLASS = (7, 18), 2
_CHUNK_POINTS = 1_000_000
# GeoTIFF's tags, which LAS keeps as records of the same numbers, with their TIFF type and its size.
_GEOTIFF_TAGS = {34735: (3, 2), 34736: (12, 8), 34737: (2, 1)}
_VERTICAL_CRS_KEY, _VERTICAL_UNIT_KEY = 4096, 4099
_METRES_PER_UNIT_CODE = {9001: 1.0, 9002: 0.3048, 9003: 1200 / 3937}
_ELLIPSOID_CODES = range(5001, 5034)


def import_laspy(path: Path) -> ModuleType:
    require_extra("points", f"The point cloud {path}")
    import laspy

    return laspy


@dataclass(frozen=True)
class LasFile:
    """`corners` are the least and greatest x and y in the horizontal `crs`.

    What the file does not say is None.
    """

    path: Path
    count: int
    corners: np.ndarray
    crs: CRS | None
    metres_per_unit: float | None
    datum: Datum | None

    @classmethod
    def open(cls, path: Path, given: CRS | None = None) -> LasFile:
        """What the `given` CRS says replaces what the file does."""
        with _reading(path) as reader:
            header = reader.header
            records = {
                (record.user_id, record.record_id): record for record in (*header.vlrs, *(header.evlrs or ()))
            }
            tags = {
                tag: records[key] for tag in _GEOTIFF_TAGS if (key := ("LASF_Projection", tag)) in records
            }
            wkt = getattr(records.get(("LASF_Projection", 2112)), "string", "").strip("\0'\" ")
            keys = (
                {} if wkt else {key.id: key.value_offset for key in getattr(tags.get(34735), "geo_keys", ())}
            )
            crs = CRS.from_wkt(wkt) if wkt else _crs_of_geotiff_tags(tags) if keys else None
        is_ellipsoidal = ELLIPSOID_RECORD in records or keys.get(_VERTICAL_CRS_KEY) in _ELLIPSOID_CODES
        # Agencies pair NAVD88's code, which is in metres, with a unit of feet.
        unit = _METRES_PER_UNIT_CODE.get(keys.get(_VERTICAL_UNIT_KEY, 0)) or metres_per_height_unit(crs)
        corners = np.array([header.mins[:2], header.maxs[:2]])
        datum = datum_of(given) or (ELLIPSOID if is_ellipsoidal else datum_of(crs))
        flat = next(filter(None, map(horizontal_part, filter(None, (given, crs)))), None)
        return cls(path, header.point_count, corners, flat, metres_per_height_unit(given) or unit, datum)

    def points(self, only_ground: bool) -> Iterator[np.ndarray]:
        """`3 x N` x, y and z, without noise and withheld points."""
        count = 0
        with _reading(self.path) as reader:
            for chunk in reader.chunk_iterator(_CHUNK_POINTS):
                count += len(chunk)
                classes = np.asarray(chunk.classification)
                kept = classes == _GROUND_CLASS if only_ground else ~np.isin(classes, _NOISE_CLASSES)
                kept &= np.asarray(chunk.withheld) == 0
                yield np.array([np.asarray(axis)[kept] for axis in (chunk.x, chunk.y, chunk.z)])
            if count < self.count:
                raise ValueError(f"it has {count:,} of its {self.count:,} points")


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    laspy = import_laspy(path)
    fields = laspy.DecompressionSelection
    needed = fields.XY_RETURNS_CHANNEL | fields.Z | fields.CLASSIFICATION | fields.FLAGS
    try:
        with laspy.open(path, decompression_selection=needed) as reader:
            yield reader
    except CRSError as error:
        raise InputError(f"{path} states a CRS that cannot be read ({error}). Write it anew.") from error
    except (laspy.LaspyException, RuntimeError, ValueError, OSError, struct.error) as error:
        raise InputError(f"{path} is truncated, or not a point cloud ({error}). Get a whole copy.") from error


def _crs_of_geotiff_tags(records: dict[int, Any]) -> CRS | None:
    """Through a TIFF of one pixel, since laspy reads neither vertical keys nor a CRS that has no code."""
    # Width, height, bits, black is zero, and the offset and length of the only strip.
    entries = [
        (tag, 3, 1, value) for tag, value in ((256, 1), (257, 1), (258, 8), (262, 1), (273, 8), (279, 1))
    ]
    body = bytes(8)
    for tag, record in records.items():
        (kind, size), data = _GEOTIFF_TAGS[tag], record.record_data_bytes()
        if tag == 34735:  # Some writers end on a key of zeros, which GDAL takes for damage.
            keys = [key for key in struct.iter_unpack("<4H", data[8:]) if key[0]]
            data = (
                data[:6] + struct.pack("<H", len(keys)) + b"".join(struct.pack("<4H", *key) for key in keys)
            )
        data = data.ljust(8, b"\0")
        entries.append((tag, kind, len(data) // size, 8 + len(body)))
        body += data + bytes(len(data) % 2)
    directory = b"".join(struct.pack("<HHII", *entry) for entry in entries)
    tiff = struct.pack("<2sHI", b"II", 42, 8 + len(body)) + body + struct.pack("<H", len(entries)) + directory
    with (
        rasterio.Env(GTIFF_REPORT_COMPD_CS=True),
        rasterio.MemoryFile(tiff + bytes(4)) as file,
        file.open() as raster,
    ):
        return CRS.from_wkt(raster.crs.to_wkt()) if raster.crs else None
