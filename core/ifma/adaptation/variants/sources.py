"""One way to ask for checked seasonal variants, wherever they come from."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ifma.adaptation.patches import SEASONS, Patch, grey_of, has_colour
from ifma.adaptation.variants.built_in import BuiltInSeasons
from ifma.adaptation.variants.check import GeometricCheck
from ifma.adaptation.variants.drafts import SeasonSource
from ifma.adaptation.variants.folder import FolderSeasons
from ifma.adaptation.variants.gemini import GeminiSeasons
from ifma.errors import InputError
from ifma.options.appearance import EDITOR, EDITOR_MODEL, GEMINI, MOST_UPLOADS


@dataclass(frozen=True)
class Variant:
    """`pixels` are float32 `H x W x 3` in the image's own values, NaN on nodata; None with a `rejection`.

    `trusted` is False on nodata and on blocks that failed the check. `note` says what the source left undone.
    """

    season: str
    pixels: np.ndarray | None
    trusted: np.ndarray
    rejection: str | None = None
    note: str | None = None
    shadow_edges: np.ndarray | None = None


def load_season_source(
    *,
    editor: str = EDITOR.default,
    editor_model: str = EDITOR_MODEL.default,
    most_uploads: int = MOST_UPLOADS.default,
    variants: str | os.PathLike | None = None,
    cache: Path,
    seed: int = 0,
) -> SeasonSource:
    """`cache` is a folder for a hosted editor's answers, made when the first one comes."""
    EDITOR.check(editor)
    if editor != GEMINI:
        return FolderSeasons(variants) if variants else BuiltInSeasons(seed)
    if variants:
        raise InputError(f"--variants and --editor {GEMINI} are two sources of seasons. Give one.")
    return GeminiSeasons(editor_model, Path(cache), seed, most_uploads)


def checked_variants(source: SeasonSource, patch: Patch, cover: np.ndarray) -> list[Variant]:
    """One for each of SEASONS, in order."""
    real, nowhere = patch.read(), np.zeros(patch.box.shape, bool)
    if np.isnan(real[..., 0]).all():
        return [Variant(season, None, nowhere, "The image has no pixels here.") for season in SEASONS]
    check, variants = GeometricCheck(real, cover), []
    for draft in source.drafts(patch, real, cover):
        if draft.pixels is None:
            variants.append(Variant(draft.season, None, nowhere, draft.failure))
            continue
        verdict = check(draft.pixels, draft.shadow_edges)
        pixels = None if verdict.rejection else _like(real, draft.pixels)
        variants.append(
            Variant(draft.season, pixels, verdict.trusted, verdict.rejection, draft.note, draft.shadow_edges)
        )
    return variants


def _like(real: np.ndarray, variant: np.ndarray) -> np.ndarray:
    """With the image's nodata, and grey if that is: an editor may have painted both."""
    pixels = variant if has_colour(real) or not has_colour(variant) else np.dstack([grey_of(variant)] * 3)
    pixels[np.isnan(real[..., 0])] = np.nan
    return pixels
