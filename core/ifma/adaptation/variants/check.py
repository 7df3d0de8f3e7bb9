"""Whether a variant kept its source's geometry. Gradients are compared outside water and trees."""

from __future__ import annotations

from dataclasses import dataclass

import cv2
import numpy as np

from ifma.adaptation.patches import BUILDINGS, TREES, WATER, grey_of

MOST_SHIFT_PX, MOST_BLOCK_SHIFT_PX, LEAST_CORRELATION = 0.5, 1.0, 0.3
MOST_FAILED_SHARE, LEAST_KEPT_EDGES = 0.1, 0.8
# A block is two cells by two.
_CELL_PX, _REACH_PX = 32, 4
_LEAST_USABLE_SHARE, _LEAST_TEXTURE = 0.25, 0.05
_LEAST_EDGE_PIXELS = 50
# Along a straight edge every shift fits alike, and the smallest must win.
_COST_PER_PX = 0.015


@dataclass(frozen=True)
class Verdict:
    trusted: np.ndarray
    rejection: str | None = None


class GeometricCheck:
    """Images are `H x W x 3` with NaN nodata. One check serves all the variants of a source."""

    def __init__(self, source: np.ndarray, cover: np.ndarray) -> None:
        self._valid = np.isfinite(source[..., 0])
        self._usable = _inside(self._valid) & (cover != WATER) & (cover != TREES)
        gradients = _gradients(source)
        self._relief = _relief(gradients)
        is_built = cv2.dilate((cover == BUILDINGS).view(np.uint8), np.ones((7, 7))) > 0
        self._edges = _edges(gradients, 1.6, 2.4) & is_built

    def __call__(self, variant: np.ndarray, shadow_edges: np.ndarray | None = None) -> Verdict:
        """Known `shadow_edges` are left out: on smooth ground they would be all that there is to match."""
        nowhere = np.zeros(self._valid.shape, bool)
        if variant.shape[:2] != nowhere.shape:
            return Verdict(nowhere, "It is not of the image's size.")
        present = np.isfinite(variant[..., 0])
        usable, gradients = self._usable & _inside(present), _gradients(variant)
        if shadow_edges is not None:
            usable &= ~shadow_edges
        first, second = self._relief * usable, _relief(gradients) * usable
        energy, share = _block_means(first * first), _block_means(usable.astype(np.float32))
        tested = (share >= _LEAST_USABLE_SHARE) & (energy > _LEAST_TEXTURE**2 * share)
        if not tested.any():
            return Verdict(nowhere, "Nothing can be checked: it shows no texture outside water and trees.")
        failed = tested & _unmatched_blocks(first, second, energy)
        if (shift_px := _global_shift_px(first, second)) > MOST_SHIFT_PX:
            how = (
                f"is shifted by {shift_px:.1f} px"
                if shift_px < _CELL_PX
                else "does not line up with the image"
            )
            return Verdict(nowhere, f"It {how}.")
        if (failed_share := failed.sum() / tested.sum()) > MOST_FAILED_SHARE:
            return Verdict(nowhere, f"{failed_share:.0%} of its blocks moved or changed beyond matching.")
        if (edges := self._edges & usable).sum() >= _LEAST_EDGE_PIXELS:
            # The 3 x 3 neighbours are those within 1.5 px.
            near = cv2.dilate(_edges(gradients, 0.6, 0.9).view(np.uint8), np.ones((3, 3)))
            if (kept := near[edges].mean()) < LEAST_KEPT_EDGES:
                return Verdict(nowhere, f"Only {kept:.0%} of the buildings' edges stayed in place.")
        return Verdict(self._valid & present & ~_pixels_of(failed, nowhere.shape))


def _inside(valid: np.ndarray) -> np.ndarray:
    return cv2.erode(valid.view(np.uint8), np.ones((7, 7))) > 0


def _gradients(image: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Across, down and their magnitude, against the magnitude nearby: alike in sun, shade and haze."""
    grey = cv2.GaussianBlur(grey_of(image), (0, 0), 0.7)
    across, down = (np.nan_to_num(cv2.Sobel(grey, cv2.CV_32F, *order), False) for order in ((1, 0), (0, 1)))
    magnitude = cv2.magnitude(across, down)
    # Rounding on a flat image is no texture.
    floor = 0.15 * magnitude.mean() + 1e-4 * np.nan_to_num(np.abs(grey[::8, ::8])).max() + 1e-20
    gain = 1 / (cv2.blur(magnitude, (11, 11)) + np.float32(floor))
    return across * gain, down * gain, magnitude * gain


def _relief(gradients: tuple[np.ndarray, ...]) -> np.ndarray:
    return gradients[2] - cv2.blur(gradients[2], (11, 11))


def _edges(gradients: tuple[np.ndarray, ...], weak: float, strong: float) -> np.ndarray:
    across, down = ((100 * own).astype(np.int16) for own in gradients[:2])
    return cv2.Canny(across, down, 100 * weak, 100 * strong, L2gradient=True) > 0


def _global_shift_px(first: np.ndarray, second: np.ndarray) -> float:
    """By phase correlation, with the finest detail, which resampling spoils, smoothed away."""
    rows, columns = (cv2.getOptimalDFTSize(side) for side in first.shape)
    spectra = [np.fft.rfft2(own, (rows, columns)) for own in (first, second)]
    cross = spectra[0].conj() * spectra[1]
    sharp = np.fft.fftshift(np.fft.irfft2(cross / (np.abs(cross) + 1e-12), (rows, columns)))
    surface = cv2.GaussianBlur(sharp, (0, 0), 1)
    row, column = np.unravel_index(surface.argmax(), surface.shape)
    down = _vertex(*surface[np.arange(row - 1, row + 2) % rows, column])
    across = _vertex(*surface[row, np.arange(column - 1, column + 2) % columns])
    return float(np.hypot(row + down - rows // 2, column + across - columns // 2))


def _vertex(before: np.ndarray, peak: np.ndarray, after: np.ndarray) -> np.ndarray:
    return np.clip((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-12), -0.5, 0.5)


def _cells(shape: tuple[int, ...]) -> tuple[int, int]:
    rows, columns = (max(-(-side // _CELL_PX), 2) for side in shape)
    return rows, columns


def _to_whole_cells(values: np.ndarray, margin: int = 0) -> np.ndarray:
    rows, columns = (
        _CELL_PX * count - side for count, side in zip(_cells(values.shape), values.shape, strict=True)
    )
    if not (rows or columns or margin):
        return values
    return cv2.copyMakeBorder(values, margin, rows + margin, margin, columns + margin, cv2.BORDER_CONSTANT)


def _block_means(values: np.ndarray) -> np.ndarray:
    whole = _to_whole_cells(values)
    rows, columns = _cells(whole.shape)
    cells = whole.reshape(rows, _CELL_PX, -1).sum(1).reshape(rows, columns, _CELL_PX).sum(2)
    return (cells[1:, 1:] + cells[1:, :-1] + cells[:-1, 1:] + cells[:-1, :-1]) / (2 * _CELL_PX) ** 2


def _unmatched_blocks(first: np.ndarray, second: np.ndarray, energy: np.ndarray) -> np.ndarray:
    scale = np.sqrt(energy * _block_means(second * second)) + 1e-12
    first, second = _to_whole_cells(first), _to_whole_cells(second, _REACH_PX)
    (height, width), side = first.shape, 2 * _REACH_PX + 1
    products = [
        _block_means(first * second[y : y + height, x : x + width]) for y, x in np.ndindex(side, side)
    ]
    scores = np.reshape(products / scale, (side, side, *scale.shape))
    distance = np.hypot(*np.indices((side, side)) - _REACH_PX)[..., None, None]
    y, x = np.divmod((scores - _COST_PER_PX * distance).reshape(side * side, *scale.shape).argmax(0), side)
    blocks = tuple(np.indices(scale.shape))

    def at(down: int, across: int) -> np.ndarray:
        return scores[((y + down).clip(0, side - 1), (x + across).clip(0, side - 1), *blocks)]

    peak = at(0, 0)
    moved_px = np.hypot(
        y - _REACH_PX + _vertex(at(-1, 0), peak, at(1, 0)), x - _REACH_PX + _vertex(at(0, -1), peak, at(0, 1))
    )
    return (moved_px > MOST_BLOCK_SHIFT_PX) | (peak < LEAST_CORRELATION)


def _pixels_of(blocks: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    around = np.pad(blocks, 1)
    cells = around[1:, 1:] | around[1:, :-1] | around[:-1, 1:] | around[:-1, :-1]
    return cells.repeat(_CELL_PX, 0).repeat(_CELL_PX, 1)[: shape[0], : shape[1]]
