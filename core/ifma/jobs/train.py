"""`train`: a network learns from labelled pairs."""

from __future__ import annotations

import hashlib
from contextlib import nullcontext
from dataclasses import asdict, replace
from pathlib import Path

import torch

from ifma.datasets.facts import examine_all
from ifma.datasets.finding import find_dataset
from ifma.datasets.splits import split_pairs
from ifma.datasets.stored_crops import StoredCrops
from ifma.errors import IfmaError, InputError
from ifma.jobs.dataset_inputs import rectify_with_truth, textures_for
from ifma.jobs.run import PathLike, Run
from ifma.matching.matcher import SIZE_STEP
from ifma.models.building import new_network
from ifma.models.config import ARCHITECTURES, NetworkConfig
from ifma.models.files import load_model, model_path, read_header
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
_OVERRIDES = ("batch_size", "crop_height", "crop_width", "rate", "seed")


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
    options["model"] = None if architecture else _as_recorded(model or "default")
    folder = RunFolder(Path(output).absolute())
    with join_team(device) as team, folder.claimed() if team.leads else nullcontext():
        run = Run("train", on_event if team.leads else None, threads)
        try:
            return _train(options, folder, team, run)
        except torch.OutOfMemoryError as error:
            raise IfmaError(
                f"{team.device} ran out of memory. Give a smaller --batch-size, --crop-height or "
                "--crop-width, "
                "with --overwrite."
            ) from error
        except OSError as error:
            raise IfmaError(
                f"{folder.path} cannot be written ({error}). Make room, and repeat the command."
            ) from error


def _train(options: dict, folder: RunFolder, team: Team, run: Run) -> dict:
    request = {name: options[name] for name in _IDENTITY} | {"processes": team.size}
    resumes = _resumes(folder, request, options)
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
    notes["sources"] = {name: _as_recorded(options[name]) for name in ("dataset", "textures", "foundation")}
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
    trainer.run(run, loaders)
    return _result(
        trainer.notes, about | {"device": str(team.device), "resumed_at": resumed_at}, folder, team, run
    )


def _as_recorded(source: PathLike | None) -> str | None:
    """Paths are absolute, so that a run can be carried on from any folder."""
    is_path = source and source not in ("default", RENDERER) and Path(source).exists()
    return source and str(Path(source).resolve() if is_path else source)  # type: ignore[return-value]


def _resumes(folder: RunFolder, request: dict, options: dict) -> bool:
    start, checkpoint = Path(options["model"] or "default"), folder.files["checkpoint"]
    if any(path.exists() and start.exists() and path.samefile(start) for path in folder.files.values()):
        raise InputError(f"{start} would be replaced by this run. Choose another folder.")
    if options["overwrite"]:
        return False
    if not checkpoint.exists():
        taken = [path for path in folder.files.values() if path.exists()]
        # A run that was killed before its first checkpoint leaves only its untrained model.
        if taken and not (
            taken[0] == folder.files["model"] and read_header(taken[0])["notes"].get("step") == 0
        ):
            raise InputError(
                f"{taken[0]} already exists. Choose another folder, or replace it with --overwrite."
            )
        return False
    earlier = read_header(checkpoint)["notes"].get("request", {})
    if changed := [
        f"{name.replace('_', ' ')} {earlier.get(name)}"
        for name in request
        if earlier.get(name) != request[name]
    ]:
        raise InputError(
            f"{folder.path} holds a run with {', '.join(changed)}. Repeat that to carry on, choose another "
            "folder, or start afresh with --overwrite."
        )
    return True


def _network(options: dict, folder: RunFolder, resumes: bool) -> tuple[StereoNetwork, dict, dict]:
    foundation = options["foundation"] and str(options["foundation"])
    if resumes:
        return load_model(folder.files["checkpoint"], foundation)
    if options["architecture"]:
        return new_network(ARCHITECTURES[options["architecture"]], foundation), {}, {}
    return load_model(model_path(options["model"]), foundation)[0], {}, {}


def _recipe(options: dict, config: NetworkConfig, team: Team) -> Recipe:
    budget = options["steps"], options["minutes"]
    recipe = choose_recipe(options["preset"], config.sgm_evidence, bool(options["architecture"]), *budget)
    recipe = replace(recipe, **{name: options[name] for name in _OVERRIDES if options[name] is not None})
    if recipe.crop_height % SIZE_STEP or recipe.crop_width % SIZE_STEP:
        raise InputError(f"--crop-height and --crop-width must be multiples of {SIZE_STEP}.")
    pixels = 16_000_000 if team.device.type == "cuda" else 1_000_000 if config.sgm_evidence else 100_000
    # A validation costs no more than a few of the steps between two.
    between = (
        (recipe.steps or 10**9)
        / recipe.validations
        * recipe.batch_size
        * recipe.crop_height
        * recipe.crop_width
    )
    return replace(recipe, validation_pixels=int(min(pixels, max(3 * between, 30_000))))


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
    figures |= {"steps": notes["step"], "best_step": best["step"], "epe": best["epe"], "d1": best["d1"]}
    figures |= {"first_epe": first["epe"], "first_d1": first["d1"], "recipe": notes["recipe"]}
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
