"""What commands.py times inside QGIS: each algorithm of a plan, until its layers are loaded and styled."""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path

import processing

from devtools.headless import headless_qgis

plan, seconds = Path(sys.argv[1]), {}
with headless_qgis():
    for name, options in json.loads(plan.read_bytes()).items():
        start = time.perf_counter()
        processing.runAndLoadResults(f"ifma:{name}", {key.upper(): value for key, value in options.items()})
        seconds[name] = time.perf_counter() - start
plan.with_name("seconds.json").write_text(json.dumps(seconds), encoding="utf-8")
