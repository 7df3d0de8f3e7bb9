"""Reading a DSM and its layers onto the cells that are to be written."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ifma.errors import InputError
from ifma.finishing.dsm import Dsm
from ifma.geometry.box import Box
from ifma.geometry.placement import Mapping, Placement
from ifma.io.dsm_layers import LayerFiles
from ifma.io.heights import Datum, wall_m
from ifma.io.resampling import Resampled
from ifma.progress import Progress

BLOCK_PX, _SAMPLED_CELLS = 512, 500_000
Layers = dict[str, np.ndarray]


@dataclass(frozen=True)
class Delivery:
    """`to_dsm` takes the cells of `grid` to the DSM's. `convert` takes a box's heights to those wanted."""

    dsm: Dsm
    grid: Placement
    to_dsm: Mapping
    convert: Callable[[Box, np.ndarray], np.ndarray]
    keeps_filled: bool = True

    @property
    def blocks(self) -> list[Box]:
        """On the file's own tiles, which GDAL then writes only once."""
        coarser = max(self.grid.cell_m / self.dsm.heights.placement.cell_m, 1)
        return blocks_of(self.grid.box, 2 ** int(max(np.log2(1.5 * BLOCK_PX / coarser), 4)))

    def read(self, box: Box, names: tuple[str, ...]) -> Layers:
        """'output', and those of `names` that the DSM has."""
        source = self.dsm.heights if self.keeps_filled else self.dsm.measured
        layers = {"output": self.convert(box, source.seen_through(self.to_dsm, box))}
        is_coarser = self.grid.cell_m > 1.5 * source.placement.cell_m
        for name in names:
            if image := self.dsm.layers.get(name):
                step = {"filled": 0 if is_coarser else None, "pairs": None, "ortho": np.inf}.get(
                    name, wall_m(0)
                )
                values = Resampled(image, self.to_dsm, step).read(box)
                if name == "filled":
                    values = np.where(
                        np.isnan(layers["output"]), np.nan, (values >= 0.5) * self.keeps_filled
                    ).astype(np.float32)
                layers[name] = values
        return layers


class HeightSample:
    """Figures of the heights that pass by."""

    def __init__(self, grid: Placement, source: Path) -> None:
        self._stride, self._source = grid.box.area // _SAMPLED_CELLS + 1, source
        self._samples, self.count = [np.empty(0, np.float32)], 0

    def add(self, heights: np.ndarray) -> None:
        known = heights[np.isfinite(heights)]
        self._samples.append(known[:: self._stride].copy())
        self.count += len(known)

    def percentiles(self, *ranks: float) -> list[float]:
        if not self.count:
            raise InputError(
                f"{self._source} gives no height to write. Check its nodata value, and any coarser "
                "resolution."
            )
        return np.percentile(np.concatenate(self._samples), ranks).astype(float).round(2).tolist()


def blocks_of(whole: Box, side: int) -> list[Box]:
    corners = ((left, top) for top in range(0, whole.height, side) for left in range(0, whole.width, side))
    return [Box(left, top, left + side, top + side) & whole for left, top in corners]


def write_layers(
    delivery: Delivery,
    paths: dict[str, Path],
    layers: dict[str, tuple[str, str]],
    datum: Datum | None,
    progress: Progress,
    span: tuple[float, float],
) -> HeightSample:
    sample, middle = HeightSample(delivery.grid, delivery.dsm.heights.path), (span[0] + span[1]) / 2
    with LayerFiles(paths, layers, delivery.grid, datum) as files:
        for box, values in progress.map(
            lambda box: (box, delivery.read(box, tuple(layers))),
            delivery.blocks,
            (span[0], middle),
            "Moving the layers",
        ):
            files.write(box, values)
            sample.add(values["output"])
        files.finish(progress, (middle, span[1]))
    return sample
