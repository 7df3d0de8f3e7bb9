"""`render`: a synthetic town as RPC images, with its true surface."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from pyproj import Transformer
from rasterio.transform import from_origin

from ifma.geometry.box import Box, transform
from ifma.geometry.rpc import Rpc
from ifma.io.cameras import to_rasterio
from ifma.io.heights import DATUM_TAG, ELLIPSOID
from ifma.io.outputs import staged
from ifma.io.rasters import write_raster
from ifma.jobs.run import PathLike, Run
from ifma.options import COMMANDS
from ifma.options.commands import MOST_VIEWS, SEED, SIZE, VIEWS
from ifma.progress import Listener
from ifma.training.renderer.raycast import Viewpoint
from ifma.training.sample_town import PIXEL_M, SampleTown

# Where the scene's origin lies. It is the centre of a cell of a DSM with PIXEL_M cells.
_CRS, _EASTING, _NORTHING, _HEIGHT_M = "EPSG:32631", 640_000 + PIXEL_M / 2, 4_990_000 - PIXEL_M / 2, 250


def render(
    *,
    output: PathLike,
    size: int = SIZE.default,
    views: int = VIEWS.default,
    seed: int = SEED.default,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write view_1.tif, view_2.tif and so on, and truth_dsm.tif, into the folder `output`."""
    COMMANDS["render"].check(size=size, views=views, seed=seed)
    # Each view of a large scene needs gigabytes while it is rendered.
    run, folder = Run("render", on_event, threads=1 if size > 1536 else None), Path(output).absolute()
    names = [f"view_{number}" for number in range(1, views + 1)]
    outputs = {name: folder / f"{name}.tif" for name in ("truth_dsm", *names)}
    further_views = [f"view_{number}.tif" for number in range(views + 1, MOST_VIEWS + 1)]
    with staged(outputs, [], overwrite, further_views) as paths:
        run.report(0.02, "Building the town")
        town = SampleTown(size, seed)

        def write_view(index: int) -> None:
            viewpoint = town.viewpoint(index)
            image = town.photograph(index, viewpoint)
            write_raster(paths[names[index]], image, "Rendered view", rpcs=to_rasterio(camera_of(viewpoint)))

        list(run.map(write_view, range(views), (0.2, 0.95), "Rendering"))
        write_truth(paths["truth_dsm"], town)
    summary = [f"{views} views of {size} x {size} px at {PIXEL_M} m."]
    return run.result({"output": folder, **outputs}, {"size_px": size, "views": views, "seed": seed}, summary)


def write_truth(path: Path, town: SampleTown) -> None:
    corner = _EASTING + town.margin_m - PIXEL_M / 2, _NORTHING - town.margin_m + PIXEL_M / 2
    placement = {"crs": _CRS, "transform": from_origin(*corner, PIXEL_M, PIXEL_M)}
    write_raster(
        path, town.truth_m() + _HEIGHT_M, "True height", "m", {DATUM_TAG: ELLIPSOID.name}, **placement
    )


def camera_of(viewpoint: Viewpoint, range_m: tuple[float, float] = (-250, 550)) -> Rpc:
    """The usual range is off centre, as real RPCs' are: the terrain's height must be found."""
    pixels = np.tile(Box(0, 0, *viewpoint.shape[::-1]).grown(64).lattice(7), (7, 1))
    heights_m = np.repeat(np.linspace(*range_m, 7), 49)
    x, y = (transform(viewpoint.ground, pixels) - heights_m[:, None] * viewpoint.lean).T
    degrees = Transformer.from_crs(_CRS, 4326, always_xy=True).transform(_EASTING + x, _NORTHING - y)
    return Rpc.fit(np.column_stack([*degrees, heights_m + _HEIGHT_M]), pixels)
