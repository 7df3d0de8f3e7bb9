"""Sets up CARS and s2p, each in its own environment, and configures them for a pair.

s2p compiles C code and calls GDAL's programs. On Debian it needs
build-essential, libfftw3-dev, libtiff-dev, libgdal-dev and gdal-bin.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import from_origin

# The set-up code is shared with scripts/dev.py, and neither folder is an installed package.
sys.path.append(str(Path(__file__).resolve().parents[1] / "scripts"))

from devtools import ROOT as ROOT
from devtools.venvs import TORCH, ensure_venv

# The environments are installed without bytecode, and no program should be timed while it lacks that.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

RESOLUTION_M = 0.5
REUNION_GROUND_M = 2330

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


@dataclass(frozen=True)
class Job:
    """A process to time, and the DSM that it must write."""

    command: list[str | Path]
    dsm: Path
    variables: dict[str, str] | None = None


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def cars(
    left: Path, right: Path, folder: Path, ground_m: float = REUNION_GROUND_M, cell_m: float = RESOLUTION_M
) -> Job:
    """CARS with its defaults. It refuses the Réunion pair without an initial elevation."""
    python, dem = ensure_venv("cars", [TORCH], ["cars==1.3.0"]), folder / "flat_dem.tif"
    _write_bytecode(python, "cars")
    with rasterio.open(left) as image:
        corner = from_origin(image.rpcs.long_off - 0.5, image.rpcs.lat_off + 0.5, 0.005, 0.005)
    with rasterio.open(dem, "w", "GTiff", 200, 200, 1, "EPSG:4326", corner, "float32", -32768) as raster:
        raster.write(np.full((1, 200, 200), ground_m, np.float32))
    configuration = {
        "input": {
            "sensors": {"left": {"image": str(left)}, "right": {"image": str(right)}},
            "initial_elevation": {"dem": str(dem)},
        },
        "orchestrator": {"mode": "multiprocessing", "nb_workers": core_count()},
        "output": {"directory": str(folder / "out"), "resolution": cell_m, "geoid": False},
    }
    return Job([python.with_name("cars"), _save(configuration, folder)], folder / "out/dsm/dsm.tif")


def s2p(
    left: Path, right: Path, folder: Path, ground_m: float = REUNION_GROUND_M, cell_m: float = RESOLUTION_M
) -> Job:
    """s2p with the fastest settings found. It finds the ground by itself."""
    python = ensure_venv("s2p", S2P_REQUIREMENTS, ["--no-deps", "s2p==1.0b25"])
    _write_bytecode(python, "s2p")
    configuration = {
        "images": [{"img": str(left)}, {"img": str(right)}],
        "full_img": True,
        "out_dir": str(folder / "out"),
        "dsm_resolution": cell_m,
        "tile_size": 512,
        "disp_range_method": "sift",
        "max_processes": core_count(),
    }
    return Job([python.with_name("s2p"), _save(configuration, folder)], folder / "out/dsm.tif")


PEERS = {"cars": cars, "s2p": s2p}


def make_dsm_with(peer: str, images: Sequence[Path], output: Path, ground_m: float, cell_m: float) -> None:
    folder = output.with_name(f"{output.stem}_{peer}")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    left, right = (_grey_copy(image, folder) for image in images)
    job = PEERS[peer](left, right, folder, ground_m, cell_m)
    with (folder / "log.txt").open("w") as log:
        subprocess.run(job.command, cwd=folder, stdout=log, stderr=log, check=True)
    shutil.copy(job.dsm, output)


def _write_bytecode(python: Path, program: str) -> None:
    subprocess.run([python.with_name(program), "--help"], capture_output=True, check=True)


def _grey_copy(path: Path, folder: Path) -> Path:
    with rasterio.open(path) as image:
        grey, rpcs = image.read().mean(0, np.float32), image.rpcs
    with rasterio.open(
        folder / path.name, "w", "GTiff", *grey.shape[::-1], 1, dtype="float32", rpcs=rpcs
    ) as copy:
        copy.write(grey, 1)
    return folder / path.name


def _save(configuration: object, folder: Path) -> Path:
    path = folder / "configuration.json"
    path.write_text(json.dumps(configuration, indent=2), encoding="utf-8")
    return path
