"""How a network is trained."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Recipe:
    """A run ends at `steps` or `minutes`, whichever comes first. The batch is each process's own.

    Without `range_px`, each batch searches a range around its labels.
    """

    steps: int | None
    rate: float
    minutes: float | None = None
    seed: int = 0
    batch_size: int = 3
    crop_height: int = 160
    crop_width: int = 208
    range_px: tuple[int, int] | None = None
    # The paper's AdamW, instead of Muon.
    is_papers: bool = False
    weight_decay: float = 0.02
    largest_gradient: float = 2.0
    warm_up_steps: int = 60
    # The last part of the run, over which the rate falls linearly to 0.
    decay_share: float = 0.7
    # Stored pairs are scaled by 2 to a power from this range, and have their saturation multiplied.
    log_scales: tuple[float, float] = (-0.2, 0.4)
    saturations: tuple[float, float] = (0, 1.4)
    flips: bool = True
    validation_pixels: int = 1_000_000
    # The weights of SeasonStereo's terms.
    label_weight: float = 1
    photometric_weight: float = 0
    smoothness_weight: float = 0

    def rate_at(self, step: int, progress: float) -> float:
        return self.rate * max(min((step + 1) / self.warm_up_steps, 1, (1 - progress) / self.decay_share), 0)

    def within(self, steps: int | None, minutes: float | None) -> Recipe:
        """For a budget, or with its own if none is given."""
        if steps is None and minutes is None:
            return self
        warm_up = (
            max((steps or 3000) // 100, 1)
            if self.is_papers
            else min(self.warm_up_steps, (steps or 999) // 5 + 1)
        )
        return replace(self, steps=steps, minutes=minutes, warm_up_steps=warm_up)

    @property
    def validations(self) -> int:
        """One for every 500 steps or five minutes, within bounds."""
        return int(min(max((self.steps or 0) / 500, (self.minutes or 0) / 5, 10), 100))


COMPACT = Recipe(11_500, 3e-3)
FINE_TUNING = Recipe(2_000, 1e-3, warm_up_steps=20, log_scales=(-0.15, 0.15))
PAPER = Recipe(
    50_000,
    2e-4,
    batch_size=4,
    crop_height=320,
    crop_width=736,
    is_papers=True,
    weight_decay=1e-5,
    largest_gradient=1,
    warm_up_steps=500,
    decay_share=0.99,
    flips=False,
)
PRESETS = {"us3d": replace(PAPER, range_px=(-96, 96)), "gaofen7": replace(PAPER, range_px=(-112, 16))}


def choose_recipe(preset: str, is_compact: bool, is_new: bool) -> Recipe:
    return PRESETS.get(preset) or (PAPER if not is_compact else COMPACT if is_new else FINE_TUNING)
