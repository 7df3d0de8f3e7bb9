"""Keeps a Qt Linguist file up with the plugin's texts. Runs in QGIS's Python, with the locale as argument."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from devtools import ROOT
from devtools.commands import announce, run
from devtools.headless import headless_qgis
from ifma_qgis_plugin.algorithms import ALGORITHMS
from ifma_qgis_plugin.translation import CONTEXT, TRANSLATIONS, remove_translation

# isort: split
# The plugin has made the engine's options importable.
from ifma.extras import EXTRAS


def texts() -> Iterator[str]:
    """Those that the source gives to `tr`, and those that are declared as data."""
    for path in sorted((ROOT / "ifma_qgis_plugin").rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "tr":
                yield from (str(own.value) for own in node.args if isinstance(own, ast.Constant))
    for algorithm in (own().create() for own in ALGORITHMS):
        yield from (algorithm.displayName(), algorithm.shortDescription(), algorithm.group())
        yield from (own.help() for own in algorithm.parameterDefinitions())
        yield from (
            own.description() for own in (*algorithm.parameterDefinitions(), *algorithm.outputDefinitions())
        )
    yield from (extra.purpose for extra in EXTRAS.values())


def update(file: Path) -> None:
    """Translations stay, unless their text is gone from the plugin."""
    earlier = ElementTree.parse(file).iter("message") if file.exists() else iter(())
    messages = {message.findtext("source"): message for message in earlier}
    root = ElementTree.Element("TS", version="2.1", language=file.stem)
    context = ElementTree.SubElement(root, "context")
    ElementTree.SubElement(context, "name").text = CONTEXT
    for text in dict.fromkeys(filter(None, texts())):
        if text not in messages:
            messages[text] = ElementTree.Element("message")
            ElementTree.SubElement(messages[text], "source").text = text
            ElementTree.SubElement(messages[text], "translation", type="unfinished")
        context.append(messages[text])
    ElementTree.indent(root)
    file.parent.mkdir(exist_ok=True)
    ElementTree.ElementTree(root).write(file, encoding="utf-8", xml_declaration=True)
    run("lrelease", "-silent", file)


if __name__ == "__main__":
    with headless_qgis():
        remove_translation()
        update(TRANSLATIONS / f"{sys.argv[1]}.ts")
    announce(f"Updated {TRANSLATIONS}. Translate in Qt Linguist, and run this again")
