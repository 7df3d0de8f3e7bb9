"""The parts of a one-file HTML report. Arguments called text are escaped; the others are markup."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from html import escape

_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.5em; overflow-wrap: anywhere } h2 { font-size: 1.15em; margin-top: 1.8em }
.cards, .row { display: flex; flex-wrap: wrap; gap: 1em 1.6em } .row > * { flex: 1 1 300px; margin: 0 }
.cards div { background: #8881; border-radius: 6px; padding: .5em 1em; font-size: .85em }
.cards b { display: block; font-size: 1.8em }
.warning { border-left: 4px solid #e69f00; padding-left: .7em }
img { width: 100%; background: #8882 } svg { width: 100%; font-size: 11px; fill: currentColor }
table { border-collapse: collapse; width: 100%; font-size: .9em; font-variant-numeric: tabular-nums }
td, th { text-align: right; padding: .25em .6em; border-bottom: 1px solid #8883 }
td.text, th.text { text-align: left; overflow-wrap: anywhere }
.bar { position: relative; height: 10px; margin: .3em 2.2em 1.6em .5em; font-size: 11px }
.bar span { position: absolute; top: 11px; transform: translateX(-50%) }
.bar i { position: absolute; left: 103%; top: -3px; font-style: normal }
.key { white-space: nowrap; margin-right: .8em; font-size: 12px }
.key i { display: inline-block; width: 10px; height: 10px; margin-right: .3em }
"""


def page(title_text: str, parts: Iterable[str]) -> str:
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width">'
        f"<title>{escape(title_text)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(title_text)}</h1>\n{chr(10).join(parts)}\n</body></html>\n"
    )


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraph(text: str, is_warning: bool = False) -> str:
    return f'<p class="{"warning" * is_warning}">{escape(text)}</p>'


def cards(figures: dict[str, object]) -> str:
    each = (f"<div><b>{_cell_text(value)}</b>{escape(label)}</div>" for label, value in figures.items())
    return f'<div class="cards">{"".join(each)}</div>'


def side_by_side(figures: dict[str, str]) -> str:
    """Each under its caption's text."""
    each = (
        f"<figure><figcaption>{escape(text)}</figcaption>{body}</figure>" for text, body in figures.items()
    )
    return f'<div class="row">{"".join(each)}</div>'


def key(colours: dict[str, str]) -> str:
    each = (
        f'<span class="key"><i style="background:{colour}"></i>{escape(text)}</span>'
        for text, colour in colours.items()
    )
    return " ".join(each)


def table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """None shows as a dash."""
    kinds = [' class="text"' if isinstance(cell, str) else "" for cell in rows[0]]
    lines = (
        "".join(f"<{tag}{kind}>{_cell_text(cell)}</{tag}>" for cell, kind in zip(row, kinds, strict=True))
        for tag, row in (("th", header), *(("td", row) for row in rows))
    )
    return "<table>" + "\n".join(f"<tr>{line}</tr>" for line in lines) + "</table>"


def _cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{round(cell, 2) + 0:.2f}"
    return "&ndash;" if cell is None else f"{cell:,}" if isinstance(cell, int) else escape(str(cell))
