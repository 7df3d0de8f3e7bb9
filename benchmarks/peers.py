"""Sets up CARS and s2p, each in its own environment, and configures them for the Réunion pair.

s2p compiles C code and calls GDAL's programs. On Debian it needs
build-essential, libfftw3-dev, libtiff-dev, libgdal-dev and gdal-bin.
"""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from devtools.venvs import TORCH, ensure_engine, ensure_venv

RESOLUTION_M = 0.5
TERRAIN_HEIGHT_M = 2330

# s2p's own requirements, without its pin on a pyproj that Python 3.11 cannot build.
S2P_REQUIREMENTS = [
    "beautifulsoup4[lxml]",
    "numpy<1.24",
    "plyfile",
    "plyflatten",
    "pyproj",
    "ransac",
    "rasterio[s3]<1.4",
    "requests",
    "rpcm",
    "scipy",
    "setuptools",
    "srtm4",
    "utm",
]

WRITE_FLAT_DEM = f"""
import sys, numpy, rasterio
grid = dict(width=200, height=200, crs="EPSG:4326", transform=rasterio.Affine(0.005, 0, 55, 0, -0.005, -20.7))
with rasterio.open(sys.argv[1], "w", count=1, dtype="float32", nodata=-32768, **grid) as dem:
    dem.write(numpy.full((1, 200, 200), {TERRAIN_HEIGHT_M}, "float32"))
"""


@dataclass(frozen=True)
class Job:
    """A process to time, and the DSM that it must write."""

    command: list[str | Path]
    dsm: Path
    variables: dict[str, str] | None = None


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def cars(left: Path, right: Path, folder: Path) -> Job:
    """CARS with its defaults."""
    python = ensure_venv("cars", [TORCH], ["cars==1.3.0"])
    # CARS refuses this pair without an initial elevation.
    dem = folder / "flat_dem.tif"
    subprocess.run([ensure_engine(), "-c", WRITE_FLAT_DEM, dem], check=True)
    configuration = {
        "input": {
            "sensors": {"left": {"image": str(left)}, "right": {"image": str(right)}},
            "initial_elevation": {"dem": str(dem)},
        },
        "orchestrator": {"mode": "multiprocessing", "nb_workers": core_count()},
        "output": {"directory": str(folder / "out"), "resolution": RESOLUTION_M, "geoid": False},
    }
    return Job([python.with_name("cars"), _save(configuration, folder)], folder / "out/dsm/dsm.tif")


def s2p(left: Path, right: Path, folder: Path) -> Job:
    """s2p with the fastest settings found."""
    python = ensure_venv("s2p", S2P_REQUIREMENTS, ["--no-deps", "s2p==1.0b25"])
    configuration = {
        "images": [{"img": str(left)}, {"img": str(right)}],
        "full_img": True,
        "out_dir": str(folder / "out"),
        "dsm_resolution": RESOLUTION_M,
        "tile_size": 512,
        "disp_range_method": "sift",
        "max_processes": core_count(),
    }
    return Job([python.with_name("s2p"), _save(configuration, folder)], folder / "out/dsm.tif")


def _save(configuration: object, folder: Path) -> Path:
    path = folder / "configuration.json"
    path.write_text(json.dumps(configuration, indent=2), encoding="utf-8")
    return path
