"""A coloured point cloud, written a block at a time as LAS 1.4 or LAZ."""

from __future__ import annotations

import errno
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pyproj import CRS
from pyproj.exceptions import CRSError

from ifma import __version__
from ifma.io.heights import ELLIPSOID, Datum, with_heights
from ifma.io.las_files import ELLIPSOID_RECORD, import_laspy

_WITH_COLOUR = 7
_UNSTATED_DATUM = Datum(
    "unknown", CRS.from_wkt('VERT_CS["unknown",VERT_DATUM["unknown",2005],UNIT["metre",1],AXIS["Up",UP]]')
)


def _wkt(crs: CRS) -> str:
    """LAS 1.4 asks for WKT 1. Newer projections have only WKT 2, which is what laspy itself writes."""
    try:
        return crs.to_wkt("WKT1_GDAL")
    except CRSError:
        return crs.to_wkt()


class CloudFile:
    """`name` is the file's final one, whose ending chooses the compression. `centre` is near all x and y."""

    def __init__(
        self,
        path: Path,
        name: Path,
        crs: CRS | None,
        datum: Datum | None,
        centre: np.ndarray,
        has_uncertainty: bool,
    ) -> None:
        self._laspy = laspy = import_laspy(name)
        header = laspy.LasHeader(version="1.4", point_format=_WITH_COLOUR)
        header.generating_software = f"IFMA Stereo {__version__}"
        step = 1e-8 if crs and crs.is_geographic else 1e-3
        header.scales, header.offsets = np.array([step, step, 1e-3]), np.append(centre.round(), 0)
        header.global_encoding.wkt = True
        if crs:
            # Readers take z to have the unit of x and y, unless told.
            must_tell = crs.is_projected and crs.axis_info[0].unit_conversion_factor != 1
            whole = with_heights(crs, _UNSTATED_DATUM if must_tell and not (datum and datum.crs) else datum)
            header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(_wkt(whole)))
        if datum == ELLIPSOID:
            header.vlrs.append(
                laspy.VLR(*ELLIPSOID_RECORD, "Heights: WGS84 ellipsoid", ELLIPSOID.name.encode())
            )
        if has_uncertainty:
            header.add_extra_dim(laspy.ExtraBytesParams("uncertainty", "f4", "Expected absolute error (m)"))
        self._writer = laspy.open(path, "w", header=header, do_compress=name.suffix.lower() == ".laz")

    def write(
        self,
        places: np.ndarray,
        heights: np.ndarray,
        colours: np.ndarray,
        filled: np.ndarray | None,
        uncertainty: np.ndarray | None,
    ) -> None:
        """Filled points are flagged as synthetic."""
        points = self._laspy.ScaleAwarePointRecord.zeros(len(heights), header=self._writer.header)
        points.x, points.y, points.z = *places.T, heights.astype(float)
        points.red, points.green, points.blue = colours.T
        points.return_number = points.number_of_returns = points.classification = np.ones(
            len(heights), np.uint8
        )
        if filled is not None:
            points.synthetic = filled > 0
        if uncertainty is not None:
            points.uncertainty = uncertainty
        self._guarded(self._writer.write_points, points)

    def close(self) -> None:
        self._guarded(self._writer.close)

    @staticmethod
    def _guarded(write: Callable[..., None], *arguments: object) -> None:
        try:
            write(*arguments)
        except RuntimeError as error:  # How lazrs tells of a full disk.
            raise OSError(errno.ENOSPC, str(error)) from error
