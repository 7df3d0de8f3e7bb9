"""`adapt`: a network learns from the user's own images, without labels."""

from __future__ import annotations

import os
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import shapely
import torch

from ifma.adaptation.budget import Budget
from ifma.adaptation.curriculum import recipe_for
from ifma.adaptation.holding import Holding, hold_aside
from ifma.adaptation.lesson_crops import LessonCrops
from ifma.adaptation.lessons import REAL
from ifma.adaptation.verdict import BETTER, Trial, verdict
from ifma.errors import InputError
from ifma.jobs.adaptation_folder import AdaptationFolder
from ifma.jobs.curation_inputs import CurationInputs
from ifma.jobs.lesson_making import make_lessons
from ifma.jobs.paths import Paths
from ifma.jobs.run import PathLike, Run
from ifma.jobs.training_runs import (
    carries_on,
    failures_explained,
    fitted_recipe,
    training_figures,
)
from ifma.matching.matcher import load_matcher
from ifma.models.devices import choose_device
from ifma.models.files import load_model, model_path
from ifma.options import COMMANDS, adapting, appearance, learning
from ifma.options.commands import DEVICE
from ifma.progress import Listener
from ifma.training.loop import Trainer
from ifma.training.recipes import Recipe
from ifma.training.rendered_crops import RenderedCrops
from ifma.training.renderer.textures import Textures
from ifma.training.team import Team

_MOST_TEXTURES = 64


def adapt(
    *images: PathLike,
    output: PathLike,
    folder: PathLike | None = None,
    aoi: PathLike | None = None,
    model: PathLike = adapting.MODEL.default,
    teacher: PathLike = adapting.TEACHER.default,
    embedding: PathLike = adapting.EMBEDDING.default,
    minutes: float | None = None,
    steps: int | None = None,
    preset: str = adapting.PRESET.default,
    subset: str = adapting.SUBSET.default,
    loss: str = adapting.LOSS.default,
    editor: str = appearance.EDITOR.default,
    editor_model: str = appearance.EDITOR_MODEL.default,
    most_uploads: int = appearance.MOST_UPLOADS.default,
    variants: PathLike | None = None,
    cover_model: PathLike = appearance.COVER_MODEL.default,
    cover_folder: PathLike | None = None,
    cover_raster: PathLike | None = None,
    cover_classes: str | None = None,
    water: PathLike | None = None,
    trees: PathLike | None = None,
    buildings: PathLike | None = None,
    batch_size: int | None = None,
    crop_height: int | None = None,
    crop_width: int | None = None,
    rate: float | None = None,
    seed: int = learning.SEED.default,
    no_vendor_masks: bool = False,
    rpc: Paths = None,
    band: int | None = None,
    foundation: PathLike | None = None,
    device: str = DEVICE.default,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Curate, label, vary, train and judge in the folder `output`, or carry on there after a stop.

    Raises InputError, or IfmaError if the run diverges.
    """
    options = dict(locals())
    COMMANDS["adapt"].check(**options)
    if loss == "a" and not Path(teacher).is_dir():
        raise InputError(
            "--loss a learns from true disparity. Give its folder as --teacher, or give --loss b."
        )
    if not (minutes or steps) and preset == "auto":
        options["minutes"] = adapting.USUAL_MINUTES
    run, team = Run("adapt", on_event, threads), Team(choose_device(device))
    home = AdaptationFolder(options, run)
    with ExitStack() as files:
        inputs = CurationInputs(options, home.path, files, run)
        # By its bounds, since QGIS hands an area over in a new file each time.
        home.request["aoi"] = inputs.area and shapely.total_bounds(inputs.area.shapes).round(6).tolist()
        with home.claimed(), failures_explained(home, team):
            figures = _adapt(options, inputs, home, team, run)
            outputs = {"output": home.path, **home.files, **home.curation}
            return run.result(outputs, figures, _summary(figures, run), outputs["report"])


def _adapt(options: dict, inputs: CurationInputs, folder: AdaptationFolder, team: Team, run: Run) -> dict:
    foundation = folder.request["foundation"]
    if carries_on(folder, folder.request, options):
        network, notes, state = load_model(folder.files["checkpoint"], foundation)
        recipe = Recipe(**notes["recipe"])
    else:
        network, notes, state = load_model(model_path(os.fspath(options["model"])), foundation)[0], {}, {}
        recipe = recipe_for(options["preset"], options["loss"], network.config.sgm_evidence)
        recipe = fitted_recipe(recipe, options, network.config, team)
    budget = Budget(options["minutes"], folder.seconds, run)
    lessons, figures = make_lessons(options, inputs, folder, budget, network.config.colour)
    holding = hold_aside(lessons, folder.store)
    rehearsal = _rehearsal(holding, folder, recipe) if options["preset"] == "auto" else None
    source = LessonCrops(holding, folder.store, recipe, options["subset"], network.config.colour, rehearsal)

    budget.report(0.4, "Trying the starting model")
    side_px = int(np.clip(180 * (options["minutes"] or adapting.USUAL_MINUTES) ** 0.5, 192, 576))
    trial = Trial(
        [(own.lesson.candidate, source.richest_window(own, side_px)) for own in holding.held], run.threads
    )
    started_s, old = run.seconds(), trial.measure(inputs.student)
    if not notes:
        trial_minutes = (1.3 * (run.seconds() - started_s) + 2) / 60
        recipe = replace(recipe, minutes=recipe.minutes and max(recipe.minutes - trial_minutes, 0.01))
        notes = {"command": "adapt", "request": folder.request, "recipe": asdict(recipe)}
        notes["seconds"] = folder.seconds() - run.seconds()

    torch.manual_seed(recipe.seed)
    torch.set_flush_denormal(True)
    torch.set_num_threads(run.threads)
    trainer = Trainer(network, recipe, source, folder, team, notes, state, run.seconds)
    trainer.run(budget.report, run.threads if team.device.type == "cuda" else max(run.threads // 4, 1))

    run.report(1, "Trying the new model")
    adapted = load_matcher(str(folder.files["model"]), str(team.device), foundation, quick=True)
    before, after = trial.agreements(old, trial.measure(adapted))
    for notice in adapted.notices:
        run.warn(notice)
    return {
        **figures,
        **training_figures(trainer.notes),
        "validation": holding.how,
        "combinations": source.combination_count,
        "verdict": verdict(before, after),
        "unit": trial.unit,
        **after._asdict(),
        **{f"first_{name}": value for name, value in before._asdict().items()},
        "device": adapted.device,
    }


def _rehearsal(holding: Holding, folder: AdaptationFolder, recipe: Recipe) -> RenderedCrops | None:
    """Half of each batch is rendered, with textures from the user's images."""
    windows = {own.name: own for part in holding.training for own in part.lesson.candidate.windows}
    images = (folder.store.look(window, REAL) for window in list(windows.values())[:_MOST_TEXTURES])
    textures, count = Textures.cut_from(image.read(image.box) for image in images), recipe.batch_size // 2
    return RenderedCrops(textures, replace(recipe, batch_size=count)) if count else None


def _summary(figures: dict, run: Run) -> list[str]:
    if figures["best_step"] == 0:
        judged = "Training gained nothing, so the model is the one that it started from."
    elif figures["verdict"] == BETTER:
        judged = "The new model is better than the starting one on these images."
    else:
        judged = f"The new model is {figures['verdict']} on these images. Keep the starting one."
    if figures["verdict"] != BETTER:
        run.warn(f"{judged} More dates, or more minutes, may help.")
    variants = figures["variants"]
    curated = "Of {scored} pairs, {kept} were good enough to teach from. {labelled} were labelled"
    trained = "In {steps:,} steps, the EPE against the teacher went from {first_epe:.3f} to {epe:.3f} px."
    compared = (
        "On {validation}, two measurements of one surface differ by {disagreement:.3f} {unit}, against "
        "{first_disagreement:.3f} before. They share {detail:.3f} {unit} of detail, against "
        "{first_detail:.3f}."
    )
    return [
        curated.format(**figures["pairs"]) + (", by fusing the best." if figures["fused"] else "."),
        f"{variants['accepted']} seasonal variants passed the geometric check, and {variants['rejected']} "
        "did not.",
        *variants["notes"],
        trained.format(**figures),
        compared.format(**figures),
        judged,
    ]
