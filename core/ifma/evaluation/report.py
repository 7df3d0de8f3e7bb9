"""An evaluation in words, tables and a page."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from ifma.evaluation import page, plots
from ifma.evaluation.comparison import UNREGISTERED
from ifma.evaluation.regions import HARD_COLOURS, ZONE_GROUP
from ifma.evaluation.scales import DSM, FIGURE_LABELS, SCALES, Scale
from ifma.evaluation.styles import hard_type_colours

_MOST_ZONES_SHOWN, _MOST_BARS = 200, 24
_LEFT_OUT = {
    "reference_nodata": "where the reference has no value",
    "excluded_classes": "of excluded classes",
    "outside_result": "outside the result",
}


def figure_names(row: dict) -> list[str]:
    return [name for name in FIGURE_LABELS if name in row]


def flat_figures(row: dict) -> dict:
    """A region's figures, with those from before registration under names of their own."""
    before = row.get(UNREGISTERED, {})
    return {name: row[name] for name in figure_names(row)} | {
        f"{UNREGISTERED}_{name}": before[name] for name in figure_names(before)
    }


def table_of(result: dict) -> tuple[list[str], list[list]]:
    """The header and rows of `regions.csv`."""
    scale, rows = SCALES[result["kind"]], result["regions"]
    bins = [f"percent {label} {scale.unit}".replace(" ", "_") for label in scale.bin_labels]
    return ["group", "region", *flat_figures(rows[0]), *bins], [
        [row["group"], row["name"], *flat_figures(row).values(), *row["histogram"]] for row in rows
    ]


def summarise(figures: dict, counted: str = "cells") -> list[str]:
    scored = "over {pixels:,} {}, which are {completeness:.1f}% of the reference's.".format
    if figures["kind"] == DSM.kind:
        scores = "MAE {mae:.2f} m, RMSE {rmse:.2f} m, NMAD {nmad:.2f} m, {within_1m:.1f}% within 1 m, ".format
        sentences = [scores(**figures) + scored(counted, **figures), *_on_registration(figures)]
    else:
        sentences = ["EPE {epe:.3f} px, D1 {d1:.2f}%, ".format(**figures) + scored("pixels", **figures)]
        if figures.get("height_mae") is not None:
            sentences.append("In height: RMSE {height_rmse:.2f} m, MAE {height_mae:.2f} m.".format(**figures))
    left_out = [f"{count:,} {why}" for name, why in _LEFT_OUT.items() if (count := figures["left_out"][name])]
    return sentences + ([f"Left out: {', '.join(left_out)}."] if left_out else [])


def _on_registration(figures: dict) -> list[str]:
    found, before = figures["registration"], figures[UNREGISTERED]
    if not found["applied"]:
        return [f"Not registered, as asked. The median error is {figures['median']:+.2f} m."]
    place = (
        "{east_m:+.2f} m east, {north_m:+.2f} m north and ".format(**found) if found["shift_found"] else ""
    )
    return [
        f"That is after registration: the result lies {place}{found['up_m']:+.2f} m up from the reference.",
        *(
            []
            if found["shift_found"]
            else ["No horizontal shift was applied, since the relief does not fix one."]
        ),
        *(
            ["Before registration: MAE {mae:.2f} m, RMSE {rmse:.2f} m.".format(**before)]
            if before["pixels"]
            else []
        ),
    ]


def error_pictures(error: np.ndarray, scale: Scale, palette: str) -> list[str]:
    """The absolute and the signed error, each with its colour bar."""
    return [
        plots.picture(plots.colours_of(values, ramp), name) + plots.colour_bar(ramp, scale.unit)
        for name, values, ramp in (
            ("Absolute error", np.abs(error), scale.absolute_ramp(palette)),
            ("Signed error", error, scale.signed_ramp(palette)),
        )
    ]


def hard_type_picture(hard_bits: np.ndarray) -> str:
    colours = np.zeros((256, 4), np.uint8)
    for bits, (colour, _) in hard_type_colours().items():
        colours[bits] = [*bytes.fromhex(colour[1:]), 255]
    return plots.picture(colours[hard_bits], "Hard regions")


def figure_cards(result: dict) -> list[str]:
    """The top of a page: figures, warnings and summary."""
    names = [name for name in figure_names(result) if not name.endswith("pixels")]
    return [
        page.cards({FIGURE_LABELS[name]: result[name] for name in names}),
        *(page.paragraph(warning, is_warning=True) for warning in result["warnings"]),
        page.paragraph(" ".join(result["summary"])),
    ]


def page_of(result: dict, pictures: list[str]) -> str:
    """`pictures` are of the absolute error, the signed error and the hard types."""
    scale, palette, rows = SCALES[result["kind"]], result["palette"], _rows_to_show(result)
    names = figure_names(result)
    absolute, signed, hard_types = pictures
    found = {row["name"] for row in rows if row["group"] != ZONE_GROUP}
    maps = {
        "Absolute error": absolute,
        "Result less reference": signed,
        "Hard regions": hard_types
        + page.key({region.name: colour for region, colour in HARD_COLOURS.items() if region.name in found}),
    }
    first = scale.headline[0]
    by_region = [(row["name"], row[first]) for row in rows if row["pixels"]][:_MOST_BARS]
    parts = [
        *figure_cards(result),
        page.heading("Where"),
        page.side_by_side(maps),
        page.heading("How much"),
        page.side_by_side(
            {
                "All pixels": plots.histogram(result["histogram"], scale, palette),
                "By region": plots.bars(by_region, FIGURE_LABELS[first]),
            }
        ),
        page.heading("Regions"),
        page.paragraph("Regions may overlap. A dash means that a region has no pixel to score."),
        figure_table(rows, rows, names),
    ]
    if len(rows) < len(result["regions"]):
        parts.append(
            page.paragraph(f"These are the {_MOST_ZONES_SHOWN} worst zones. regions.csv has them all.")
        )
    if result.get("registration", {}).get("applied"):
        before = [row[UNREGISTERED] for row in rows]
        parts += [page.heading("Regions before registration"), figure_table(rows, before, names)]
    prediction, reference = (Path(result["inputs"][name]).name for name in ("prediction", "reference"))
    return page.page(f"{prediction} against {reference}", parts)


def _rows_to_show(result: dict) -> list[dict]:
    first = SCALES[result["kind"]].headline[0]
    zones = [row for row in result["regions"] if row["group"] == ZONE_GROUP]
    zones.sort(key=lambda row: 1 if row[first] is None else -row[first])
    return [row for row in result["regions"] if row["group"] != ZONE_GROUP] + zones[:_MOST_ZONES_SHOWN]


def figure_table(rows: list[dict], figures: list[dict], names: list[str]) -> str:
    names = [name for name in names if name != "reference_pixels"]
    return page.table(
        ["Group", "Region", *(FIGURE_LABELS[name] for name in names)],
        [
            [row["group"], row["name"], *(own[name] for name in names)]
            for row, own in zip(rows, figures, strict=True)
        ],
    )
