"""The rasters of a DSM, written a block at a time."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np

from ifma.geometry.box import Box
from ifma.geometry.placement import Placement
from ifma.io.heights import DATUM_TAG, Datum, with_heights
from ifma.io.placed import georeferencing_of
from ifma.io.rasters import StreamedRaster
from ifma.progress import Progress

# By the ending of their names: the band's description and unit.
SIDE_LAYERS = {
    "uncertainty": ("Expected absolute height error", "m"),
    "ortho": ("Orthoimage", ""),
    "filled": ("1 where the height was interpolated, not measured", ""),
    "pairs": ("Pairs that gave a height", ""),
    "disagreement": ("The pairs' mean distance from the fused height", "m"),
}


class LayerFiles(ExitStack):
    """Float32 rasters on one grid. `layers` gives the description and unit of each, by its key in `paths`.

    With a `datum`, the one called 'output' declares it.
    """

    def __init__(
        self,
        paths: dict[str, Path],
        layers: dict[str, tuple[str, str]],
        placement: Placement,
        datum: Datum | None = None,
    ) -> None:
        super().__init__()
        self._rasters = {}
        # Blocks that are never written, as between distant areas, then cost no disk.
        placing = georeferencing_of(placement) | {"sparse_ok": True}
        with ExitStack() as files:
            for name, (description, unit) in layers.items():
                # The same CRS for all layers would claim that an orthoimage has heights.
                has_heights = name == "output" and placement.crs
                own = {"crs": with_heights(placement.crs, datum).to_wkt()} if has_heights else {}  # type: ignore[arg-type]
                raster = StreamedRaster(
                    paths[name], placement.box, np.float32, [description], unit, placing | own, "average"
                )
                self._rasters[name] = files.enter_context(closing(raster))
            if datum:
                self._rasters["output"].tag({DATUM_TAG: datum.name})
            self.enter_context(files.pop_all())

    def write(self, box: Box, values: dict[str, np.ndarray]) -> None:
        for name, raster in self._rasters.items():
            raster.write(box, values[name])

    def finish(self, progress: Progress, span: tuple[float, float]) -> None:
        list(progress.map(StreamedRaster.finish, list(self._rasters.values()), span, "Writing"))


def dsm_layers(names: Iterable[str], datum: Datum | None, unit: str = "m") -> dict[str, tuple[str, str]]:
    """For `LayerFiles`: the heights, and those of `names` that are side layers."""
    heights = f"Height above the {datum.name}" if datum else "Height"
    return {"output": (heights, unit)} | {name: own for name, own in SIDE_LAYERS.items() if name in names}
