"""Adapt the default model to JAX_068's views, and score it on LiDAR and on scenes that it never saw."""

from __future__ import annotations

import argparse
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from accuracy import JAX_PAIRS, jacksonville, landscapes, reunion, us3d

ABLATIONS = {
    "S1": ["--subset", "S1"],
    "S2": ["--subset", "S2"],
    "S3": ["--subset", "S3"],
    "all": ["--subset", "all"],
    "b": ["--loss", "b"],
    "c": ["--loss", "c"],
    "auto": [],
}


def adapt(data: Path, folder: Path, *options: str) -> str:
    """Carries on with a run that is there."""
    command = [sys.executable, "-m", "ifma", "adapt", str(data / "jax068"), "-o", str(folder), *options]
    subprocess.run(command, check=True)
    return str(folder / "model.safetensors")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--data", type=Path, required=True, help="folder of jax068/, us3d/ and pleiades-reunion/"
    )
    parser.add_argument("--folder", type=Path, default=Path("runs/adaptation"))
    parser.add_argument("--minutes", default="10")
    parser.add_argument(
        "--ablations", nargs="+", choices=list(ABLATIONS), help="on the lessons of the main run"
    )
    parser.add_argument("--steps", default="200", help="for each ablation")
    arguments = parser.parse_args()
    data, budget, main_run = arguments.data, ("--minutes", arguments.minutes), arguments.folder / "main"
    if not arguments.ablations:
        for model in ("default", adapt(data, main_run, *budget)):
            print(model)
            for suite in (jacksonville, us3d, reunion, landscapes):
                suite(data, model, arguments.folder)
    for name in arguments.ablations or ():
        folder = arguments.folder / name
        if not folder.exists():
            shutil.copytree(main_run / "lessons", folder / "lessons")
        print(name)
        model = adapt(data, folder, *budget, "--steps", arguments.steps, "--threads", "1", *ABLATIONS[name])
        for suite in (partial(jacksonville, pairs=JAX_PAIRS[2:]), us3d):
            suite(data, model, folder)


if __name__ == "__main__":
    main()
