"""The training loop. Given the notes and state of a checkpoint, it carries on from there."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import asdict
from itertools import count

import numpy as np
from torch import Tensor

from ifma.errors import IfmaError
from ifma.matching.inputs import InputMaker
from ifma.models.devices import mixed_precision
from ifma.models.files import save_model
from ifma.models.network import StereoNetwork
from ifma.progress import in_threads
from ifma.training.batches import Batch, CropSource, batch_of
from ifma.training.losses import compact_loss, confidence_loss, masked_mean, sequence_loss
from ifma.training.optimiser import Optimiser
from ifma.training.recipes import Recipe
from ifma.training.run_folder import RunFolder
from ifma.training.self_supervision import self_supervised_loss
from ifma.training.team import Team
from ifma.training.validation import Validation
from ifma.training.watchdog import Watchdog

_LOG_EVERY_S, _SAVE_EVERY_S = 2, 20
# The most of the time that saving and validating may take.
_SAVING_SHARE, _VALIDATING_SHARE = 0.02, 0.1


class Trainer:
    """`notes` go into every model file, with the run's own state. `clock` gives this process's seconds."""

    def __init__(
        self,
        network: StereoNetwork,
        recipe: Recipe,
        source: CropSource,
        folder: RunFolder,
        team: Team,
        notes: dict,
        state: dict[str, Tensor],
        clock: Callable[[], float],
    ) -> None:
        self._network, self._recipe, self._source = network.to(team.device).train(), recipe, source
        self._folder, self._team = folder, team
        self.notes: dict = {
            "step": 0,
            "seconds": 0,
            "progress": 0,
            "first": None,
            "best": None,
            "watchdog": {},
        } | notes
        earlier_s = self.notes["seconds"]
        self._clock = lambda: earlier_s + clock()
        self._optimiser, self._watchdog = (
            Optimiser(network, recipe, state),
            Watchdog(**self.notes["watchdog"]),
        )
        self.make_inputs = InputMaker(network.config, team.device)
        self._validation = Validation(source.held_out(), self.make_inputs, team)
        self._losses: list[float] = []
        self._next_log_s = self._next_save_s = 0.0

    def run(self, report: Callable[[float, str], None], loaders: int) -> None:
        """Raises IfmaError when the run diverges."""
        notes, shared = self.notes, self._team.sharing_gradients(self._network)
        if self._team.leads:
            self._folder.forget_after(notes["step"] if notes["first"] else -1)
        if notes["first"] is None:
            before_s = self._clock()
            self._validate()
            # One easy or unlabelled batch would set a standard that the others cannot meet.
            self._watchdog.recent_px = notes["last"]["epe"]
            validation_s = self._team.total([self._clock() - before_s])[0] / self._team.size
            notes |= {"began_s": self._clock(), "validation_s": validation_s}
            self._save()
        validations = self._recipe.validations
        if self._recipe.minutes:
            validations = max(
                min(validations, int(_VALIDATING_SHARE * 60 * self._recipe.minutes / notes["validation_s"])),
                1,
            )
        with closing(in_threads(self._batch, count(notes["step"]), loaders)) as batches:
            while notes["progress"] < 1:
                best = notes["best"]
                report(notes["progress"], f"Training: best EPE {best['epe']:.3f} px, at step {best['step']}")
                marks = int(notes["progress"] * validations)
                self._step(shared, next(batches))
                is_marked = int(notes["progress"] * validations) > marks
                if is_marked or self._clock() > self._next_log_s:
                    self._log_losses()
                if is_marked:
                    self._validate()
                if notes["progress"] >= 1 or (
                    not self._watchdog.bad_steps and (is_marked or self._clock() > self._next_save_s)
                ):
                    self._save()
        report(1, "Finished")

    def _batch(self, step: int) -> Batch:
        rng = np.random.default_rng([self._recipe.seed, self._team.rank, 0, step])
        return batch_of(rng, self._source.crops(rng, step), self._source.most_candidates, self.make_inputs)

    def _step(self, network: Callable, batch: Batch) -> None:
        recipe, notes, (inputs, truth, visible, _, weights) = self._recipe, self.notes, batch
        # Whatever the recipe: only its own loss reaches the compact network's scores of the candidates.
        is_compact = self._network.config.sgm_evidence
        with mixed_precision(self._team.device):
            prediction = network(inputs, not is_compact)
        loss = (compact_loss if is_compact else sequence_loss)(prediction, truth, weights)
        loss = recipe.label_weight * loss + self_supervised_loss(prediction, batch, recipe, is_compact)
        (loss + recipe.label_weight * confidence_loss(prediction, truth, visible)).backward()
        is_finite = self._optimiser.step(recipe.rate_at(notes["step"], notes["progress"]))
        error_px = masked_mean((prediction.disparity.detach() - truth.nan_to_num()).abs(), truth.isfinite())
        notes["step"] += 1
        # Every process must decide alike, so all go by the means.
        sums = self._team.total([loss.item(), error_px.item(), self._progress()])
        mean_loss, mean_error_px, notes["progress"] = (total / self._team.size for total in sums)
        self._losses += [mean_loss] if math.isfinite(mean_loss) else []
        self._watchdog.watch(mean_error_px, is_finite)
        if self._watchdog.has_diverged:
            self._give_up()

    def _progress(self) -> float:
        """From 0 to 1, by steps or by time, which must leave room for the last validation."""
        recipe, notes = self._recipe, self.notes
        by_steps = notes["step"] / recipe.steps if recipe.steps else 0
        if recipe.minutes is None:
            return by_steps
        room_s = 60 * recipe.minutes - notes["began_s"] - notes["validation_s"]
        spent_s = self._clock() - notes["began_s"]
        return min(max(by_steps, (spent_s + spent_s / notes["step"]) / room_s), 1) if room_s > 0 else 1

    def _validate(self) -> None:
        notes, (scores, png) = self.notes, self._validation.score(self._network)
        if not math.isfinite(scores["epe"]) or (
            notes["first"] and scores["epe"] > 10 * notes["first"]["epe"] + 10
        ):
            self._give_up()
        notes["last"] = {"step": notes["step"], **scores}
        notes["first"] = notes["first"] or notes["last"]
        is_best = notes["best"] is None or scores["epe"] < notes["best"]["epe"]
        notes["best"] = notes["last"] if is_best else notes["best"]
        if self._team.leads:
            if is_best:
                save_model(self._folder.files["model"], self._network, notes)
            self._folder.replace("samples", png)
            self._log(scores)

    def _log_losses(self) -> None:
        if self._losses and self._team.leads:
            self._log(
                {
                    "loss": float(np.mean(self._losses)),
                    "rate": self._recipe.rate_at(self.notes["step"], self.notes["progress"]),
                }
            )
        self._losses, self._next_log_s = [], self._clock() + _LOG_EVERY_S

    def _log(self, figures: dict) -> None:
        self._folder.log({"step": self.notes["step"], "seconds": round(self._clock(), 1), **figures})

    def _save(self) -> None:
        started = time.monotonic()
        self.notes |= {
            "seconds": self._clock(),
            "watchdog": asdict(self._watchdog),
            "saved_step": self.notes["step"],
        }
        if self._team.leads:
            save_model(self._folder.files["checkpoint"], self._network, self.notes, self._optimiser.state)
        self._next_save_s = self._clock() + max(_SAVE_EVERY_S, (time.monotonic() - started) / _SAVING_SHARE)

    def _give_up(self) -> None:
        files, notes = self._folder.files, self.notes
        if notes["best"] is None:
            raise IfmaError("The model to start from gives no finite disparities. Start from another.")
        raise IfmaError(
            f"Training diverged at step {notes['step']}. {files['checkpoint']} is from step "
            f"{notes['saved_step']}, "
            f"before that, and {files['model']} is the best model. Train on from it in a new folder, with a "
            f"--rate below {self._recipe.rate:g}."
        )
