"""The small text and XML files that come with an image."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree  # nosec B405

from ifma.errors import InputError

_MOST_TEXT_MB, _MOST_XML_MB, _MOST_ELEMENTS = 2, 16, 300_000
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
    text = _small(path, _MOST_TEXT_MB).read_text(encoding="utf-8-sig", errors="replace")
    return [(name.upper(), value.strip(' \t;"()')) for name, value in _SETTING.findall(text)]


def xml_in(path: Path) -> ElementTree.Element:
    parser = ElementTree.XMLParser(target=_BoundedTree())  # nosec B314
    return ElementTree.parse(_small(path, _MOST_XML_MB), parser).getroot()  # nosec B314


class _BoundedTree(ElementTree.TreeBuilder):
    _elements = 0

    def doctype(self, *_: object) -> None:
        raise ValueError("it has a DOCTYPE, which could declare entities")

    def start(self, tag: str, attributes: dict, /) -> ElementTree.Element:
        self._elements += 1
        if self._elements > _MOST_ELEMENTS:
            raise ValueError(f"it has more than {_MOST_ELEMENTS:,} elements")
        return super().start(tag, attributes)


def _small(path: Path, most_mb: int) -> Path:
    if path.stat().st_size > most_mb << 20:
        raise ValueError(f"it is larger than {most_mb} MB")
    return path
