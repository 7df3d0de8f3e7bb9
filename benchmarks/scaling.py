"""Times `ifma dsm` as a whole process on rendered scenes of growing size. Linux only.

Rendering 10,240 px takes about five minutes and 10 GB, so scenes are kept in runs/scaling for the next time.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys

from speed import ROOT, Job, measure

COMMAND = [sys.executable, "-m", "ifma"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--sizes", type=int, nargs="+", default=[1536, 4864, 10_240])
    folders = {size: ROOT / "runs" / "scaling" / str(size) for size in parser.parse_args().sizes}
    for size, folder in folders.items():
        if not (folder / "truth_dsm.tif").exists():
            subprocess.check_output([*COMMAND, "render", f"--size={size}", "--seed=21", f"--output={folder}"])
    print("| Size px | Wall s | Peak GB | Pixels, times | Time, times | Memory, times | Completeness % |")
    print("|---" * 7 + "|")
    first = None
    for size, folder in folders.items():
        views, dsm = [folder / f"view_{number}.tif" for number in (1, 2)], folder / "dsm.tif"
        costs = (
            size**2,
            *measure(Job([*COMMAND, "dsm", *views, f"--output={dsm}", "--overwrite"], dsm), folder),
        )
        first = first or costs
        ratios = " | ".join(f"{own / smallest:.2f}" for own, smallest in zip(costs, first, strict=True))
        completeness = json.loads((folder / "dsm_report.json").read_bytes())["completeness"]
        print(f"| {size:,} | {costs[1]:.1f} | {costs[2]:.2f} | {ratios} | {completeness} |", flush=True)


if __name__ == "__main__":
    main()
