"""What `train` and `benchmark` both need to open a data set."""

from __future__ import annotations

from pathlib import Path

from ifma.errors import InputError
from ifma.jobs.rectify import rectify
from ifma.jobs.run import PathLike
from ifma.options.learning import RENDERER
from ifma.training.renderer.textures import Textures


def textures_for(dataset: PathLike, textures: PathLike | None) -> Textures | None:
    """None unless the data set is the renderer."""
    if dataset == RENDERER:
        return Textures(Path(textures) if textures else None)
    if textures:
        raise InputError(f"--textures is for the data set '{RENDERER}'. Leave it out.")
    return None


def rectify_with_truth(left: Path, right: Path, reference: Path, folder: Path) -> None:
    """On one core, since pairs are prepared side by side."""
    rectify(left, right, output=folder, reference=reference, threads=1, overwrite=True)
