"""Noticing that a run has diverged."""

from __future__ import annotations

import math
from dataclasses import dataclass

_SMOOTHING, _PATIENCE_STEPS = 0.05, 40
_TIMES_WORSE, _SLACK_PX = 3, 2


@dataclass
class Watchdog:
    """Follows the batches' mean error in pixels. A checkpoint holds these fields."""

    recent_px: float | None = None
    lowest_px: float | None = None
    bad_steps: int = 0

    def watch(self, error_px: float, has_finite_gradients: bool) -> None:
        if not (has_finite_gradients and math.isfinite(error_px)):
            # One such batch is skipped; a few in a row are the end.
            self.bad_steps += _PATIENCE_STEPS // 4
            return
        # It starts from the worse of the first batch and what was expected.
        recent = max(self.recent_px or 0, 0 if self.lowest_px else error_px)
        self.recent_px = recent + _SMOOTHING * (error_px - recent)
        self.lowest_px = min(self.recent_px, self.lowest_px or math.inf)
        self.bad_steps = self.bad_steps + 1 if self.is_much_worse(self.recent_px) else 0

    def is_much_worse(self, error_px: float) -> bool:
        return not error_px <= _TIMES_WORSE * (self.lowest_px or math.inf) + _SLACK_PX

    @property
    def has_diverged(self) -> bool:
        return self.bad_steps >= _PATIENCE_STEPS
