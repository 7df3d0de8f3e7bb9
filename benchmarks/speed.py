"""Times whole processes from the Réunion Pléiades pair to a 0.5 m DSM: IFMA Stereo, CARS and s2p.

Linux only. Sets up each program in its own environment under .dev/. Memory is the peak of the resident
sizes summed over the process tree, so pages that processes share count once for each.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from threading import Event, Thread

import peers  # This puts scripts/, with devtools, on the path.
from devtools import ENVIRONMENTS, ROOT
from devtools.commands import announce
from devtools.package import build_plugin_zip
from devtools.qgis_installation import ensure_qgis
from devtools.qgis_profile import install_in_profile
from devtools.venvs import ensure_engine
from peers import RESOLUTION_M, Job

SAMPLE_INTERVAL_S = 0.05
PYTHON_CALL = f"import ifma, sys; ifma.dsm(*sys.argv[1:3], output=sys.argv[3], resolution={RESOLUTION_M})"


def command(left: Path, right: Path, folder: Path, model: str = "default") -> Job:
    dsm = folder / "dsm.tif"
    options = [f"--model={model}", f"--resolution={RESOLUTION_M}", f"--output={dsm}"]
    return Job([ensure_engine().with_name("ifma"), "dsm", left, right, *options], dsm)


def python_api(left: Path, right: Path, folder: Path) -> Job:
    dsm = folder / "dsm.tif"
    return Job([ensure_engine(), "-c", PYTHON_CALL, left, right, dsm], dsm)


def qgis_process(left: Path, right: Path, folder: Path) -> Job:
    dsm = folder / "dsm.tif"
    qgis = ensure_qgis(ensure_engine())
    profile = install_in_profile(build_plugin_zip(ENVIRONMENTS), ENVIRONMENTS / "profile")
    variables = qgis.variables_with(QT_QPA_PLATFORM="offscreen", **profile)
    # Unpacking renews the sources' dates, and so makes numba compile again: not a part of a run.
    subprocess.check_output([qgis.program("qgis_process"), "run", "ifma:doctor"], env=variables)
    options = [f"--LEFT={left}", f"--RIGHT={right}", f"--RESOLUTION={RESOLUTION_M}", f"--OUTPUT={dsm}"]
    return Job([qgis.program("qgis_process"), "run", "ifma:dsm", *options], dsm, variables)


CONTENDERS: dict[str, Callable[[Path, Path, Path], Job]] = {
    "ifma": command,
    "ifma-sgm": partial(command, model="sgm"),
    "ifma-python": python_api,
    "ifma-qgis_process": qgis_process,
    "cars": peers.cars,
    "s2p": peers.s2p,
}


def tree_resident_bytes(pid: int) -> int:
    total = 0
    with suppress(FileNotFoundError, ProcessLookupError):  # A process may end while it is read.
        total += int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(tree_resident_bytes(int(child)) for child in children.read_text().split())
    return total


def measure(job: Job, folder: Path) -> tuple[float, float]:
    """Return wall seconds and peak gigabytes."""
    samples: list[int] = []
    ended = Event()

    def sample(pid: int) -> None:
        while not ended.wait(SAMPLE_INTERVAL_S):
            samples.append(tree_resident_bytes(pid))

    with (folder / "log.txt").open("w") as log:
        start = time.perf_counter()
        process = subprocess.Popen(job.command, cwd=folder, env=job.variables, stdout=log, stderr=log)
        Thread(target=sample, args=(process.pid,), daemon=True).start()
        process.wait()
        wall_s = time.perf_counter() - start
        ended.set()
    if process.returncode != 0 or not job.dsm.exists():
        raise SystemExit(f"{job.command[0]} made no DSM. See {folder / 'log.txt'}.")
    return wall_s, max(samples) / 1e9


def benchmark(name: str, pair: list[Path], folder: Path, repeats: int) -> dict[str, float]:
    runs = []
    for repeat in range(repeats):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        wall_s, peak_gb = measure(CONTENDERS[name](pair[0], pair[1], folder), folder)
        announce(f"{name}, run {repeat + 1} of {repeats}: {wall_s:.1f} s, {peak_gb:.2f} GB")
        runs.append((wall_s, peak_gb))
    return {"wall_s": statistics.median(run[0] for run in runs), "peak_gb": max(run[1] for run in runs)}


def print_table(figures: dict[str, dict[str, float]]) -> None:
    rivals = [name for name in ("cars", "s2p") if name in figures]
    header = ["Program", "Wall s", "Peak GB", *(f"Times faster than {name}" for name in rivals)]
    rows = [header, ["---"] * len(header)]
    for name, own in figures.items():
        ratios = [f"{figures[rival]['wall_s'] / own['wall_s']:.1f}" for rival in rivals]
        rows.append([name, f"{own['wall_s']:.1f}", f"{own['peak_gb']:.2f}", *ratios])
    print("\n".join(f"| {' | '.join(row)} |" for row in rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data_help = "the folder that holds pleiades-reunion/img_01.tif and img_02.tif"
    parser.add_argument("--data", type=Path, required=True, help=data_help)
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--repeats", type=int, default=3, help="runs of each IFMA interface (default 3)")
    parser.add_argument("--peer-repeats", type=int, default=1, help="runs of each peer (default 1)")
    arguments = parser.parse_args()
    pair = [arguments.data.resolve() / "pleiades-reunion" / name for name in ("img_01.tif", "img_02.tif")]
    if not all(image.is_file() for image in pair):
        parser.error(f"--data must be {data_help}")
    if min(arguments.repeats, arguments.peer_repeats) < 1:
        parser.error("repeats must be 1 or more")

    subprocess.check_output([ensure_engine(), "-m", "ifma", "doctor"])  # Compiles the numba code.
    folder = ROOT / "runs" / "speed"
    figures = {}
    for name in arguments.only:
        repeats = arguments.repeats if name.startswith("ifma") else arguments.peer_repeats
        figures[name] = benchmark(name, pair, folder / name, repeats)
    (folder / "speed.json").write_text(json.dumps(figures, indent=2), encoding="utf-8")
    announce(
        f"Median wall time and highest peak, on {peers.core_count()} cores. DSMs and logs are in {folder}"
    )
    print_table(figures)


if __name__ == "__main__":
    main()
