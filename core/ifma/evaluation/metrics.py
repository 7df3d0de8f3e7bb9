"""The figures that are sums, for every region at once and a tile at a time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ifma.evaluation.regions import FIRST_LABEL_BAND, Region
from ifma.evaluation.scales import BINS, DISPARITY, Scale

# A region's sums: pixels by bin, first those past the threshold and then those within it; and the rest.
_MISSING, _ABSOLUTE, _SQUARED = 2 * BINS, 2 * BINS + 1, 2 * BINS + 2


def bin_of(absolute_error: np.ndarray, scale: Scale) -> np.ndarray:
    """The histogram's bin for each error; the last one for NaN."""
    return np.fmin(absolute_error / np.float32(scale.bin_width), BINS - 1).astype(np.uint8)


class Scoreboard:
    def __init__(self, scale: Scale, regions: Sequence[Region]) -> None:
        self.scale, self.regions = scale, regions
        self._sums = np.zeros((len(regions), _SQUARED + 1))
        bands, codes = np.array([(region.band, region.code) for region in regions]).T
        self._by_band = {band: (np.flatnonzero(bands == band), codes[bands == band]) for band in set(bands)}

    def add(self, error: np.ndarray, bands: np.ndarray) -> None:
        """Count signed errors, NaN where the result has no value. `bands` has one more, first, axis."""
        self.add_sums(self.sums_of(error, bands))

    def sums_of(self, error: np.ndarray, bands: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """The slow half of `add`, which threads may call at once: regions' indices with their sums."""
        absolute = np.abs(error).ravel()
        missing = np.isnan(absolute)
        column = bin_of(absolute, self.scale) + np.uint8(BINS) * (absolute <= self.scale.threshold)
        column[missing], absolute[missing] = _MISSING, 0
        absolute = absolute.astype(np.float64)
        squared, sums = absolute * absolute, []
        for band, (rows, codes) in self._by_band.items():
            values = bands[band - 1].ravel().astype(np.intp)
            if band >= FIRST_LABEL_BAND:  # Of many zones, a tile has few.
                present = np.flatnonzero(np.bincount(values))
                values = np.searchsorted(present, np.arange(values.max(initial=0) + 1))[values]
            count = values.max(initial=0) + 1
            by_value = np.column_stack(
                [
                    np.bincount(values * _ABSOLUTE + column, minlength=count * _ABSOLUTE).reshape(count, -1),
                    np.bincount(values, absolute, count),
                    np.bincount(values, squared, count),
                ]
            )
            if band >= FIRST_LABEL_BAND:
                _, own, found = np.intersect1d(codes, present, assume_unique=True, return_indices=True)
                sums.append((rows[own], by_value[found]))
            else:
                sums.append((rows, ((codes[:, None] & np.arange(count)) > 0) @ by_value))
        return sums

    def add_sums(self, sums: list[tuple[np.ndarray, np.ndarray]]) -> None:
        for rows, own in sums:
            self._sums[rows] += own

    def figures(self) -> list[dict]:
        """For each region. Shares are percentages; a figure that has no pixels behind it is None."""
        return [self._figures_of(sums) for sums in self._sums.tolist()]

    def _figures_of(self, sums: list[float]) -> dict:
        within, pixels = int(sum(sums[BINS:_MISSING])), int(sum(sums[:_MISSING]))
        reference_pixels = pixels + int(sums[_MISSING])

        def mean(total: float) -> float | None:
            return total / pixels if pixels else None

        if self.scale is DISPARITY:
            own = {"epe": mean(sums[_ABSOLUTE]), "d1": mean(100 * (pixels - within)), "within_3px": within}
        else:
            rmse = (sums[_SQUARED] / pixels) ** 0.5 if pixels else None
            own = {"mae": mean(sums[_ABSOLUTE]), "rmse": rmse, "within_1m": mean(100 * within)}
        return {
            **own,
            "completeness": 100 * pixels / reference_pixels if reference_pixels else None,
            "pixels": pixels,
            "reference_pixels": reference_pixels,
            "histogram": [mean(100 * (sums[index] + sums[BINS + index])) for index in range(BINS)],
        }
