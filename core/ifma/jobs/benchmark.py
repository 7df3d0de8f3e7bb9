"""`benchmark`: several matchers over a data set."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ifma.benchmarking.dsm_standing import HEADLINE
from ifma.benchmarking.dsm_trial import DsmTrial
from ifma.benchmarking.report import TABLES, dsm_sentences, write_tables
from ifma.benchmarking.standing import Standing
from ifma.benchmarking.trials import Trial
from ifma.datasets.facts import examine_all
from ifma.datasets.finding import find_dataset
from ifma.datasets.grouping import listed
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
        chosen = _with_sound_references(chosen, run)
        standings = [Standing(matcher, not no_gsd_test) for matcher in matchers]
        for matcher in matchers:
            matcher.warm_up()
        for done, pair in enumerate(chosen):
            run.report(done / len(chosen), "Matching")
            with pair.open() as files:
                dsm = DsmTrial(files, pair.reference) if pair.reference else None
                trial = Trial(files, facts[pair.name], dsm, range_px, run.threads)
                for note in trial.notes:
                    run.warn(note)
                for index, standing in enumerate(standings, 1):
                    standing.add(pair.name, trial)
                    run.report((done + index / len(standings)) / len(chosen), "Matching")
        for matcher in matchers:
            matcher_figures(matcher.name, matcher.device, matcher.notices, run)
        models = [standing.figures() for standing in standings]
        for own in models:
            if empty := [f"{row['pair']}." for row in own["dsm_pairs"] if row["mae"] is None]:
                run.warn(
                    f"{own['model']} gave no height on the reference, so its DSM figures leave out: "
                    f"{listed(empty)}"
                )
        figures = {
            "layout": found.layout,
            "split": part,
            "pair_count": len(chosen),
            "range_px": range_px and list(range_px),
        }
        figures |= {name: models[0][name] for name in ("epe", "d1", "completeness", *HEADLINE)} | {
            "models": models
        }
        summary = _summary(found.layout, part, chosen, models)
        result = run.result({"output": folder, **outputs}, figures, summary, paths["report"])
        write_tables(paths, result)
        return result


def _summary(layout: str, part: str, pairs: list[LabelledPair], models: list[dict]) -> list[str]:
    labelled = sum(pair.truth is not None for pair in pairs)
    pooled = (
        "their pixels" if labelled == len(pairs) else f"the pixels of the {labelled:,} with true disparity"
    )
    how = f"pooling {pooled}" if labelled else "which have no true disparity"
    summary = [f"Scored {part} pairs of {layout} ({len(pairs):,}), {how}."]
    scores = "{model}: EPE {epe:.3f} px, D1 {d1:.2f}%, {milliseconds:,.0f} ms a pair on {device}."
    summary += [scores.format(**own) for own in models if own["pixels"]]
    summary += [sentence for own in models for sentence in dsm_sentences(own)]
    if bare := {row["area"] for row in models[0]["dsm_pairs"] if row["blanked"] is None}:
        summary.append(f"Water and trees count in {len(bare):,} area(s), whose reference has no _CLS.tif.")
    return summary


def _with_sound_references(pairs: list[LabelledPair], run: Run) -> list[LabelledPair]:
    """Those with something to score. Raises InputError now, not hours into the matching."""

    def check(pair: LabelledPair) -> InputError | str | None:
        try:
            with pair.open() as files:
                return DsmTrial(files, pair.reference).omission if pair.reference else None
        except InputError as error:
            return error

    outcomes = list(run.map(check, pairs, (0, 0), "Checking the references"))
    if problems := sorted({str(outcome) for outcome in outcomes if isinstance(outcome, InputError)}):
        raise InputError(listed(problems))
    omissions = sorted({outcome for outcome in outcomes if isinstance(outcome, str)})
    kept = [pair for pair, omission in zip(pairs, outcomes, strict=True) if pair.truth or not omission]
    if not kept:
        raise InputError(f"No pair can be scored. {listed(omissions)} Give other pairs.")
    if omissions:
        run.warn(f"No DSM score: {listed(omissions)}")
    return kept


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
