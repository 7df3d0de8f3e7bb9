"""Times the Accuracy dock on a 10,000 px DSM, and a click of the Match inspector, in the real QGIS desktop.

The large DSM and its reference repeat a rendered scene's. They are made once, and stay in runs/dock/.
Run this with the engine's Python.
"""

from __future__ import annotations

import shutil
import statistics
import sys
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import shapely

# The set-up code is shared with scripts/dev.py, and neither folder is an installed package.
sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))

from devtools import ROOT
from devtools.commands import run
from devtools.desktop import profile_with_plugin, run_in_desktop
from devtools.qgis_installation import ensure_qgis
from devtools.venvs import ensure_engine

FOLDER = ROOT / "runs" / "dock"
SIDE_PX, ZONES_A_SIDE = 10_000, 70


def write_repeated(path: Path, values: np.ndarray, profile: dict) -> None:
    with rasterio.open(path, "w", **profile | {"width": SIDE_PX, "height": SIDE_PX}) as raster:
        raster.write(np.pad(values, [(0, SIDE_PX - side) for side in values.shape], "symmetric"), 1)


def write_zones(path: Path, raster: Path) -> None:
    with rasterio.open(raster) as source:
        (left, bottom, right, top), crs = source.bounds, source.crs.to_wkt()
    x, y = np.meshgrid(np.linspace(left, right, ZONES_A_SIDE + 1), np.linspace(bottom, top, ZONES_A_SIDE + 1))
    squares = shapely.to_wkb(shapely.box(x[:-1, :-1], y[:-1, :-1], x[1:, 1:], y[1:, 1:]).ravel())
    pyogrio.raw.write(path, squares, [], [], crs=crs, geometry_type="Polygon")


def make_inputs(python: Path) -> None:
    ifma, scene, scores = (python, "-m", "ifma"), FOLDER / "scene", FOLDER / "dsm_evaluation"
    FOLDER.mkdir(parents=True, exist_ok=True)
    run(*ifma, "render", "-o", scene, "--overwrite")
    views, truth = (scene / "view_1.tif", scene / "view_2.tif"), scene / "truth_dsm.tif"
    run(*ifma, "dsm", *views, "--reference", truth, "-o", FOLDER / "dsm.tif", "--overwrite")
    zones = FOLDER / "zones.gpkg"
    write_zones(zones, truth)
    run(*ifma, "evaluate", FOLDER / "dsm.tif", truth, "--zones", zones, "-o", FOLDER / "zoned", "--overwrite")
    large = FOLDER / "large.tif", FOLDER / "large_truth.tif"
    with (
        rasterio.open(scores / "scored_reference.tif") as reference,
        rasterio.open(scores / "error.tif") as error,
    ):
        write_repeated(large[0], reference.read(1) + error.read(1), reference.profile)
        write_repeated(large[1], reference.read(1), reference.profile)
    run(*ifma, "evaluate", *large, "--no-register", "-o", FOLDER / "large_evaluation")


def main() -> None:
    python = ensure_engine()
    if not (FOLDER / "large_evaluation" / "report.json").exists():
        make_inputs(python)
    shutil.rmtree(FOLDER / "profile", ignore_errors=True)  # QGIS would reopen the last run's docks.
    variables = profile_with_plugin(ensure_qgis(python), python, FOLDER)
    record = run_in_desktop(Path(__file__).with_name("dock_session.py"), FOLDER, {}, variables)
    print("| What | Median (ms) | Longest (ms) | Runs |\n|---|---|---|---|")
    for what, seconds in record["seconds"].items():
        median_ms, longest_ms = 1000 * statistics.median(seconds), 1000 * max(seconds)
        print(f"| {what} | {median_ms:.0f} | {longest_ms:.0f} | {len(seconds)} |")


if __name__ == "__main__":
    main()
