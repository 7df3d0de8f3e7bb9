"""`adapt`: a network learns from the user's own images, without labels."""

from __future__ import annotations

import hashlib
import os
import shutil
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import shapely
import torch

from ifma.adaptation.budget import Budget
from ifma.adaptation.contact_sheet import contact_sheet, write_table
from ifma.adaptation.cover.sources import load_cover_source
from ifma.adaptation.curation import Scored, none_kept
from ifma.adaptation.curriculum import recipe_for
from ifma.adaptation.holding import Holding, hold_aside
from ifma.adaptation.lesson_crops import LessonCrops
from ifma.adaptation.lessons import Lesson, LessonStore
from ifma.adaptation.variants.sources import load_season_source
from ifma.adaptation.verdict import BETTER, Trial, verdict
from ifma.errors import InputError
from ifma.files import replace_whole
from ifma.jobs.curation_inputs import CurationInputs, curation_files
from ifma.jobs.dsm_inputs import Paths
from ifma.jobs.lesson_making import LessonMaker
from ifma.jobs.run import PathLike, Run, matcher_figures
from ifma.jobs.training_runs import (
    as_recorded,
    carries_on,
    check_same_request,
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
from ifma.training.run_folder import RunFolder
from ifma.training.team import Team

# A run may carry on with others of these; and the lessons do not depend on the second kind.
_INCIDENTAL = ("output", "device", "threads", "overwrite", "on_event", "most_uploads")
_TRAINING_ONLY = ("steps", "preset", "subset", "loss", "batch_size", "crop_height", "crop_width", "rate")
# The share of the time by which the pairs must have been scored.
_CURATED = 0.15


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
    run, home = Run("adapt", on_event, threads), RunFolder(Path(output).absolute())
    team = Team(choose_device(device))
    with ExitStack() as files:
        inputs = CurationInputs(options, home.path, files, run)
        with home.claimed(), failures_explained(home, team):
            return _Adaptation(options, inputs, home, team, run).result()


class _Adaptation:
    def __init__(
        self, options: dict, inputs: CurationInputs, folder: RunFolder, team: Team, run: Run
    ) -> None:
        self._options, self._inputs, self._folder, self._team, self._run = options, inputs, folder, team, run
        self._store = LessonStore(folder.path / "lessons")
        self._outputs = curation_files(folder.path)
        self._request = {name: _recorded(value) for name, value in options.items() if name not in _INCIDENTAL}
        # By its bounds, since QGIS hands an area over in a new file each time.
        self._request["aoi"] = inputs.area and shapely.total_bounds(inputs.area.shapes).round(6).tolist()
        resumes = carries_on(folder, self._request, options)
        source = folder.files["checkpoint"] if resumes else model_path(os.fspath(options["model"]))
        self._network, notes, self._state = load_model(source, self._request["foundation"])
        self._notes, self._state = (notes, self._state) if resumes else ({}, {})
        config = self._network.config
        recipe = recipe_for(options["preset"], options["loss"], config.sgm_evidence)
        self._recipe = Recipe(**notes["recipe"]) if resumes else fitted_recipe(recipe, options, config, team)

    def result(self) -> dict:
        lessons, figures = self._lessons()
        holding = hold_aside(lessons, self._store)
        source = self._crop_source(holding)
        side_px = int(min(max(180 * (self._options["minutes"] or 10) ** 0.5, 192), 576))
        trial = Trial(
            [(own.lesson.candidate, source.richest_window(own, side_px)) for own in holding.held],
            self._run.threads,
        )
        self._budget.report(0.4, "Trying the starting model")
        started = time.perf_counter()
        old = trial.measure(self._inputs.student)
        notes = self._train(source, 1.3 * (time.perf_counter() - started) + 2)
        self._run.report(0.99, "Trying the new model")
        adapted = load_matcher(
            str(self._folder.files["model"]), str(self._team.device), self._request["foundation"]
        )
        before, after = trial.agreements(old, trial.measure(adapted))
        figures |= training_figures(notes) | {
            "validation": holding.how,
            "combinations": source.combination_count,
        }
        figures |= {"verdict": verdict(before, after), "unit": trial.unit, **after._asdict()}
        figures |= {f"first_{name}": value for name, value in before._asdict().items()}
        figures["device"] = matcher_figures(adapted.name, adapted.device, adapted.notices, self._run)[0][
            "device"
        ]
        outputs = {"output": self._folder.path, **self._folder.files, **self._outputs}
        return self._run.result(outputs, figures, _summary(figures, self._run), outputs["report"])

    def _lessons(self) -> tuple[list[Lesson], dict]:
        options, store = self._options, self._store
        covers = load_cover_source(
            **{own.name: options[own.name] for own in appearance.COVER_OPTIONS}, device=options["device"]
        )
        seasons = load_season_source(
            **{own.name: options[own.name] for own in appearance.SEASON_OPTIONS},
            cache=self._folder.path / "editor_cache",
            seed=options["seed"],
        )
        pairs, mark_time = self._curate([*self._inputs.files, *covers.files, *seasons.files])
        maker = LessonMaker(store, self._budget, self._network.config.colour, mark_time)
        if not (lessons := maker.label(pairs, self._inputs)):
            raise InputError(
                "The teacher is sure of too few pixels to teach from. Add clear views, or give a stronger "
                "--teacher."
            )
        maker.classify(lessons, covers)
        counts = {
            "scored": len(pairs),
            "kept": sum(not pair.rejection for pair in pairs),
            "teaching": sum(lesson.teaches for lesson in lessons),
            "labelled": len(lessons),
        }
        variants = (
            {"accepted": 0, "rejected": {}, "notes": []}
            if options["subset"] == "S1"
            else maker.vary(lessons, seasons)
        )
        return lessons, {"pairs": counts, "fused": any(own.is_fused for own in lessons), "variants": variants}

    def _curate(self, files: list[Path]) -> tuple[list[Scored], Callable[[], None]]:
        """The folder is left as it was until there is something to teach from."""
        store, stamps = (
            self._store,
            [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files if path.exists()],
        )
        request = {name: value for name, value in self._request.items() if name not in _TRAINING_ONLY}
        data = hashlib.sha256(ascii(stamps).encode()).hexdigest()[:24]
        earlier = None if self._options["overwrite"] else store.recall("run")
        earlier_s = earlier["seconds"] if earlier else 0
        self._budget = Budget(self._options["minutes"], lambda: earlier_s + self._run.seconds(), self._run)

        def mark_time() -> None:
            store.note("run", {"request": request, "data": data, "seconds": self._budget.clock()})

        if earlier:
            check_same_request(self._folder, earlier["request"], request)
            if earlier["data"] != data:
                raise InputError(
                    f"The files that {self._folder.path} was begun with have changed. Choose another "
                    "folder, or "
                    "start afresh with --overwrite."
                )
            return [Scored.from_record(record) for record in store.recall("curation")], mark_time
        self._check_free()
        pairs = self._inputs.curate(self._budget, _CURATED)
        if all(pair.rejection for pair in pairs):
            raise none_kept(pairs)
        if store.folder.exists():
            shutil.rmtree(store.folder)
        for path in self._folder.files.values():
            path.unlink(missing_ok=True)
        store.note("curation", [pair.record() for pair in pairs])
        mark_time()
        write_table(self._outputs["table"], pairs)
        replace_whole(self._outputs["contact_sheet"], contact_sheet(pairs))
        return pairs, mark_time

    def _check_free(self) -> None:
        lessons = self._store.folder
        if lessons.exists() and any(lessons.iterdir()) and not (lessons / "curation.json").exists():
            raise InputError(f"{lessons} is not from an earlier run. Move it, or choose another folder.")
        taken = [
            path for path in (*self._outputs.values(), self._folder.files["checkpoint"]) if path.exists()
        ]
        if taken and not self._options["overwrite"]:
            raise InputError(
                f"{taken[0]} already exists. Choose another folder, or replace it with --overwrite."
            )

    def _crop_source(self, holding: Holding) -> LessonCrops:
        options, recipe = self._options, self._recipe
        rehearses = options["preset"] == "auto" and recipe.batch_size > 1 and not os.environ.get("NOREH")
        rehearsal = RenderedCrops(Textures(None), replace(recipe, batch_size=1)) if rehearses else None
        return LessonCrops(
            holding, self._store, recipe, options["subset"], self._network.config.colour, rehearsal
        )

    def _train(self, source: LessonCrops, reserve_s: float) -> dict:
        """`reserve_s` of the run's time is left for what follows."""
        recipe, run, notes = self._recipe, self._run, self._notes
        if not notes:
            recipe = replace(recipe, minutes=recipe.minutes and max(recipe.minutes - reserve_s / 60, 0.01))
            notes = {"command": "adapt", "request": self._request, "recipe": asdict(recipe)}
            notes["seconds"] = self._budget.clock() - run.seconds()
        torch.manual_seed(recipe.seed)
        torch.set_flush_denormal(True)
        torch.set_num_threads(run.threads)
        trainer = Trainer(
            self._network, recipe, source, self._folder, self._team, notes, self._state, run.seconds
        )
        trainer.run(
            self._budget.report, run.threads if self._team.device.type == "cuda" else max(run.threads // 4, 1)
        )
        return trainer.notes


def _recorded(value: object) -> object:
    if isinstance(value, list | tuple):
        return [_recorded(part) for part in value]
    return as_recorded(value) if isinstance(value, str | os.PathLike) else value


def _summary(figures: dict, run: Run) -> list[str]:
    pairs, variants = figures["pairs"], figures["variants"]
    compared = (
        "On {validation}, two measurements of one surface differ by {disagreement:.3f} {unit}, against "
        "{first_disagreement:.3f} before, and share {detail:.3f} {unit} of detail, against "
        "{first_detail:.3f}."
    ).format(**figures)
    if figures["best_step"] == 0:
        judged = "Training gained nothing, so the model is the one that it started from."
    elif figures["verdict"] == BETTER:
        judged = "The new model is better than the starting one on these images."
    else:
        judged = (
            f"The new model is not better on these images, but {figures['verdict']}. Keep the starting one."
        )
    if figures["verdict"] != BETTER:
        run.warn(f"{judged} More dates, or more minutes, may help.")
    return [
        f"Of {pairs['scored']} pairs, {pairs['kept']} were good enough to teach from, and "
        f"{pairs['labelled']} were "
        f"labelled{' by fusing the best' * figures['fused']}.",
        f"{variants['accepted']} seasonal variants passed the geometric check, and "
        f"{sum(variants['rejected'].values())} did not.",
        *variants["notes"],
        "After {steps:,} steps, the EPE against the teacher went from {first_epe:.3f} to {epe:.3f} px.".format(
            **figures
        ),
        compared,
        judged,
    ]
