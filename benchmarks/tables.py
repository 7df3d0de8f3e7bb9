"""Prints the accuracy and speed tables of docs/benchmarks.md, with the peers. Linux only; about an hour."""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True, help="the folder that docs/benchmarks.md describes")
    data = ["--data", parser.parse_args().data]
    for script, *arguments in (
        ["accuracy.py", *data, "--models", "default", "sgm", "s2p", "cars"],
        ["speed.py", *data],
        ["scaling.py"],
        ["commands.py"],
        ["evaluation_speed.py"],
        ["finishing_speed.py"],
        ["dock.py"],
    ):
        print(f"\n## {script}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(script), *arguments], check=True)


if __name__ == "__main__":
    main()
