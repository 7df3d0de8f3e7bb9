"""The plugin zip and the engine's wheel."""

from __future__ import annotations

from configparser import ConfigParser
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from devtools import ROOT
from devtools.commands import run
from devtools.venvs import ensure_venv

PLUGIN_REPOSITORY_LIMIT_BYTES = 25_000_000


def build_plugin_zip(folder: Path) -> Path:
    """Zip what pb_tool.cfg lists, as QGIS's plugin manager wants it."""
    settings = ConfigParser(interpolation=None)
    settings.read([ROOT / "pb_tool.cfg", ROOT / "metadata.txt"], encoding="utf-8")
    name, listed = settings["plugin"]["name"], settings["files"]
    files = [ROOT / file for file in f"{listed['python_files']} {listed['extras']}".split()]
    for directory in [*listed["extra_dirs"].split(), settings["help"]["dir"]]:
        files += sorted(filter(_ships, (ROOT / directory).rglob("*")))
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{name}-{settings['general']['version']}.zip"
    with ZipFile(path, "w", ZIP_DEFLATED, strict_timestamps=False) as archive:
        for file in files:
            archive.write(file, name / file.relative_to(ROOT))
    if path.stat().st_size > PLUGIN_REPOSITORY_LIMIT_BYTES:
        raise SystemExit(f"{path} is larger than the 25 MB that QGIS's plugin repository accepts.")
    return path


def build_wheel(folder: Path) -> None:
    run(ensure_venv("build"), "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ROOT)


def _ships(path: Path) -> bool:
    parts = path.relative_to(ROOT).parts
    return path.is_file() and not any(part == "__pycache__" or part.startswith(".") for part in parts)
