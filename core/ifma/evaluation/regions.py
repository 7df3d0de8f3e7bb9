"""What a region is, and how the bands of `regions.tif` hold them all.

The first two bands are sums of bits. Further bands number classes or zones from 1; zones that overlap are
in different bands. Every band is 0 where the reference has no value or is excluded.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

HARD_BAND, SURFACE_BAND, FIRST_LABEL_BAND = 1, 2, 3


@dataclass(frozen=True)
class Region:
    """In the first two bands `code` is a bit; in the others it is the value."""

    group: str
    name: str
    band: int
    code: int

    @classmethod
    def from_row(cls, row: dict) -> Region:
        """From an entry of a report's `regions`."""
        return cls(row["group"], row["name"], row["band"], row["code"])

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Which values of this region's band belong to it."""
        return values == self.code if self.band >= FIRST_LABEL_BAND else (values & self.code) > 0


TEXTURELESS, REPETITIVE, DISCONTINUITY, CHANGE, ORDINARY = (
    Region("Hard type", name, HARD_BAND, 1 << bit)
    for bit, name in enumerate(("Texture-less", "Repetitive", "Discontinuity", "Change", "None of these"))
)
HARD_COLOURS = {TEXTURELESS: "#56b4e9", REPETITIVE: "#009e73", DISCONTINUITY: "#e69f00", CHANGE: "#cc79a7"}

ALL = Region("All", "All", SURFACE_BAND, 1)
MEASURED = Region("Source", "Measured", SURFACE_BAND, 2)
FILLED = Region("Source", "Filled", SURFACE_BAND, 4)
EDGES = Region("Relief", "Height edges", SURFACE_BAND, 8)
SLOPE_LIMITS_DEG = (5, 15, 30)
SLOPES = tuple(
    Region("Relief", f"Slope {name}°", SURFACE_BAND, 16 << index)
    for index, name in enumerate(("under 5", "5 to 15", "15 to 30", "over 30"))
)
CLASS_GROUP, ZONE_GROUP = "Class", "Zone"
