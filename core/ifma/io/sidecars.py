"""The small text and XML files that come with an image."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree

from ifma.errors import InputError

MOST_BYTES = 16 << 20
_SETTING = re.compile(r"^[ \t]*([\w.]+)[ \t]*[:=][ \t]*(\([^()]*\)|.*)", re.MULTILINE)


@contextmanager
def reading(path: Path, content: str, remedy: str) -> Iterator[None]:
    """Turns what a parser raises into an InputError."""
    try:
        yield
    except (OSError, ValueError, LookupError, ElementTree.ParseError) as error:
        raise InputError(f"{path} holds no usable {content}: {str(error)[:200]}. {remedy}") from error


def beside(path: Path, *endings: str) -> Path | None:
    """The first file that has this one's stem and one of the endings, in upper or lower case."""
    names = (path.stem + cased for ending in endings for cased in (ending, ending.upper(), ending.lower()))
    return next((file for file in map(path.with_name, names) if file.is_file()), None)


def settings_in(path: Path) -> list[tuple[str, str]]:
    """Every `name: value` and `name = value;` in order, with the names in upper case."""
    text = _small(path).read_text(encoding="utf-8-sig", errors="replace")
    return [(name.upper(), value.strip(' \t;"()')) for name, value in _SETTING.findall(text)]


def xml_in(path: Path) -> ElementTree.Element:
    return ElementTree.parse(_small(path), ElementTree.XMLParser(target=_WithoutDoctype())).getroot()


class _WithoutDoctype(ElementTree.TreeBuilder):
    def doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, which could declare entities")


def _small(path: Path) -> Path:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"it is larger than {MOST_BYTES >> 20} MB")
    return path
