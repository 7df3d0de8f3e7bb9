"""A satellite image as delivered, with its camera, its masks and when it was taken."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.enums import ColorInterp, MaskFlags

from ifma.errors import InputError
from ifma.geometry.box import Box
from ifma.geometry.rpc import Rpc
from ifma.io.acquisition import acquired
from ifma.io.bands import is_transparency, visible_bands
from ifma.io.fitting import centre_on_map, is_on_map, looks_elsewhere
from ifma.io.images import Image
from ifma.io.masks import Mask, UnplacedMaskError, given_mask, vendor_mask
from ifma.io.opening import check_photograph
from ifma.io.products import image_in


@dataclass(frozen=True)
class Source:
    """How to open a view.

    `band` counts from 1. `masks` are in its own pixels, and not 0 where it is unusable.
    """

    path: Path
    rpc: Path | None = None
    band: int | None = None
    masks: tuple[Path, ...] = ()
    vendor_masks: bool = True


class View(Image):
    """Masked pixels read as NaN. `files` lists everything that the pixels and the camera depend on.

    `acquired` is in UTC, at midnight if only the day is known. `notes` say what was applied unasked.
    """

    def __init__(self, source: Source) -> None:
        self.source = source
        self.notes: list[str] = []
        self._masks: list[Mask] = []
        super().__init__(image_in(Path(source.path)))
        with ExitStack() as files:
            files.callback(super().__exit__)
            self.acquired = acquired(self.path.name, self.tags, self._dataset.tags(ns="IMAGERY"))
            self._choose_bands()
            self._open_masks(files)
            if self._product:
                self.files += filter(None, [self._product.index, self._product.rpc])
            if self.has_camera:
                self._vet_camera()
            self.files = list(dict.fromkeys(self.files + [file for m in self._masks for file in m.files]))
            self._open_files = files.pop_all()

    def __exit__(self, *_: object) -> None:
        self._open_files.close()

    def __reduce__(self) -> tuple:
        return View, (self.source,)

    def read(self, box: Box, colour: bool = False) -> np.ndarray:
        values = super().read(box, colour)
        for mask in self._masks:
            values[mask.unusable(box)] = np.nan
        return values

    def _check_header(self) -> None:
        check_photograph(self.path, self._dataset)
        super()._check_header()

    def _rpc_file(self) -> Path | None:
        given = self.source.rpc and Path(self.source.rpc)
        # An image given as its own RPC keeps its sidecars and its place in its scene.
        if given and given.resolve() not in (self.path.resolve(), Path(self.source.path).resolve()):
            return given
        return super()._rpc_file()

    def _choose_bands(self) -> None:
        dataset, chosen = self._dataset, self.source.band
        if chosen is None:
            self.bands, is_colour = visible_bands(self.path.name, dataset)
        elif 1 <= chosen <= dataset.count:
            self.bands, is_colour = [chosen], False
        else:
            raise InputError(f"{self.path} has no band {chosen}. Give a --band from 1 to {dataset.count}.")
        self._colour_bands = [0, 1, 2] if is_colour and len(self.bands) == 3 else []
        self._scale, self._offset = dataset.scales[self.bands[0] - 1], dataset.offsets[self.bands[0] - 1]
        unused = dataset.count - len(self.bands)
        if ColorInterp.alpha in dataset.colorinterp:
            # GDAL masks by any band tagged as alpha, and ignores a real one beside a nodata value.
            self._masked &= not any(MaskFlags.alpha in flags for flags in dataset.mask_flag_enums)
            alpha = dataset.colorinterp.index(ColorInterp.alpha) + 1
            if is_transparency(self, alpha):
                self._masks.append(Mask([], lambda box: self.stored(box, [alpha])[0] == 0))
                unused -= 1
            else:
                self.notes.append(f"Band {alpha} of {self.path.name} is tagged as alpha, but holds an image.")
        if chosen is None and unused > 0:
            listed = ", ".join(map(str, self.bands))
            self.notes.append(f"Of {self.path.name}, bands {listed} are used. --band chooses another.")

    def _open_masks(self, files: ExitStack) -> None:
        self._masks += [given_mask(Path(path), self, files) for path in self.source.masks]
        try:
            if self.source.vendor_masks and (mask := vendor_mask(self, self._product, files)):
                self._masks.append(mask)
                self.notes.append(f"The vendor's cloud mask {mask.files[0].name} is applied.")
        except UnplacedMaskError as reason:
            self.notes.append(f"{reason} Give one with --mask.")

    def _vet_camera(self) -> None:
        stated = self._stated_rpc(self._rpc_file())
        camera, notes = self._fitted(stated)
        self.files += stated.files
        self.notes += notes
        if witness := self._contradicting(camera):
            named = self.source.rpc or "Its RPC"
            self.notes.append(
                f"{named} puts {self.path.name} far from where {witness} does. Check that it is this image's."
            )

    def _contradicting(self, camera: Rpc) -> str | None:
        """What else places the image, and somewhere else. Either may be the wrong one."""
        # A grid that is turned is GDAL's guess from a raw scene's corners, and can be 500 m out.
        if (
            is_on_map(self.crs)
            and self.transform.b == self.transform.d == 0
            and not self.transform.is_identity
        ):
            centre = centre_on_map(self.box, self.crs, self.transform)
            return "its map grid" if looks_elsewhere(camera, self.box, centre) else None
        if not (self.source.rpc and self._carries_rpc):
            return None
        try:
            own, _ = self._fitted(self._stated_rpc(None))
        except InputError:
            return None  # A broken RPC is what --rpc is there to replace.
        centre = own.localise(self.box.centre, camera.ground_offset[2])[:2]
        return "its own RPC" if looks_elsewhere(camera, self.box, centre) else None
