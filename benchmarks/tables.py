"""Prints the accuracy and speed tables of docs/benchmarks.md, with the peers. Linux only; about an hour."""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path

_LARGE_SCENE = Path(__file__).resolve().parents[1] / "runs" / "scaling" / "4864"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder that docs/benchmarks.md describes")
    data = ["--data", parser.parse_args().data]
    runs: list[list] = [
        ["accuracy.py", *data, "--models", "default", "sgm", "s2p", "cars"],
        ["speed.py", *data],
        ["scaling.py"],
        ["matcher_share.py", *(_LARGE_SCENE / f"view_{number}.tif" for number in (1, 2))],
        ["commands.py"],
        ["evaluation_speed.py"],
        ["finishing_speed.py"],
        ["dock.py"],
    ]
    for script, *arguments in runs:
        print(f"\n## {script}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments], check=True)


if __name__ == "__main__":
    main()
