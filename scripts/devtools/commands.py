"""Running a step's program."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping
from pathlib import Path

from devtools import ROOT


def run(*command: str | Path, variables: Mapping[str, str] | None = None) -> None:
    """Run a program in the repository's root. Raise CalledProcessError when it fails."""
    subprocess.run([str(part) for part in command], cwd=ROOT, env=variables, check=True)


def announce(step: str) -> None:
    print(f"==> {step}", flush=True)
