"""Times every command on a small and a large rendered scene: as a process, and in a running QGIS's toolbox.

Linux only. Run this with the engine's Python.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from ifma.options import COMMANDS
from speed import ROOT, Job, ensure_engine, ensure_qgis, measure

Options = dict[str, object]


def jobs(size: int, folder: Path) -> dict[str, Options]:
    """Each command's options, in an order in which its inputs exist."""
    scene, pair, dsm = folder / "scene", folder / "pair", folder / "dsm.tif"
    views, truth = [scene / f"view_{number}.tif" for number in (1, 2, 3)], scene / "truth_dsm.tif"
    both, rectified = (
        {"left": views[0], "right": views[1]},
        {"left": pair / "left.tif", "right": pair / "right.tif"},
    )
    return {
        "render": {"size": size, "views": 3, "seed": 41, "output": scene},
        "dsm": {**both, "output": dsm},
        "rectify": {**both, "reference": truth, "output": pair},
        "match": {**rectified, "output": folder / "disparity.tif"},
        "triangulate": {
            "disparity": folder / "disparity.tif",
            "folder": pair,
            "output": folder / "later.tif",
        },
        "evaluate": {"prediction": dsm, "reference": truth, "output": folder / "scores"},
        "align": {"dsm": dsm, "reference": truth, "output": folder / "aligned.tif"},
        "difference": {"before": dsm, "after": folder / "later.tif", "output": folder / "change.tif"},
        "export": {"dsm": dsm, "output": folder / "cloud.laz"},
        "masks": {"image": views[0], "output": folder / "masks"},
        "seasons": {"image": views[0], "dsm": dsm, "output": folder / "seasons"},
        "benchmark": {"dataset": pair, "output": folder / "benchmark"},
        "train": {"dataset": pair, "steps": 20, "output": folder / "trained"},
        "curate": {"images": views, "output": folder / "curated"},
        "doctor": {},
    }


def command_line(name: str, options: Options) -> list[str | Path]:
    words: list[str | Path] = [sys.executable, "-m", "ifma", name]
    for option in COMMANDS[name].options:
        if (value := options.get(option.name)) is not None:
            values = map(str, value if isinstance(value, list) else [value])
            words += values if option.positional else [option.flag, *values]
    return words


def toolbox_seconds(size: int, names: list[str], folder: Path) -> dict[str, float]:
    qgis, plan = ensure_qgis(ensure_engine()), folder / "plan.json"
    plan.write_text(
        json.dumps({name: jobs(size, folder)[name] for name in names}, default=str), encoding="utf-8"
    )
    variables = qgis.variables_with(
        ROOT, ROOT / "scripts", QT_QPA_PLATFORM="offscreen", QGIS_CUSTOM_CONFIG_PATH=str(folder / "profile")
    )
    subprocess.run(
        [qgis.python, Path(__file__).with_name("toolbox_session.py"), plan], env=variables, check=True
    )
    return json.loads(plan.with_name("seconds.json").read_bytes())


def main() -> None:
    names = list(jobs(0, Path()))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[512, 1536])
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="with those that they need")
    parser.add_argument("--folder", type=Path, help="keep the outputs here")
    arguments = parser.parse_args()
    print("| Command | Size px | Wall s | Peak GB | Toolbox s |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        for size in arguments.sizes:
            own, toolbox = (
                (arguments.folder or Path(scratch)) / f"{kind}_{size}" for kind in ("command", "toolbox")
            )
            for folder in (own, toolbox):
                folder.mkdir(parents=True)
            costs = {
                name: measure(Job(command_line(name, jobs(size, own)[name]), own), own)
                for name in arguments.only
            }
            seconds = toolbox_seconds(size, arguments.only, toolbox)
            for name, (wall_s, peak_gb) in costs.items():
                print(
                    f"| `{name}` | {size:,} | {wall_s:.1f} | {peak_gb:.2f} | {seconds[name]:.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
