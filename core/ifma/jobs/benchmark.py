"""`benchmark`: several matchers over a data set."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ifma.benchmarking.report import TABLES, write_tables
from ifma.benchmarking.standing import Standing
from ifma.benchmarking.trials import Trial
from ifma.datasets.facts import examine_all
from ifma.datasets.finding import find_dataset
from ifma.datasets.pairs import Dataset, LabelledPair
from ifma.datasets.rendered import render_dataset
from ifma.datasets.splits import split_pairs
from ifma.errors import InputError
from ifma.geometry.box import scattered
from ifma.io.outputs import staged
from ifma.jobs.dataset_inputs import rectify_with_truth, textures_for
from ifma.jobs.run import PathLike, Run, matcher_figures
from ifma.matching.matcher import BASELINES, load_matcher
from ifma.options import COMMANDS, learning
from ifma.options.commands import DEVICE
from ifma.progress import Listener
from ifma.training.recipes import PRESETS

_RENDERED_PAIRS = 24
# Every iteration's estimate of a pair is held at once.
LARGEST_PAIR_PX = 4096 * 4096


def benchmark(
    dataset: PathLike,
    *,
    output: PathLike,
    model: Sequence[PathLike] | PathLike | None = None,
    preset: str = learning.PRESET.default,
    split: str = learning.SPLIT.default,
    pairs: int | None = None,
    no_baselines: bool = False,
    no_gsd_test: bool = False,
    foundation: PathLike | None = None,
    textures: PathLike | None = None,
    device: str = DEVICE.default,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write the tables as CSV, and a report, into the folder `output`. Raises InputError."""
    COMMANDS["benchmark"].check(preset=preset, split=split, pairs=pairs, threads=threads)
    run, folder = Run("benchmark", on_event, threads), Path(output).absolute()
    outputs = {"report": folder / "report.json", "html": folder / "report.html"}
    outputs |= {table: folder / f"{table}.csv" for table in TABLES}
    given = [model] if isinstance(model, str | os.PathLike) else model or ["default"]
    names = list(dict.fromkeys([*map(str, given), *(() if no_baselines else BASELINES)]))
    range_px = PRESETS[preset].range_px if preset in PRESETS else None
    with staged(outputs, [], overwrite) as paths:
        run.report(0, "Loading the models")
        place = os.fspath(foundation) if foundation else None
        matchers = [load_matcher(name, "cpu" if name in BASELINES else device, place) for name in names]
        scratch = paths["report"].parent
        if surfaces := textures_for(dataset, textures):
            found = render_dataset(scratch, pairs or _RENDERED_PAIRS, surfaces, run)
        else:
            found = find_dataset(Path(dataset).absolute(), scratch, rectify_with_truth, run)
        chosen, part = _choose(found, preset, split, pairs, run)
        if range_px:
            chosen = [
                replace(
                    pair, valid_px=(max(pair.valid_px[0], range_px[0]), min(pair.valid_px[1], range_px[1]))
                )
                for pair in chosen
            ]
        facts = examine_all(chosen, None, run, largest_px=LARGEST_PAIR_PX)
        standings = [Standing(matcher, not no_gsd_test) for matcher in matchers]
        for matcher in matchers:
            matcher.warm_up()
        for done, pair in enumerate(chosen):
            run.report(done / len(chosen), "Matching")
            with pair.open() as files:
                trial = Trial(files, facts[pair.name], range_px, run.threads)
                for note in trial.notes:
                    run.warn(note)
                for index, standing in enumerate(standings, 1):
                    standing.add(pair.name, trial)
                    run.report((done + index / len(standings)) / len(chosen), "Matching")
        for matcher in matchers:
            matcher_figures(matcher.name, matcher.device, matcher.notices, run)
        models = [standing.figures() for standing in standings]
        figures = {
            "layout": found.layout,
            "split": part,
            "pair_count": len(chosen),
            "range_px": range_px and list(range_px),
        }
        figures |= {name: models[0][name] for name in ("epe", "d1", "completeness")} | {"models": models}
        summary = [f"Scored {part} pairs of {found.layout} ({len(chosen):,}), pooling their pixels."]
        scores = "{model}: EPE {epe:.3f} px, D1 {d1:.2f}%, {milliseconds:,.0f} ms a pair on {device}."
        summary += [scores.format(**own) for own in models if own["pixels"]]
        result = run.result({"output": folder, **outputs}, figures, summary, paths["report"])
        write_tables(paths, result)
        return result


def _choose(
    dataset: Dataset, preset: str, part: str, most: int | None, run: Run
) -> tuple[list[LabelledPair], str]:
    for note in dataset.notes:
        run.warn(note)
    split = split_pairs(dataset.pairs, preset)
    if part == "auto":
        part = "test" if split.test else "all"
    pairs = dataset.pairs if part == "all" else getattr(split, part)
    if not pairs:
        raise InputError(f"This data set has no {part} pairs. Give --split all.")
    return sorted(scattered(pairs)[:most], key=lambda pair: pair.name), part
