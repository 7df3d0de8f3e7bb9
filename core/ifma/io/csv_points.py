"""Tables of surveyed points, as spreadsheets and survey programs save them."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from ifma.errors import InputError

_SEPARATORS = "\t;,| "
_SNIFFED_LINES = 40
_NUMBER = re.compile(r"[-+]?[\d.,]*\d[\d.,]*(e[-+]?\d+)?", re.IGNORECASE)
_GROUPING = re.compile(r"[\s'’]")  # noqa: RUF001
_COULD_BE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_NO_VALUE = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_UNIT = re.compile(
    r"[\s_(\[]+(m|met(?:er|re)s?|(?:us[\s_-]?)?(?:survey )?f(?:ee|oo)?t(?:us)?|deg(?:rees)?|°)[)\]]?$"
)
_HEIGHT = r"z|h|height|ht|hgt|elev(ation)?|ele|alt(itude)?|level"
_ROLES = {
    "x": r"(point|utm|coord)?(x|e|east(ing)?)(coord(inate)?)?",
    "y": r"(point|utm|coord)?(y|n|north(ing)?)(coord(inate)?)?",
    "longitude": r"lon|long|lng|longitude",
    "latitude": r"lat|latitude",
    "height": rf"(point|coord|ell\w*|ortho\w*)?({_HEIGHT})(coord(inate)?|ell\w*|ortho\w*)?",
    "name": r"(point|pt|gcp|station)?(name|id|label|no|number)?",
}


def split_unit(heading: str) -> tuple[str, str]:
    """`Height (ft)` as `height` and `ft`."""
    text = heading.strip().lower()
    unit = _UNIT.search(text)
    return re.sub("[^a-z0-9]", "", text[: unit.start()] if unit else text), unit[1] if unit else ""


def names_ellipsoid(heading: str) -> bool:
    """`Ell. height` and `h_ell` do, and `well_level` does not."""
    return bool(re.match(rf"(point|coord)?({_HEIGHT})?ell|.*ellips", split_unit(heading)[0]))


def columns_for(role: str, headings: Sequence[str]) -> list[int]:
    names = [split_unit(heading)[0] for heading in headings]
    return [index for index, name in enumerate(names) if name and re.fullmatch(_ROLES[role], name)]


def height_column(path: Path, headings: Sequence[str], field: str | None) -> int:
    plain = [heading.strip().lower() for heading in headings]
    found = columns_for("height", headings)
    if field:
        exact = [index for index, heading in enumerate(headings) if heading.strip() == field]
        found = exact or [index for index, heading in enumerate(plain) if heading == field.lower()]
    if len(found) != 1:
        cause = f"no column {field}" if field else f"{'several columns' if found else 'no column'} of heights"
        choices = ", ".join(headings[index] for index in found or range(len(headings)))
        raise InputError(f"{path} has {cause}. Name one with --height-field: {choices}.")
    return found[0]


class PointTable:
    """The rows under the first line that names coordinates. Without one, rows are [name,] x, y, height."""

    def __init__(self, path: Path, most_rows: int) -> None:
        self._path = path
        try:
            with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
                separator, self.headings, skipped = self._layout(list(islice(file, _SNIFFED_LINES)))
                file.seek(0)
                lines = enumerate(_rows(islice(file, skipped, None), separator), skipped + 1)
                filled = ((line, row) for line, row in lines if any(row) and not row[0].startswith("#"))
                self._rows = list(islice(filled, most_rows + 1))
        except (OSError, csv.Error) as error:
            raise InputError(f"{path} cannot be read as a table ({error}). Save it as CSV.") from error
        if len(self._rows) > most_rows:
            raise InputError(f"{path} has over {most_rows:,} points. Give them as a LAZ file, or a raster.")
        for line, row in self._rows:
            if any(row[len(self.headings) :]):
                raise InputError(
                    f"Line {line} of {path} has {len(row)} cells under {len(self.headings)} headings. With "
                    "decimal commas, separate the columns by semicolons."
                )

    def texts(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for _, row in self._rows]

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """`N x len(columns)`, NaN where a cell is empty. The whole table has one decimal mark."""
        cells = [
            [_GROUPING.sub("", text).replace("\N{MINUS SIGN}", "-") for text in self.texts(column)]
            for column in columns
        ]
        marks = {mark for own in cells for text in own if (mark := _decimal_mark(text))}
        values = np.empty((len(self._rows), len(columns)))
        for column, own in enumerate(cells):
            for row, text in enumerate(own):
                try:
                    values[row, column] = _number(text, marks)
                except ValueError as error:
                    raise InputError(
                        f"Line {self._rows[row][0]} of {self._path} has {text[:30]!r} under "
                        f"{self.headings[columns[column]]}, which {error}. Write numbers with a decimal "
                        "point and no thousands separator."
                    ) from None
        return values

    def _layout(self, lines: list[str]) -> tuple[str, list[str], int]:
        """The separator, the headings, and how many lines come before the data."""
        layouts = [
            (own, next(_rows([line], own)), number)
            for number, line in enumerate(lines)
            for own in _SEPARATORS
        ]
        for separator, row, number in layouts:
            for axes in (("x", "y"), ("longitude", "latitude")):
                headings = [row[0].lstrip("# "), *row[1:]] if row else []
                if all(columns_for(axis, headings) for axis in axes):
                    units = next(_rows(lines[number + 1 : number + 2], separator), [])
                    if len(units) == len(headings) and _are_units(units):
                        headings = [
                            f"{heading} {unit}" if _are_units([unit]) else heading
                            for heading, unit in zip(headings, units, strict=True)
                        ]
                        number += 1
                    # A title may mention X and Y too.
                    below = next((own for own in _rows(lines[number + 1 :], separator) if any(own)), [])
                    if sum(map(_is_number, below)) >= 2:
                        return separator, headings[headings[0] == "" and separator == " " :], number + 1
        separator, row, number = next(
            (own for own in layouts if sum(map(_is_number, own[1])) >= 3), ("", [], 0)
        )
        if len(row) in (3, 4) and not "".join(lines[:number]).strip() and all(map(_is_number, row[-3:])):
            return separator, ["name", "x", "y", "height"][-len(row) :], number
        raise InputError(
            f"{self._path} has no line that names its coordinates with numbers below it. Save it as UTF-8 "
            "CSV, with the headings x, y, z or longitude, latitude, height."
        )


def _rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    stripped = (line.strip() if separator == " " else line for line in lines)
    return (
        [cell.strip() for cell in row]
        for row in csv.reader(stripped, delimiter=separator, skipinitialspace=True)
    )


def _are_units(cells: Sequence[str]) -> bool:
    given = [cell for cell in cells if cell not in ("", "-")]
    return bool(given) and all(_UNIT.fullmatch(f" {cell.lower()}") for cell in given)


def _is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(_GROUPING.sub("", text).replace("\N{MINUS SIGN}", "-")))


def _decimal_mark(text: str) -> str | None:
    """The mark that this number proves its table to use."""
    marks = [letter for letter in text if letter in ".,"]
    if not marks or not _NUMBER.fullmatch(text) or _COULD_BE_THOUSANDS.fullmatch(text):
        return None
    return marks[-1] if marks.count(marks[-1]) == 1 else ".,".replace(marks[-1], "")


def _number(text: str, marks: set[str]) -> float:
    if text.lower() in _NO_VALUE:
        return np.nan
    if not _NUMBER.fullmatch(text):
        raise ValueError("is not a number")
    mark = _decimal_mark(text) or (next(iter(marks)) if len(marks) == 1 else "")
    if not mark and "," in text:
        raise ValueError("may have a decimal comma or a thousands separator")
    whole, _, fraction = text.partition(mark or ".")
    if not re.fullmatch(r"[-+]?(\d*|\d{1,3}([.,]\d{3})+)(e[-+]?\d+)?", whole, re.IGNORECASE) or re.search(
        "[.,]", fraction
    ):
        raise ValueError("is not a number")
    return float(re.sub("[.,]", "", whole) + "." * bool(fraction) + fraction)
