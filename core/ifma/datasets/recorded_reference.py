"""The reference DSM that `rectify --reference` names in `geometry.json`."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path

from ifma.datasets.grouping import listed
from ifma.datasets.pairs import ReferenceDsm


def reference_entry(reference: Path, folder: Path) -> dict:
    """The absolute path outlasts moving the folder, and the relative one moving both together."""
    # A link's own name is kept, since its _DSM.txt and classes lie beside it.
    place = reference.parent.resolve() / reference.name
    paths = {"absolute": str(place)}
    with suppress(ValueError):  # No relative path leads to another drive.
        paths["relative"] = Path(os.path.relpath(place, folder.resolve())).as_posix()
    return {"reference": paths}


def recorded_references(geometries: dict[str, Path]) -> tuple[dict[str, ReferenceDsm], list[str]]:
    """By pair, for those that name a reference, and notes. Pairs with one reference are one area."""
    found, lost = {}, []
    for name, geometry in geometries.items():
        try:
            entry = json.loads(geometry.read_bytes()).get("reference", {})
            places = [geometry.parent / entry[kind] for kind in ("absolute", "relative") if kind in entry]
            if existing := next(filter(Path.is_file, places), None):
                found[name] = existing.parent.resolve() / existing.name
            elif places:
                lost.append(f"{geometry} names the reference {places[0]}, which is gone.")
        except (OSError, ValueError, TypeError, AttributeError) as error:
            lost.append(f"{geometry} cannot be read ({error}).")
    areas = _area_names({path.resolve() for path in found.values()})
    references = {
        name: ReferenceDsm(path, areas[path.resolve()], geometries[name]) for name, path in found.items()
    }
    remedy = "Such pairs get no DSM score: put the file back, or run 'rectify --reference' again."
    return references, [f"{listed(lost)} {remedy}"] if lost else []


def _area_names(paths: set[Path]) -> dict[Path, str]:
    """As few of each path's last parts as tell them all apart."""
    depth = 1
    while len({path.parts[-depth:] for path in paths}) < len(paths):
        depth += 1
    return {path: Path(*path.parts[-depth:]).as_posix() for path in paths}
