"""The curation's table, and its picture."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from ifma.adaptation.curation import THUMBNAIL_PX, Scored
from ifma.adaptation.ranking import combined_scores
from ifma.evaluation.tables import write_csv
from ifma.geometry.box import scattered

_COLUMNS, _MOST_PICTURED = 4, 120
_CAPTION_PX, _GAP_PX, _LONGEST_NAME = 34, 8, 52
_KEPT_BGR, _LEFT_OUT_BGR = (40, 120, 20), (40, 40, 190)
_HEADER = (
    "pair",
    "kept",
    "reason",
    "combined",
    "colour_distance",
    "ssim",
    "correlation",
    "dino",
    "left",
    "right",
)


def best_first(pairs: list[Scored]) -> list[tuple[Scored, float | None]]:
    """With their combined scores."""
    scored = [pair for pair in pairs if pair.similarity]
    combined = (
        combined_scores([pair.similarity for pair in scored if pair.similarity]).tolist() if scored else []
    )
    ranking = sorted(zip(scored, combined, strict=True), key=lambda own: (bool(own[0].rejection), -own[1]))
    return [*ranking, *((pair, None) for pair in pairs if not pair.similarity)]


def write_table(path: Path, pairs: list[Scored]) -> None:
    rows = [
        [
            pair.name,
            "no" if pair.rejection else "yes",
            pair.rejection,
            *(own and round(own, 4) for own in (combined, *(pair.similarity or [None] * 4))),
            *([str(own.source.path) for own in pair.candidate.windows] if pair.candidate else [None] * 2),
        ]
        for pair, combined in best_first(pairs)
    ]
    write_csv(path, _HEADER, rows)


def contact_sheet(pairs: list[Scored]) -> bytes:
    """A JPEG. Of many pairs, it shows some from all over the ranking."""
    ranking = best_first(pairs)
    cards = [_card(*ranking[index]) for index in sorted(scattered(range(len(ranking)))[:_MOST_PICTURED])]
    columns = min(_COLUMNS, len(cards))
    cards += [np.full_like(cards[0], 255)] * (-len(cards) % columns)
    rows = [np.hstack(cards[first : first + columns]) for first in range(0, len(cards), columns)]
    return cv2.imencode(".jpg", np.vstack(rows))[1].tobytes()


def _card(pair: Scored, combined: float | None) -> np.ndarray:
    card = np.full((THUMBNAIL_PX + _CAPTION_PX + _GAP_PX, 3 * THUMBNAIL_PX + _GAP_PX, 3), 255, np.uint8)
    if pair.thumbnail:
        picture = cv2.imdecode(np.frombuffer(pair.thumbnail, np.uint8), cv2.IMREAD_COLOR)
        card[:THUMBNAIL_PX, :-_GAP_PX] = np.asarray(picture)
    lines = (
        pair.name[-_LONGEST_NAME:],
        ("" if combined is None else f"{combined:.2f}  ") + (pair.rejection or "kept"),
    )
    colours = (0, 0, 0), _LEFT_OUT_BGR if pair.rejection else _KEPT_BGR
    for row, (line, colour) in enumerate(zip(lines, colours, strict=True), 1):
        text = line.encode("ascii", "replace").decode()
        cv2.putText(
            card, text, (2, THUMBNAIL_PX + 15 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.42, colour, 1, cv2.LINE_AA
        )
    return card
