"""Any image as the 8-bit photograph that other people's models expect, and back."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ifma.adaptation.patches import Patch

_HEADROOM = 1.2


@dataclass(frozen=True)
class Stretch:
    """`black` is the value of each channel that becomes 0, and `step` the value of one count."""

    black: np.ndarray
    step: float

    @classmethod
    def of(cls, patch: Patch) -> Stretch:
        levels = patch.levels()
        if levels.dark.min() >= 0 and 64 < levels.bright.max() <= 255:
            return cls(np.zeros(3, np.float32), 1.0)
        return cls(levels.dark, _HEADROOM * levels.span / 255)

    def to_bytes(self, pixels: np.ndarray) -> np.ndarray:
        """Nodata is black."""
        return np.nan_to_num((pixels - self.black) / self.step).clip(0, 255).round().astype(np.uint8)

    def from_bytes(self, photograph: np.ndarray) -> np.ndarray:
        return photograph * np.float32(self.step) + self.black
