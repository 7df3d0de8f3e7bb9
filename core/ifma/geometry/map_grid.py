"""The map projection and cells of a DSM."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from ifma.errors import InputError
from ifma.geometry.box import Box, transform, translation
from ifma.geometry.placement import CANVAS, Placement
from ifma.geometry.viewing import local_metres

_ROUND_SIZES_M = np.outer([0.1, 1, 10], [1, 1.5, 2, 2.5, 3, 4, 5, 7]).ravel().round(2)
# All the heights in a cell are held at once.
_WIDEST_CELL_PX = 4000


def utm_zone(longitude: float, latitude: float) -> CRS:
    return CRS.from_epsg((32601 if latitude >= 0 else 32701) + int((longitude + 180) % 360 // 6))


def _is_meant_for(crs: CRS, ground: np.ndarray) -> bool:
    """With some leeway, since neighbouring zones are often used."""
    if crs.area_of_use is None:
        return True
    west, south, east, north = np.add(crs.area_of_use.bounds, (-10, -10, 10, 10))
    return bool(south <= ground[1] <= north and (ground[0] - west) % 360 <= east - west + 360 * (east < west))


def round_cell_size_m(pixel_m: float) -> float:
    return float(_ROUND_SIZES_M[np.abs(np.log(_ROUND_SIZES_M / pixel_m)).argmin()])


@dataclass(frozen=True)
class MapGrid:
    """Cell (0, 0) has its upper left corner on `corner`: by default the CRS's origin, so that DSMs
    of one cell size line up.

    Heights are gridded on sub-cells about a pixel wide, `subdivision` to a cell's side.
    """

    crs: CRS
    cell_m: float
    pixel_m: float
    from_degrees: Transformer
    # Map length over ground length: far from 1 in Web Mercator, for one.
    map_scale: float
    corner: tuple[float, float] = (0, 0)

    @classmethod
    def choose(cls, ground: np.ndarray, pixel_m: float, cell_m: float | None, crs: str | None) -> MapGrid:
        """The grid asked for, or the UTM zone of `ground` with cells that suit the pixels."""
        if cell_m and cell_m < pixel_m / 4:
            raise InputError(
                f"--resolution {cell_m:g} m is far finer than the images' {pixel_m:.2f} m pixels. "
                f"Give at least {pixel_m / 4 + 0.005:.2f}."
            )
        if cell_m and cell_m > _WIDEST_CELL_PX * pixel_m:
            raise InputError(
                f"--resolution {cell_m:g} m is far coarser than the images' {pixel_m:.2f} m pixels. "
                f"Give at most {int(_WIDEST_CELL_PX * pixel_m)}, and resample the DSM."
            )
        try:
            chosen = CRS.from_user_input(crs) if crs else utm_zone(*ground[:2])
            if not chosen.is_projected or chosen.is_compound:
                raise InputError(
                    f"--crs {chosen.name} is not a plain projected CRS. Give one without a vertical datum "
                    f"beside --geoid, such as {utm_zone(*ground[:2]).to_string()}."
                )
            if not _is_meant_for(chosen, ground):
                raise InputError(
                    f"--crs {chosen.name} is for another part of the world. "
                    f"Give a local one, such as {utm_zone(*ground[:2]).to_string()}."
                )
            from_degrees = Transformer.from_crs(4326, chosen, always_xy=True, allow_ballpark=False)
            x, y = from_degrees.transform([ground[0]] * 2, [ground[1], ground[1] + 1e-5], errcheck=True)
        except ProjError as error:
            raise InputError(
                f"--crs {crs} cannot be used here ({error}). Give the EPSG code of a local CRS."
            ) from error
        step_m = local_metres(ground + np.array([0, 1e-5, 0]), ground)[1]
        scale = np.hypot(np.ptp(x), np.ptp(y)) * chosen.axis_info[0].unit_conversion_factor / step_m
        return cls(chosen, cell_m or round_cell_size_m(pixel_m * scale), pixel_m, from_degrees, scale)

    @classmethod
    def sharing(cls, other: Placement, ground: np.ndarray, pixel_m: float) -> MapGrid:
        """With the cells of a projected raster whose own are square and north up."""
        crs: CRS = other.crs  # type: ignore[assignment]
        try:
            grid = cls.choose(
                ground, pixel_m, other.matrix[0, 0] * crs.axis_info[0].unit_conversion_factor, crs.to_wkt()
            )
        except InputError as error:
            raise InputError(f"--grid-like gives a grid that cannot be used: {error}") from error
        x, y = transform(other.matrix, np.array([-0.5, -0.5])).tolist()
        return replace(grid, corner=(x, y))

    @property
    def subdivision(self) -> int:
        return max(round(self.cell_m / (self.pixel_m * self.map_scale) - 0.2), 1)

    @property
    def pixel_sub_cells(self) -> float:
        """A pixel's size in sub-cells."""
        return self.pixel_m * self.map_scale * self.subdivision / self.cell_m

    @property
    def cell_size(self) -> float:
        """In the CRS's own unit, which may be feet."""
        return self.cell_m / self.crs.axis_info[0].unit_conversion_factor

    def to_sub_cells(self, ground: np.ndarray) -> np.ndarray:
        """`N x 3` ground points to (column, row, height), with integers at the sub-cells' centres."""
        x, y = self.from_degrees.transform(ground[:, 0], ground[:, 1])
        size = self.cell_size / self.subdivision
        if not np.ptp(x) * self.crs.axis_info[0].unit_conversion_factor < 5e6:
            raise InputError(
                f"The scene crosses the edge of {self.crs.name}. Leave out --crs to use its UTM zone."
            )
        return np.column_stack(
            [(x - self.corner[0]) / size - 0.5, (self.corner[1] - y) / size - 0.5, ground[:, 2]]
        )

    def placement(self, cells: Box) -> Placement:
        matrix = translation(*self.corner) @ np.diag([self.cell_size, self.cell_size, 1]) @ CANVAS
        return Placement(cells, matrix, self.crs).cropped(cells)
