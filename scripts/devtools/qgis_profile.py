"""A QGIS user profile with the built plugin in it."""

from __future__ import annotations

import shutil
from pathlib import Path
from zipfile import ZipFile

SETTINGS = """\
[qgis]
checkVersion=false

[fonts]
downloadMissingFonts=false

[plugin-manager]
automatically-check-for-updates=false

[core]
NewsFeed\\httpsfeedqgisorg\\disabled=true
httpsfeedqgisorg\\disabled=true

[PythonPlugins]
processing=true
"""


def quiet_profile(root: Path, settings: str = SETTINGS) -> dict[str, str]:
    """Return the variables that make QGIS use a profile under `root`, in which it stays offline."""
    for name in ("QGIS3.ini", "QGIS4.ini"):
        file = root / "profiles" / "default" / "QGIS" / name
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(settings, encoding="utf-8")
    return {"QGIS_CUSTOM_CONFIG_PATH": str(root)}


def install_in_profile(plugin_zip: Path, root: Path) -> dict[str, str]:
    """Likewise, with the plugin unpacked and enabled."""
    plugins = root / "profiles" / "default" / "python" / "plugins"
    shutil.rmtree(plugins / "ifma_stereo", ignore_errors=True)
    with ZipFile(plugin_zip) as archive:
        archive.extractall(plugins)
    return quiet_profile(root, f"{SETTINGS}ifma_stereo=true\n")
