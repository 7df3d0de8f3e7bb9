"""Opening a reference in whichever form its agency publishes it."""

from __future__ import annotations

import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pyproj import CRS
from pyproj.exceptions import CRSError

from ifma.errors import InputError
from ifma.geometry.placement import Placement
from ifma.io.check_points import TABLE_SUFFIXES, CheckPoints, read_check_points
from ifma.io.gridded_clouds import GriddedCloud
from ifma.io.images import Image
from ifma.io.las_files import LAS_SUFFIXES, LasFile
from ifma.io.tiled_heights import TILE_SUFFIXES, TiledHeights
from ifma.io.vectors import is_vector_file
from ifma.progress import Progress

# How far around the DSM a reference of many files is read: past any shift that is searched for.
_MARGIN_M = 600
_CLOUD_MARGIN_M = 60
MOST_TILES = 20_000


@dataclass(frozen=True)
class ReferenceSource:
    """What the user gave, and what they declared in the place of its files."""

    source: str | os.PathLike
    crs: CRS | None = None
    unit: str = "auto"
    height_field: str | None = None

    @classmethod
    def from_options(cls, source: str | os.PathLike, options: dict) -> ReferenceSource:
        try:
            crs = CRS.from_user_input(options["reference_crs"]) if options["reference_crs"] else None
        except CRSError as error:
            raise InputError(
                f"--reference-crs {options['reference_crs']} is not a CRS. Give a code such as EPSG:2236, or "
                "EPSG:2236+6360 with the heights' datum."
            ) from error
        return cls(source, crs, options["reference_unit"], options["height_field"])

    @property
    def path(self) -> Path:
        return Path(os.fspath(self.source).partition("|")[0])

    @property
    def is_points(self) -> bool:
        return is_vector_file(self.source) or self.path.suffix.lower() in TABLE_SUFFIXES

    @property
    def is_one_raster(self) -> bool:
        # An ArcInfo grid is one raster in a folder.
        is_folder = self.path.is_dir() and not (self.path / "hdr.adf").exists()
        return not (self.is_points or is_folder or self.path.suffix.lower() in LAS_SUFFIXES)

    def points(self) -> CheckPoints:
        self._check_exists()
        return read_check_points(self.source, self.crs, self.height_field)

    def surface(
        self,
        near: Placement | None,
        files: ExitStack,
        progress: Progress,
        reach_m: float = 0,
        only_ground: bool = False,
    ) -> Image:
        """`near` is the DSM's place, and `reach_m` how far off it may lie."""
        if self.height_field:
            raise InputError(f"--height-field is for check points, and {self.path} is not. Leave it out.")
        if self.is_one_raster:
            return files.enter_context(Image(self.source))
        self._check_exists()
        if near is None:
            raise InputError(f"{self.path} can only be compared with a georeferenced DSM. Give one.")
        rasters, clouds = self._members()
        if rasters:
            return TiledHeights(self.path, rasters, self.crs, near, _MARGIN_M)
        tiles = [LasFile.open(path, self.crs) for path in clouds]
        margin_m = max(reach_m, _CLOUD_MARGIN_M)
        return files.enter_context(GriddedCloud(self.path, tiles, near, margin_m, only_ground, progress))

    def _check_exists(self) -> None:
        if not self.path.exists():
            raise InputError(f"{self.path} does not exist. Check the path.")

    def _members(self) -> tuple[list[Path], list[Path]]:
        found = sorted(self.path.rglob("*")) if self.path.is_dir() else [self.path]
        # Hidden files include macOS's ._ twins, and runs in progress.
        found = [
            path
            for path in found
            if not any(part.startswith(".") for part in path.relative_to(self.path).parts)
        ]
        rasters, clouds = (
            [path for path in found if path.suffix.lower() in own] for own in (TILE_SUFFIXES, LAS_SUFFIXES)
        )
        # QGIS leaves X.copc.laz beside each X.laz that it opens.
        originals = {path.with_suffix(".copc.laz") for path in clouds}
        clouds = [path for path in clouds if path not in originals]
        if rasters and clouds:
            raise InputError(
                f"{self.path} holds both rasters and point clouds, such as {rasters[0].name} and "
                f"{clouds[0].name}. Give a folder with one kind."
            )
        if not 0 < len(rasters + clouds) <= MOST_TILES:
            raise InputError(
                f"{self.path} holds {len(rasters + clouds):,} tiles. Give a folder with 1 to {MOST_TILES:,} "
                f"files that end in one of {', '.join(TILE_SUFFIXES + LAS_SUFFIXES)}; unpack archives first."
            )
        return rasters, clouds
