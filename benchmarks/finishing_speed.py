"""Times `ifma align`, `difference` and `export` as whole processes, on small and large DSMs.

The small DSM comes from a rendered scene, and the large one repeats it. Linux only.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import rasterio
from rasterio.transform import Affine

import ifma
from evaluation_speed import region_options, repeated
from speed import Job, measure

SCENE_PX = 1000
SHIFT_M = 2.3, -1.4
LAYERS = ("uncertainty", "ortho", "filled")


def inputs(scene: dict, dsm: dict, size: int, folder: Path) -> None:
    """dsm.tif with its layers, lying off lidar.tif; that again as dem.tif of 30 m; and zones.gpkg."""
    # On the truth's cells, so that the two repeat alike.
    lidar = repeated(scene["truth_dsm"], folder / "lidar.tif", size)
    for name in ("output", *LAYERS):
        path = repeated(dsm[name], folder / ("dsm.tif" if name == "output" else f"dsm_{name}.tif"), size)
        with rasterio.open(path, "r+", IGNORE_COG_LAYOUT_BREAK=True) as raster:
            raster.transform = Affine.translation(*SHIFT_M) * raster.transform
            raster.update_tags(VERTICAL_DATUM="WGS84 ellipsoid")
    region_options(lidar, folder)
    ifma.export(lidar, output=folder / "dem.tif", resolution=30, crs="EPSG:4326")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[SCENE_PX, 10_000])
    parser.add_argument("--repeats", type=int, default=3, help="runs of each job at the smallest size")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        scene = ifma.render(output=scratch, size=SCENE_PX, seed=11)["outputs"]
        views, cells = (scene["view_1"], scene["view_2"]), scene["truth_dsm"]
        dsm = ifma.dsm(*views, output=Path(scratch, "made.tif"), grid_like=cells, model="sgm")["outputs"]
        print("| Job | Size px | Wall s | Peak GB |\n|---|---|---|---|")
        for size in arguments.sizes:
            folder = Path(scratch, str(size))
            folder.mkdir()
            inputs(scene, dsm, size, folder)
            surface, lidar = folder / "dsm.tif", folder / "lidar.tif"
            jobs: dict[str, tuple[str, list]] = {
                "`align` four layers to a raster": ("out.tif", ["align", surface, lidar]),
                "`align` to a 30 m DEM": ("out.tif", ["align", lidar, folder / "dem.tif"]),
                "`difference` with polygons": (
                    "change.tif",
                    ["difference", lidar, surface, f"--zones={folder / 'zones.gpkg'}"],
                ),
                "`export` to another CRS": ("out.tif", ["export", lidar, "--crs=EPSG:2154"]),
                "`export` above extracted ground": ("out.tif", ["export", lidar, "--above-ground"]),
                "`export` to LAZ": ("out.laz", ["export", surface]),
                "`align` to that LAZ": ("out.tif", ["align", lidar, folder / "out.laz"]),
            }
            for name, (output, words) in jobs.items():
                command = [
                    sys.executable,
                    "-m",
                    "ifma",
                    *words,
                    "--overwrite",
                    f"--output={folder / output}",
                ]
                runs = [
                    measure(Job(command, folder / output), folder)
                    for _ in range(arguments.repeats if size <= SCENE_PX else 1)
                ]
                wall_s, peak_gb = statistics.median(run[0] for run in runs), max(run[1] for run in runs)
                print(f"| {name} | {size:,} | {wall_s:.2f} | {peak_gb:.2f} |", flush=True)


if __name__ == "__main__":
    main()
