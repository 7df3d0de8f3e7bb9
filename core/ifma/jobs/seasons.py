"""`seasons`: each image in four seasons, with its geometry checked."""

from __future__ import annotations

from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ifma.adaptation.cover.sources import CoverSource, load_cover_source
from ifma.adaptation.patches import SEASONS, Patch
from ifma.adaptation.variants.drafts import SeasonSource
from ifma.adaptation.variants.folder import SEASON_TAG, SHADOW_EDGES
from ifma.adaptation.variants.photographs import Stretch
from ifma.adaptation.variants.sources import Variant, checked_variants, load_season_source
from ifma.evaluation.tables import write_csv
from ifma.io.outputs import staged
from ifma.io.rasters import StreamedRaster, bounded_cache
from ifma.jobs.patch_inputs import PatchInputs, placement_like
from ifma.jobs.paths import Paths
from ifma.jobs.picture_sheet import PictureSheet
from ifma.jobs.run import PathLike, Run
from ifma.options import COMMANDS
from ifma.options.appearance import (
    COVER_MODEL,
    COVER_OPTIONS,
    EDITOR,
    EDITOR_MODEL,
    MOST_UPLOADS,
    SEASON_OPTIONS,
)
from ifma.options.commands import DEVICE
from ifma.options.learning import SEED
from ifma.progress import Listener

_RASTERS = (*SEASONS, SHADOW_EDGES)
_COLUMNS = ("image", "season", "left_px", "top_px", "width_px", "height_px", "reason")


def seasons(
    image: PathLike,
    *more: PathLike,
    output: PathLike,
    dsm: PathLike | None = None,
    editor: str = EDITOR.default,
    editor_model: str = EDITOR_MODEL.default,
    most_uploads: int = MOST_UPLOADS.default,
    variants: PathLike | None = None,
    dry_run: bool = False,
    cover_model: PathLike = COVER_MODEL.default,
    cover_folder: PathLike | None = None,
    cover_raster: PathLike | None = None,
    cover_classes: str | None = None,
    water: PathLike | None = None,
    trees: PathLike | None = None,
    buildings: PathLike | None = None,
    seed: int = SEED.default,
    pixel_size: float | None = None,
    rpc: Paths = None,
    band: int | None = None,
    device: str = DEVICE.default,
    threads: int | None = None,
    overwrite: bool = False,
    on_event: Listener | None = None,
) -> dict:
    """Write each IMAGE_spring.tif and so on, rejections.csv, sheet.jpg and report.json into `output`."""
    options = dict(locals())
    COMMANDS["seasons"].check(**options)
    run, folder = Run("seasons", on_event, threads), Path(output).absolute()
    chosen = {own.name: options[own.name] for own in SEASON_OPTIONS}
    source = load_season_source(**chosen, cache=folder / "editor_cache", seed=seed)
    with bounded_cache(), ExitStack() as files:
        inputs = PatchInputs([image, *more], options, files, run)
        patches = [patch for own in inputs.patches for patch in own]
        uploads = source.uploads(patches)
        if dry_run:
            return run.result({}, {"uploads": uploads}, [f"{uploads} images would be uploaded."])
        announcement = source.announce(patches)
        cover = load_cover_source(**{own.name: options[own.name] for own in COVER_OPTIONS}, device=device)
        outputs = {
            "report": folder / "report.json",
            "rejections": folder / "rejections.csv",
            "sheet": folder / "sheet.jpg",
        }
        for number, view in enumerate(inputs.views, 1):
            outputs |= {f"{own}_{number}": folder / f"{view.path.stem}_{own}.tif" for own in _RASTERS}
        paths = files.enter_context(staged(outputs, [*inputs.files, *cover.files, *source.files], overwrite))
        if announcement:
            run.warn(announcement)
        writer = _Writer(inputs, cover, source, run)
        images = [
            {
                "image": str(view.path),
                "trusted": writer.write(index, [paths[f"{own}_{index + 1}"] for own in _RASTERS]),
            }
            for index, view in enumerate(inputs.views)
        ]
        writer.sheet.write(paths["sheet"])
        write_csv(paths["rejections"], _COLUMNS, writer.rejections)
        counts = {"accepted": writer.accepted, "rejected": len(writer.rejections), "uploads": uploads}
        figures = {
            "source": source.name,
            "cover_source": cover.name,
            "seed": seed,
            **counts,
            "images": images,
        }
        return run.result({"output": folder, **outputs}, figures, writer.summary(), paths["report"])


@dataclass
class _Writer:
    inputs: PatchInputs
    cover: CoverSource
    source: SeasonSource
    run: Run
    sheet: PictureSheet = field(default_factory=PictureSheet)
    rejections: list[tuple] = field(default_factory=list)
    accepted: int = 0

    def write(self, index: int, paths: list[Path]) -> dict[str, float]:
        """One image's variants, NaN where rejected. Gives the trusted percentage of each."""
        view, patches = self.inputs.views[index], self.inputs.patches[index]
        bands = ["red", "green", "blue"] if len(view.bands) == 3 else ["grey"]
        made = self.run.map(self._variants, patches, self.inputs.span(index), "Making seasons")
        trusted = dict.fromkeys(SEASONS, 0)
        with ExitStack() as files:
            layout = view.box, np.float32, bands, "", placement_like(view), "average"
            rasters = [files.enter_context(closing(StreamedRaster(path, *layout))) for path in paths[:-1]]
            edges = StreamedRaster(
                paths[-1], view.box, np.uint8, ["A bit for each season"], "", placement_like(view)
            )
            files.callback(edges.close)
            for patch, variants in zip(patches, made, strict=True):
                for raster, variant in zip(rasters, variants, strict=False):
                    self._note(patch, variant)
                    trusted[variant.season] += int(variant.trusted.sum())
                    if variant.pixels is not None:
                        pixels = variant.pixels if len(bands) == 3 else variant.pixels.mean(2, keepdims=True)
                        raster.write(patch.box, pixels.transpose(2, 0, 1))
                edges.write(patch.box, _edge_bits(patch, variants))
                if patch is self.inputs.shown[index]:
                    self.sheet.add_row(_pictures(patch, variants))
            for raster, season in zip(rasters, SEASONS, strict=True):
                raster.tag({SEASON_TAG: season})
                raster.finish()
            edges.finish()
        return {season: round(100 * count / view.box.area, 2) for season, count in trusted.items()}

    def summary(self) -> list[str]:
        made = self.accepted + len(self.rejections)
        checked = f"{self.accepted} of {made} variants of patches passed the geometric check."
        if not self.rejections:
            return [checked]
        if not self.accepted:
            self.run.warn("No variant passed, so the images written are empty. See rejections.csv.")
        image, season, *_, reason = self.rejections[0]
        return [checked, f"The first to fail was {season} in {image}. {reason}"]

    def _variants(self, patch: Patch) -> list[Variant]:
        """No variants for a patch without pixels."""
        if patch.missing().all():
            return []
        grown = self.inputs.placed(patch, self.source.margin_px)
        inner = patch.box.within(grown.box)
        return [_cropped(own, inner) for own in checked_variants(self.source, grown, self.cover.cover(grown))]

    def _note(self, patch: Patch, variant: Variant) -> None:
        box = patch.box
        if variant.note:
            self.run.warn(f"{variant.note} --dsm gives them.")
        if variant.rejection:
            place = box.left, box.top, box.width, box.height
            self.rejections.append((patch.view.path.name, variant.season, *place, variant.rejection))
        else:
            self.accepted += 1


def _cropped(variant: Variant, inner: tuple[slice, slice]) -> Variant:
    pixels, edges = (None if own is None else own[inner] for own in (variant.pixels, variant.shadow_edges))
    return replace(variant, pixels=pixels, trusted=variant.trusted[inner], shadow_edges=edges)


def _edge_bits(patch: Patch, variants: list[Variant]) -> np.ndarray:
    bits = np.zeros(patch.box.shape, np.uint8)
    for bit, variant in enumerate(variants):
        if variant.shadow_edges is not None:
            bits[variant.shadow_edges] |= 1 << bit
    return bits


def _pictures(patch: Patch, variants: list[Variant]) -> list[tuple[str, np.ndarray]]:
    stretch, real = Stretch.of(patch), patch.read()
    made = [
        (f"{own.season}: rejected", real * np.nan) if own.pixels is None else (own.season, own.pixels)
        for own in variants
    ]
    return [(caption, stretch.to_bytes(pixels)) for caption, pixels in [(patch.view.path.name, real), *made]]
