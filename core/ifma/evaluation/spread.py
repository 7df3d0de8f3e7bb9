"""The figures that are quantiles, in bounded memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from ifma.evaluation.regions import FIRST_LABEL_BAND, Region

# Larger jobs count their values in float16 bins, which are a thousandth of their value wide.
LARGEST_EXACT_JOB = 2048 * 2048
_BIN_VALUES = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
NMAD_PER_MAD = 1.4826


class Spread:
    """`centre` should be near the values, since the bins are finest there."""

    def __init__(self, job_cells: int, centre: float) -> None:
        self._most_kept = job_cells if job_cells <= LARGEST_EXACT_JOB else len(_BIN_VALUES)
        self._centre, self._count = centre, 0
        self._kept: list[np.ndarray] = []
        self._binned: np.ndarray | None = None

    def add(self, values: np.ndarray) -> None:
        self._kept.append(values)
        self._count += len(values)
        if self._count > self._most_kept:
            codes = (np.concatenate(self._kept) - np.float32(self._centre)).clip(-6e4, 6e4).astype(np.float16)
            counts = np.bincount(codes.view(np.uint16), minlength=len(_BIN_VALUES))
            self._kept, self._binned = [], counts if self._binned is None else self._binned + counts

    def median(self) -> float | None:
        return _quantile(*self._values(), 0.5) if self._count else None

    def figures(self) -> dict:
        if not self._count:
            return {"median": None, "nmad": None, "le90": None}
        values, counts = self._values()
        median = _quantile(values, counts, 0.5)
        nmad = NMAD_PER_MAD * _quantile(np.abs(values - median), counts, 0.5)
        return {"median": median, "nmad": nmad, "le90": _quantile(np.abs(values), counts, 0.9)}

    def _values(self) -> tuple[np.ndarray, np.ndarray | None]:
        if self._binned is None:
            return np.concatenate(self._kept), None
        used = self._binned > 0
        return _BIN_VALUES[used].astype(np.float64) + self._centre, self._binned[used]


def _quantile(values: np.ndarray, counts: np.ndarray | None, share: float) -> float:
    """Interpolated between ranks, as NumPy's is. That one is slow for many small regions."""
    rank = share * ((len(values) if counts is None else int(counts.sum())) - 1)
    ranks = [int(rank), int(np.ceil(rank))]
    if counts is None:
        parted = np.partition(values, ranks[1])
        low, high = float(parted[: ranks[0] + 1].max()), float(parted[ranks[1]])
    else:
        order = np.argsort(values)
        low, high = values[order][np.searchsorted(counts[order].cumsum(), ranks, "right")].tolist()
    return low + (high - low) * (rank - ranks[0])


class Spreads:
    """One for each region. A region's values are let go once the tiles are below its row in `bottoms`."""

    def __init__(self, regions: Sequence[Region], bottoms: np.ndarray, job_cells: int, centre: float) -> None:
        self._by_bit = {
            index: region for index, region in enumerate(regions) if region.band < FIRST_LABEL_BAND
        }
        self._by_label = {(region.band, region.code): index for index, region in enumerate(regions)}
        self._bottoms, self._row = bottoms, -np.inf
        self._open: dict[int, Spread] = defaultdict(lambda: Spread(job_cells, centre))
        self._figures = [Spread(0, 0).figures()] * len(regions)

    def split(self, error: np.ndarray, bands: np.ndarray) -> dict[int, np.ndarray]:
        """A tile's known errors, by their region's index. Threads may call this at once."""
        known = np.isfinite(error)
        error, bands = error[known], bands.reshape(len(bands), -1).compress(known.ravel(), 1)
        found = {index: error[region.holds(bands[region.band - 1])] for index, region in self._by_bit.items()}
        for band in range(FIRST_LABEL_BAND, len(bands) + 1):
            order = np.argsort(bands[band - 1], kind="stable")
            codes = bands[band - 1][order]
            starts = np.flatnonzero(np.diff(codes, prepend=0))
            for code, values in zip(codes[starts].tolist(), np.split(error[order], starts)[1:], strict=True):
                found[self._by_label[band, code]] = values.copy()
        return found

    def add(self, values: dict[int, np.ndarray], row: float) -> None:
        """Tiles come from the top down, and `row` is this one's first."""
        if row > self._row:
            self._row = row
            self._close([index for index in self._open if self._bottoms[index] < row])
        for index, own in values.items():
            self._open[index].add(own)

    def figures(self) -> list[dict]:
        self._close(list(self._open))
        return self._figures

    def _close(self, indices: list[int]) -> None:
        for index in indices:
            self._figures[index] = self._open.pop(index).figures()
