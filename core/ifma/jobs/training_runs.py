"""What `train` and `adapt` share around the training loop."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from ifma.errors import IfmaError, InputError
from ifma.jobs.run import PathLike
from ifma.matching.matcher import SIZE_STEP
from ifma.models.config import NetworkConfig
from ifma.models.files import read_header
from ifma.options.learning import OVERRIDES, RENDERER
from ifma.training.recipes import Recipe
from ifma.training.run_folder import RunFolder
from ifma.training.team import Team


def as_recorded(source: PathLike | None) -> str | None:
    """Paths are absolute, so that a run can be carried on from any folder."""
    is_path = source and source not in ("default", RENDERER) and Path(source).exists()
    return source and str(Path(source).resolve() if is_path else source)  # type: ignore[return-value]


def carries_on(folder: RunFolder, request: dict, options: dict) -> bool:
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
    check_same_request(folder, read_header(checkpoint)["notes"].get("request", {}), request)
    return True


def check_same_request(folder: RunFolder, earlier: dict, request: dict) -> None:
    if changed := [
        f"{name.replace('_', ' ')} {earlier.get(name)}"
        for name in request
        if earlier.get(name) != request[name]
    ]:
        raise InputError(
            f"{folder.path} holds a run with {', '.join(changed)}. Repeat that to carry on, choose another "
            "folder, or start afresh with --overwrite."
        )


def fitted_recipe(recipe: Recipe, options: dict, config: NetworkConfig, team: Team) -> Recipe:
    """With the options' budget and overrides, and a validation that suits those and the device."""
    overrides = {own.name: options[own.name] for own in OVERRIDES if options[own.name] is not None}
    recipe = replace(recipe.within(options["steps"], options["minutes"]), **overrides)
    if recipe.crop_height % SIZE_STEP or recipe.crop_width % SIZE_STEP:
        raise InputError(f"--crop-height and --crop-width must be multiples of {SIZE_STEP}.")
    pixels = (
        16_000_000
        if team.device.type == "cuda"
        else recipe.validation_pixels
        if config.sgm_evidence
        else 100_000
    )
    # A validation costs no more than a few of the steps between two.
    between = (
        (recipe.steps or 10**9)
        / recipe.validations
        * recipe.batch_size
        * recipe.crop_height
        * recipe.crop_width
    )
    return replace(recipe, validation_pixels=int(min(pixels, max(3 * between, 30_000))))


def training_figures(notes: dict) -> dict:
    first, best = notes["first"], notes["best"]
    figures = {"steps": notes["step"], "best_step": best["step"], "epe": best["epe"], "d1": best["d1"]}
    return figures | {"first_epe": first["epe"], "first_d1": first["d1"], "recipe": notes["recipe"]}


@contextmanager
def failures_explained(folder: RunFolder, team: Team) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise IfmaError(
            f"{team.device} ran out of memory. Give a smaller --batch-size, --crop-height or --crop-width, "
            "with --overwrite."
        ) from error
    except OSError as error:
        raise IfmaError(
            f"The run in {folder.path} stopped ({error}). Check that its disk has room and that its files "
            "can "
            "be reached, and repeat the command."
        ) from error
