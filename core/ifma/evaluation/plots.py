"""Plots and pictures for reports, as markup that needs no other file and no script."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from itertools import accumulate, cycle

import cv2
import numpy as np

from ifma.evaluation.curves import CURVE_COLOURS
from ifma.evaluation.scales import BINS, Scale

Ramp = Sequence[tuple[float, str]]
_LEFT, _TOP, _WIDTH, _HEIGHT = 44, 22, 440, 190


def colours_of(values: np.ndarray, ramp: Ramp) -> np.ndarray:
    """Red, green, blue and alpha on a new last axis; NaN is clear."""
    stops, colours = [stop for stop, _ in ramp], np.array([list(bytes.fromhex(name[1:])) for _, name in ramp])
    channels = [np.interp(np.nan_to_num(values), stops, channel) for channel in colours.T]
    return np.stack([*channels, 255 * np.isfinite(values)], -1).astype(np.uint8)


def picture(colours: np.ndarray, description: str) -> str:
    png = cv2.imencode(".png", cv2.cvtColor(colours, cv2.COLOR_RGBA2BGRA))[1]
    return (
        f'<img alt="{escape(description)}" src="data:image/png;base64,{b64encode(png.tobytes()).decode()}">'
    )


def colour_bar(ramp: Ramp, unit: str) -> str:
    low, high = ramp[0][0], ramp[-1][0]
    places = [100 * (stop - low) / (high - low) for stop, _ in ramp]
    blend = ",".join(f"{colour} {place:.1f}%" for (_, colour), place in zip(ramp, places, strict=True))
    ticks = "".join(
        f'<span style="left:{place:.1f}%">{stop:g}</span>'
        for (stop, _), place in zip(ramp, places, strict=True)
        if stop % 0.5 == 0
    )
    return f'<div class="bar" style="background:linear-gradient(90deg,{blend})">{ticks}<i>{unit}</i></div>'


def histogram(shares: Sequence[float], scale: Scale, palette: str) -> str:
    """Bars for the eleven bins and a line for their running sum, all in percent."""
    step, bottom = _WIDTH / BINS, _TOP + _HEIGHT
    colours = colours_of((np.arange(BINS) + 0.5) * scale.bin_width, scale.absolute_ramp(palette))
    marks = _percent_grid()
    for index, (share, colour) in enumerate(zip(shares, colours, strict=True)):
        x, top = _LEFT + index * step, bottom - _HEIGHT * share / 100
        marks += [
            f'<rect x="{x + 2:.1f}" y="{top:.1f}" width="{step - 4:.1f}" height="{bottom - top:.1f}" '
            f'fill="#{colour[:3].tobytes().hex()}" stroke="#8888"/>',
            _text(x + step / 2, top - 4, f"{share:.1f}"),
            _text(x, bottom + 15, f"{index * scale.bin_width:g}"),
        ]
    sums = [
        (_LEFT + index * step, bottom - _HEIGHT * total / 100)
        for index, total in enumerate(accumulate(shares), 1)
    ]
    marks += [
        _line(sums, "currentColor"),
        _text(_LEFT + _WIDTH, bottom + 15, "∞"),
        _text(_LEFT + _WIDTH / 2, bottom + 33, f"Absolute error ({scale.unit}). The line is the running sum"),
    ]
    return _svg(marks, bottom + 40, "Histogram of the absolute error")


def bars(values: Sequence[tuple[str, float]], label: str) -> str:
    """One horizontal bar for each name."""
    largest, start = max((value for _, value in values), default=0) or 1, 150
    marks = [_text(start, 12, label, "start")]
    for index, (name, value) in enumerate(values):
        y, length = _TOP + 20 * index, 290 * value / largest
        marks += [
            _text(start - 8, y + 11, name if len(name) < 24 else name[:22] + "…", "end"),
            f'<rect x="{start}" y="{y}" width="{length:.1f}" height="14" fill="#3b7dc4"/>',
            _text(start + length + 5, y + 11, f"{value:.2f}", "start"),
        ]
    return _svg(marks, _TOP + 20 * len(values), label)


def lines(curves: dict[str, list[tuple[float, float]]], across: str) -> str:
    """One curve of (x, y) points for each name, with whole numbers on x."""
    points = np.array([point for curve in curves.values() for point in curve] or [(0, 0)])
    low, span = points.min(0), np.maximum(np.ptp(points, axis=0), 1e-6)
    bottom, marks = _TOP + _HEIGHT, []

    def place(x: float, y: float) -> tuple[float, float]:
        return _LEFT + 8 + (_WIDTH - 16) * (x - low[0]) / span[0], bottom - 8 - (_HEIGHT - 8) * (
            y - low[1]
        ) / span[1]

    for value in np.linspace(low[1], low[1] + span[1], 5):
        y = place(0, value)[1]
        marks += [
            _line([(_LEFT, y), (_LEFT + _WIDTH, y)], "#8883"),
            _text(_LEFT - 4, y + 4, f"{value:.4g}", "end"),
        ]
    steps = np.unique(points[:, 0])
    marks += [_text(place(x, 0)[0], bottom + 10, f"{x:g}") for x in steps[:: len(steps) // 14 + 1]]
    for index, ((name, curve), colour) in enumerate(zip(curves.items(), cycle(CURVE_COLOURS))):
        corners, key_y = [place(*point) for point in curve], bottom + 44 + 15 * index
        marks += [_line(corners, colour), _text(_LEFT + 12, key_y + 4, name[-70:], "start")]
        marks += [
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>'
            for x, y in (*corners, (_LEFT, key_y))
        ]
    return _svg(
        [*marks, _text(_LEFT + _WIDTH / 2, bottom + 26, across)], bottom + 44 + 15 * len(curves), across
    )


def _percent_grid() -> list[str]:
    marks = []
    for percent in range(0, 101, 25):
        y = _TOP + _HEIGHT * (1 - percent / 100)
        marks += [
            _line([(_LEFT, y), (_LEFT + _WIDTH, y)], "#8883"),
            _text(_LEFT - 6, y + 4, f"{percent}%", "end"),
        ]
    return marks


def _line(points: Sequence[tuple[float, float]], colour: str) -> str:
    corners = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return f'<polyline points="{corners}" fill="none" stroke="{colour}" stroke-width="1.3"/>'


def _text(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _svg(marks: list[str], height: float, description: str) -> str:
    opening = f'<svg viewBox="0 0 500 {height}" role="img" aria-label="{escape(description)}">'
    return "".join([opening, *marks, "</svg>"])
