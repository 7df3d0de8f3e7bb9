"""Times `ifma evaluate` as a whole process, with every kind of region, on small and large rasters.

The small ones come from a rendered scene, and the large ones repeat them. Linux only.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import shapely

import ifma
from speed import Job, measure

SCENE_PX, ZONE_PX = 1024, 64


def repeated(source: str | Path, target: Path, size: int) -> Path:
    with rasterio.open(source) as raster:
        values, profile = raster.read(1)[:SCENE_PX, :SCENE_PX], raster.profile
    padding = [(0, max(size - side, 0)) for side in values.shape]
    with rasterio.open(target, "w", **profile | {"width": size, "height": size}) as raster:
        raster.write(np.pad(values, padding, "wrap"), 1)
    return target


def region_options(reference: Path, folder: Path) -> list[str]:
    """Five classes, and a zone for every ZONE_PX square."""
    with rasterio.open(reference) as raster:
        classes = np.nan_to_num(raster.read(1) / 4 % 5).astype(np.uint8)
        profile = raster.profile | {"dtype": "uint8", "nodata": None}
    with rasterio.open(folder / "classes.tif", "w", **profile) as raster:
        raster.write(classes, 1)
    corners = np.mgrid[: len(classes) : ZONE_PX, : len(classes) : ZONE_PX].reshape(2, -1)
    squares = shapely.box(*profile["transform"] * corners, *profile["transform"] * (corners + ZONE_PX - 4))
    crs = profile["crs"] and profile["crs"].to_wkt()
    pyogrio.raw.write(
        folder / "zones.gpkg", shapely.to_wkb(squares), [], [], geometry_type="Polygon", crs=crs
    )
    return [f"--classes={folder / 'classes.tif'}", f"--zones={folder / 'zones.gpkg'}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[SCENE_PX, 10_000])
    sizes = parser.parse_args().sizes
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        scene = ifma.render(output=folder, size=SCENE_PX, seed=11)["outputs"]
        views = scene["view_1"], scene["view_2"]
        pair = ifma.rectify(*views, output=folder, reference=scene["truth_dsm"])["outputs"]
        dsm = ifma.dsm(*views, output=folder / "dsm.tif")["outputs"]
        disparity = ifma.match(pair["left"], pair["right"], output=folder / "disparity.tif")["outputs"]
        sources = {
            "Disparity": (disparity["output"], pair["truth"], pair["left"], pair["right"]),
            "DSM": (dsm["output"], scene["truth_dsm"], dsm["ortho"], dsm["ortho"]),
        }
        print("| Kind | Size px | Zones | Wall s | Peak GB |\n|---|---|---|---|---|")
        for kind, files in sources.items():
            for size in sizes:
                result, reference, left, right = (
                    repeated(file, folder / f"input_{index}.tif", size) for index, file in enumerate(files)
                )
                options: list = [result, reference, f"--left={left}", f"--right={right}"]
                if kind == "DSM" and size == SCENE_PX:  # Its own RPC images and filled cells.
                    options = list(files[:2])
                options += [*region_options(reference, folder), "--overwrite", f"--output={folder / 'out'}"]
                job = Job(
                    [sys.executable, "-m", "ifma", "evaluate", *options], folder / "out" / "report.json"
                )
                runs = [measure(job, folder) for _ in range(5 if size <= 2 * SCENE_PX else 1)]
                wall_s, peak_gb = statistics.median(run[0] for run in runs), max(run[1] for run in runs)
                print(
                    f"| {kind} | {size:,} | {(-(-size // ZONE_PX)) ** 2:,} | {wall_s:.2f} | {peak_gb:.2f} |"
                )


if __name__ == "__main__":
    main()
