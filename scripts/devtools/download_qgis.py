"""Install conda-forge's QGIS in the folder given, and record the variables that activate it.

Runs in the engine's environment, which has py-rattler.
"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve
from rattler.shell import ActivationVariables, Shell, activate

PACKAGES = ["python=3.11", "qgis=3.44", "sqlite>=3.45"]


async def download(prefix: Path) -> None:
    records = await solve(["conda-forge"], PACKAGES, virtual_packages=VirtualPackage.detect())
    # The link scripts build the caches that Qt and GTK read their image formats from.
    await install(records, prefix, execute_link_scripts=True, show_progress=False)


def main(prefix: Path, activation_script: Path) -> None:
    asyncio.run(download(prefix))
    shell = Shell.cmd_exe if os.name == "nt" else Shell.bash
    activation_script.write_text(activate(prefix, ActivationVariables(), shell).script, encoding="utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
