"""`train`: a network learns from labelled pairs."""

from __future__ import annotations

import hashlib
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import torch

from ifma.datasets.facts import examine_all
from ifma.datasets.finding import find_dataset
from ifma.datasets.splits import split_pairs
from ifma.datasets.stored_crops import StoredCrops
from ifma.errors import InputError
from ifma.jobs.dataset_inputs import rectify_with_truth, textures_for
from ifma.jobs.run import PathLike, Run
from ifma.jobs.training_runs import (
    as_recorded,
    carries_on,
    failures_explained,
    fitted_recipe,
    training_figures,
)
from ifma.models.building import new_network
from ifma.models.config import ARCHITECTURES, NetworkConfig
from ifma.models.files import load_model, model_path
from ifma.models.network import StereoNetwork
from ifma.options import COMMANDS, learning
from ifma.options.commands import DEVICE
from ifma.options.learning import RENDERER
from ifma.progress import Listener
from ifma.training.batches import CropSource
from ifma.training.loop import Trainer
from ifma.training.recipes import Recipe, choose_recipe
from ifma.training.rendered_crops import RenderedCrops
from ifma.training.run_folder import RunFolder
from ifma.training.team import Team, join_team

# What makes a run the same run. The data set may move, and the device change.
_IDENTITY = (
    "model",
    "architecture",
    "preset",
    "steps",
    "minutes",
    "batch_size",
    "crop_height",
    "crop_width",
    "rate",
    "seed",
)


def train(
    dataset: PathLike,
    *,
    output: PathLike,
    model: PathLike | None = None,
    architecture: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    preset: str = learning.PRESET.default,
    foundation: PathLike | None = None,
    textures: PathLike | None = None,
    batch_size: int | None = None,
    crop_height: int | None = None,
    crop_width: int | None = None,
    rate: float | None = None,
    seed: int = learning.SEED.default,
    device: str = DEVICE.default,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Train in the folder `output`, or carry on there after a stop.

    Raises InputError, or IfmaError if the run diverges.
    """
    options = dict(locals())
    COMMANDS["train"].check(**options)
    if model and architecture:
        raise InputError("--model starts from a model and --architecture from scratch. Give only one.")
    options["model"] = None if architecture else as_recorded(model or "default")
    folder = RunFolder(Path(output).absolute())
    with join_team(device) as team, folder.claimed() if team.leads else nullcontext():
        run = Run("train", on_event if team.leads else None, threads)
        with failures_explained(folder, team):
            return _train(options, folder, team, run)


def _train(options: dict, folder: RunFolder, team: Team, run: Run) -> dict:
    request = {name: options[name] for name in _IDENTITY} | {"processes": team.size}
    resumes = carries_on(folder, request, options)
    torch.manual_seed(options["seed"])
    torch.set_flush_denormal(True)
    run.report(0, "Loading the network")
    network, notes, state = _network(options, folder, resumes)
    recipe = Recipe(**notes["recipe"]) if resumes else _recipe(options, network.config, team)
    if not team.leads:
        team.total([0])  # The first process prepares the pairs for all.
    source, about = _source(options, recipe, network.config, folder, team, run)
    if team.leads:
        team.total([0])
    if resumes and notes["data"] != about["data"]:
        raise InputError(
            f"{folder.path} holds a run on other data than {options['dataset']}. Choose another folder, or "
            "start afresh with --overwrite."
        )
    if team.total([resumes])[0] not in (0, team.size):
        raise InputError(
            f"The processes see different checkpoints in {folder.path}. Give a folder that all share."
        )
    if team.leads and not resumes:
        for path in folder.files.values():
            path.unlink(missing_ok=True)
    notes = notes | {"request": request, "recipe": asdict(recipe), "data": about.pop("data")}
    notes["sources"] = {name: as_recorded(options[name]) for name in ("dataset", "textures", "foundation")}
    is_on_gpu = team.device.type == "cuda"
    # The renderer needs a core of its own; reading pairs needs a part of one.
    loaders = run.threads if is_on_gpu else max(run.threads // 4, 1)
    torch.set_num_threads(max(run.threads // team.size - loaders * (options["dataset"] == RENDERER), 1))
    trainer, resumed_at = (
        Trainer(network, recipe, source, folder, team, notes, state, run.seconds),
        notes.get("step"),
    )
    if trainer.make_inputs.notice:
        run.warn(trainer.make_inputs.notice)
    trainer.run(run.report, loaders)
    return _result(
        trainer.notes, about | {"device": str(team.device), "resumed_at": resumed_at}, folder, team, run
    )


def _network(options: dict, folder: RunFolder, resumes: bool) -> tuple[StereoNetwork, dict, dict]:
    foundation = options["foundation"] and str(options["foundation"])
    if resumes:
        return load_model(folder.files["checkpoint"], foundation)
    if options["architecture"]:
        return new_network(ARCHITECTURES[options["architecture"]], foundation), {}, {}
    return load_model(model_path(options["model"]), foundation)[0], {}, {}


def _recipe(options: dict, config: NetworkConfig, team: Team) -> Recipe:
    recipe = choose_recipe(options["preset"], config.sgm_evidence, bool(options["architecture"]))
    return fitted_recipe(recipe, options, config, team)


def _source(
    options: dict, recipe: Recipe, config: NetworkConfig, folder: RunFolder, team: Team, run: Run
) -> tuple[CropSource, dict]:
    """The crops, and figures about them. 'data' changes when the data do."""
    textures = textures_for(options["dataset"], options["textures"])
    if textures:
        if options["preset"] != "auto":
            raise InputError(
                f"--preset {options['preset']} is for that data set, not the renderer. Leave it out."
            )
        about = {
            "layout": "the renderer",
            "validation": "on other scenes",
            "data": f"{RENDERER} {textures.count}",
        }
        return RenderedCrops(textures, recipe, team.rank), about
    dataset = find_dataset(Path(options["dataset"]).absolute(), folder.path, rectify_with_truth, run)
    for note in dataset.notes:
        run.warn(note)
    split = split_pairs(dataset.pairs, options["preset"])
    if not split.train:
        raise InputError(
            f"{options['dataset']} holds only pairs for validation and testing. Give one with training "
            "pairs (with --preset us3d, Jacksonville's)."
        )
    if not split.validation and len({pair.area for pair in split.train}) < len(split.train):
        run.warn("Several pairs show one area, so the strips kept aside may show ground that was trained on.")
    facts = examine_all(split.train + split.validation, folder.path / "pairs.json", run, team.leads)
    sizes = [(name, own.labelled, own.labels) for name, own in sorted(facts.items())]
    return StoredCrops(split, facts, recipe, config.colour), {
        "layout": dataset.layout,
        "validation": split.how,
        "pairs": {name: len(getattr(split, name)) for name in ("train", "validation", "test")},
        "negative_pairs": sum(own.polarity == "negative" for own in facts.values()),
        "data": hashlib.sha256(repr(sizes).encode()).hexdigest()[:24],
    }


def _result(notes: dict, figures: dict, folder: RunFolder, team: Team, run: Run) -> dict:
    first, best = notes["first"], notes["best"]
    figures |= training_figures(notes)
    pairs = f" (pairs: {figures['pairs']['train']:,})" if "pairs" in figures else ""
    summary = [
        f"Trained on {figures['layout']}{pairs} for {notes['step']:,} steps, validating "
        f"{figures['validation']}.",
        f"Validation EPE went from {first['epe']:.3f} to {best['epe']:.3f} px, and D1 from {first['d1']:.2f} "
        f"to {best['d1']:.2f}%. The model is that of step {best['step']:,}.",
    ]
    if best["step"] == 0:
        run.warn("Training did not lower the validation error, so the model is the one that it started from.")
    outputs = {"output": folder.path, **folder.files}
    if not team.leads:
        return {"outputs": {}, "summary": []}
    return run.result(outputs, figures, summary, outputs["report"])
