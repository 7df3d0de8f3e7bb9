"""The units, thresholds, bins and colours in which errors are told."""

from __future__ import annotations

from dataclasses import dataclass

BINS = 11
# Seven colours for a scale's seven stops; the step from the third to the fourth is the threshold.
ABSOLUTE_COLOURS = {
    "paper": ("#00007f", "#0060ff", "#60d0ff", "#30c060", "#ffff00", "#ff0000", "#7f0000"),
    # Blue against yellow, and lighter at every stop, so that it also reads in grey.
    "colour-blind": ("#00153d", "#1c4587", "#4a7cc0", "#c99a2e", "#eec72f", "#ffe566", "#fff8c4"),
}
# From too low to too high.
SIGNED_COLOURS = {
    "paper": ("#00007f", "#0060ff", "#60d0ff", "#f5f5f5", "#ffd040", "#ff0000", "#7f0000"),
    "colour-blind": ("#08306b", "#2f79b5", "#a6cee3", "#f5f5f5", "#fdc980", "#d97b12", "#7f3b08"),
}
# From lowered to raised.
CHANGE_COLOURS = ("#7f0a1e", "#dc5a3c", "#fbe3d6", "#f7f7f7", "#dcebf4", "#4a90c4", "#0b3a70")
VERDICT_COLOURS = {
    "lowered": "#d7301f",
    "raised": "#2171b5",
    "unchanged": "#e8e8e8",
    "not measured": "#808080",
}


@dataclass(frozen=True)
class Scale:
    """An error up to `threshold` counts as a match. `headline` names the figures that come first."""

    kind: str
    title: str
    plural: str
    unit: str
    threshold: float
    bin_width: float
    stops: tuple[float, ...]
    headline: tuple[str, ...]

    @property
    def bin_labels(self) -> list[str]:
        edges = [f"{index * self.bin_width:g}" for index in range(BINS)]
        return [f"{edges[index]} to {edges[index + 1]}" for index in range(BINS - 1)] + [
            f"{edges[-1]} or more"
        ]

    def absolute_ramp(self, palette: str) -> list[tuple[float, str]]:
        return list(zip(self.stops, ABSOLUTE_COLOURS[palette]))

    def signed_ramp(self, palette: str) -> list[tuple[float, str]]:
        above = (self.threshold / 2, self.stops[4], self.stops[6])
        return list(zip((*(-value for value in above[::-1]), 0, *above), SIGNED_COLOURS[palette]))


DISPARITY = Scale(
    "disparity", "disparity", "disparities", "px", 3, 1, (0, 1.5, 2.99, 3, 5, 6, 10), ("epe", "d1")
)
DSM = Scale("dsm", "DSM", "DSMs", "m", 1, 0.5, (0, 0.5, 0.99, 1, 2.5, 3, 5), ("mae", "rmse"))
SCALES = {scale.kind: scale for scale in (DISPARITY, DSM)}

FIGURE_LABELS = {
    "epe": "EPE (px)",
    "d1": "D1 (%)",
    "within_3px": "Pixels within 3 px",
    "mae": "MAE (m)",
    "rmse": "RMSE (m)",
    "median": "Median (m)",
    "nmad": "NMAD (m)",
    "le90": "LE90 (m)",
    "within_1m": "Within 1 m (%)",
    "height_mae": "Height MAE (m)",
    "height_rmse": "Height RMSE (m)",
    "completeness": "Completeness (%)",
    "pixels": "Scored pixels",
    "reference_pixels": "Reference pixels",
}
