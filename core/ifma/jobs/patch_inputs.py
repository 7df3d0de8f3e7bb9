"""Opening what `masks` and `seasons` are given, as patches with the heights that their pixels show."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from ifma.adaptation.patches import PATCH_PX, Patch
from ifma.errors import InputError
from ifma.evaluation.datums import rise_to_datum
from ifma.evaluation.references import HeightRaster
from ifma.geometry.box import Box
from ifma.geometry.placement import WGS84
from ifma.geometry.rays import Rays
from ifma.geometry.rpc import Rpc
from ifma.geometry.viewing import pixel_size_m
from ifma.io.cameras import to_rasterio
from ifma.io.heights import ELLIPSOID, wall_m
from ifma.io.images import Image
from ifma.io.placed import placement_of
from ifma.io.views import View
from ifma.jobs.dsm_inputs import open_views
from ifma.jobs.run import PathLike
from ifma.progress import Progress

_USUAL_PIXEL_M = 0.5
# Towers and pits lie outside the heights that an RPC was fitted to.
_BEYOND_RPC_M = 300


class Surface:
    """A DSM, as images see it."""

    def __init__(self, path: PathLike, files: ExitStack, progress: Progress) -> None:
        image = files.enter_context(Image(path))
        placement = placement_of(image)
        if not (placement and placement.has_degrees):
            raise InputError(f"{image.path} has no CRS that is linked to WGS84. Give a georeferenced DSM.")
        self.raster = HeightRaster(image, placement)
        if self.raster.datum is None:
            progress.warn(
                f"{image.path.name} names no vertical datum, so its heights are taken as ellipsoidal."
            )
        self._to_datum = rise_to_datum(
            ELLIPSOID, image.path, self.raster, placement.degrees(image.box.corners)
        )

    def seen(self, patch: Patch) -> np.ndarray:
        """The ellipsoidal height of what each pixel shows, NaN where the DSM does not say."""
        if patch.camera:
            return self._through(patch.camera, patch.box)
        placement = placement_of(patch.view)
        if not (placement and placement.has_degrees):
            raise InputError(
                f"{patch.view.path} has neither an RPC nor a CRS, so no DSM can be placed on it. Leave out "
                "--dsm."
            )
        return self.raster.seen_through(placement.to(self.raster.placement), patch.box)

    def _through(self, camera: Rpc, box: Box) -> np.ndarray:
        grid = self.raster.placement

        def cells(pixels: np.ndarray, height_m: float) -> np.ndarray:
            return grid.from_map(camera.localise(pixels, height_m)[:, :2], WGS84)

        levels_m = np.add(camera.height_range_m, (-_BEYOND_RPC_M, _BEYOND_RPC_M))
        reach = np.concatenate([cells(box.lattice(3), height_m) for height_m in levels_m])
        window = Box.around(np.nan_to_num(reach, nan=-9).clip(-9, 2**31)).grown(2) & grid.box
        heights_m = self.raster.read(window)
        if np.isnan(heights_m).all():
            return np.full(box.shape, np.nan, np.float32)
        heights_m = heights_m - float(self._to_datum(grid.degrees(window.centre[None]))[0])
        corner, wall = (window.left, window.top), wall_m(grid.cell_m)
        rays = Rays.through(box, lambda pixels, at_m: cells(pixels, at_m) - corner, heights_m, wall)
        return rays.hits_m().astype(np.float32)


class PatchInputs:
    """`patches` lists each image's, without heights; `placed` adds those. `shown` is each one's middle."""

    def __init__(
        self, images: Sequence[PathLike], options: dict, files: ExitStack, progress: Progress
    ) -> None:
        self._progress = progress
        self.views = open_views(images, options | {"no_vendor_masks": False}, files)[0]
        stems = [view.path.stem.lower() for view in self.views]
        for view in self.views:
            if stems.count(view.path.stem.lower()) > 1:
                raise InputError(
                    f"Two images are named {view.path.stem}, and their outputs would be too. Rename one, or "
                    "give them in separate runs."
                )
            for note in view.notes:
                progress.warn(note)
        self.surface = Surface(options["dsm"], files, progress) if options["dsm"] else None
        self.files: list[Path] = [file for view in self.views for file in view.files]
        self.files += self.surface.raster.image.files if self.surface else []
        self.patches = [self._patches_of(view, options["pixel_size"]) for view in self.views]
        self.shown = list(map(_middle, self.patches))
        for view, patches in zip(self.views, self.patches, strict=True):
            if self.surface and not any(np.isfinite(self.surface.seen(own)).any() for own in patches):
                raise InputError(
                    f"{self.surface.raster.path} has no height that {view.path.name} sees. Give a DSM of the "
                    "same place."
                )

    def placed(self, patch: Patch, margin_px: int = 0) -> Patch:
        grown = replace(patch, box=patch.box.grown(margin_px) & patch.view.box)
        return replace(grown, heights_m=self.surface.seen(grown)) if self.surface else grown

    def span(self, index: int) -> tuple[float, float]:
        """An image's part of the progress."""
        return index / len(self.views), (index + 1) / len(self.views)

    def _patches_of(self, view: View, pixel_m: float | None) -> list[Patch]:
        camera, placement = view.camera() if view.has_camera else None, placement_of(view)
        if camera and not pixel_m:
            pixel_m = pixel_size_m(camera, camera.localise(view.box.centre, camera.ground_offset[2]))
        if placement and placement.crs and not pixel_m:
            pixel_m = placement.cell_m
        if not pixel_m:
            self._progress.warn(
                f"{view.path.name} has neither an RPC nor a CRS, so its pixels are taken as {_USUAL_PIXEL_M} "
                "m. --pixel-size says otherwise."
            )
        return [Patch(view, box, pixel_m or _USUAL_PIXEL_M, camera) for box in view.box.tiles(PATCH_PX)]


def _middle(patches: list[Patch]) -> Patch:
    """The most central one that has pixels."""
    view = patches[0].view
    for patch in sorted(patches, key=lambda own: np.hypot(*(own.box.centre - view.box.centre))):
        if not patch.missing().all():
            return patch
    raise InputError(f"{view.path} holds only nodata. Give an image with pixels.")


def placement_like(view: View) -> dict:
    """Keywords that give an output the image's camera and map grid, even if a sidecar held them."""
    if not view.has_camera:
        return view.georeferencing
    return (view.georeferencing if view.crs else {}) | {"rpcs": to_rasterio(view.camera())}
