"""A QGIS user profile with the built plugin in it."""

from __future__ import annotations

import shutil
from pathlib import Path
from zipfile import ZipFile

SETTINGS = """\
[PythonPlugins]
ifma_stereo=true
processing=true

[qgis]
checkVersion=false

[fonts]
downloadMissingFonts=false

[plugin-manager]
automatically-check-for-updates=false

[core]
NewsFeed\\httpsfeedqgisorg\\disabled=true
httpsfeedqgisorg\\disabled=true
"""


def install_in_profile(plugin_zip: Path, root: Path) -> dict[str, str]:
    """Unpack and enable the plugin under `root`. Return the variables that make QGIS use that profile."""
    profile = root / "profiles" / "default"
    plugins = profile / "python" / "plugins"
    shutil.rmtree(plugins / "ifma_stereo", ignore_errors=True)
    with ZipFile(plugin_zip) as archive:
        archive.extractall(plugins)
    for name in ("QGIS3.ini", "QGIS4.ini"):
        settings = profile / "QGIS" / name
        if not settings.exists():
            settings.parent.mkdir(exist_ok=True)
            settings.write_text(SETTINGS, encoding="utf-8")
    return {"QGIS_CUSTOM_CONFIG_PATH": str(root)}
