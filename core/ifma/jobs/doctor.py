"""`doctor`: what is installed, whether it works, and what to mend."""

from __future__ import annotations

import platform
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import ifma
from ifma.extras import installed_extras

_LIBRARIES = (
    "numpy",
    "numba",
    "cv2",
    "rasterio",
    "pyproj",
    "pyogrio",
    "shapely",
    "torch",
    "safetensors",
    "filelock",
    "platformdirs",
)
_MODELS = ("default", "sgm")


def doctor(*, on_event: Callable[[dict], None] | None = None) -> dict:
    """Make a tiny DSM with each matcher, which also compiles the loops. Faults go under 'problems'."""

    def report(fraction: float, message: str) -> None:
        if on_event:
            on_event({"event": "progress", "fraction": fraction, "message": message})

    versions, problems = {"ifma": ifma.__version__, "python": platform.python_version()}, []
    for name in _LIBRARIES:
        try:
            versions[name] = str(import_module(name).__version__)
        except (ImportError, OSError) as error:
            problems.append(f"{name} does not load ({error}). Install the engine's dependencies again.")
    devices: list[str] = []
    models: list[str] = []
    if not problems:
        versions["gdal"] = import_module("rasterio").__gdal_version__
        devices = import_module("ifma.models.devices").describe_devices()
        with tempfile.TemporaryDirectory() as folder:
            report(0.2, "Compiling the renderer (only the first time)")
            scene = ifma.render(output=folder, size=192)["outputs"]
            for model, resolution in zip(_MODELS, (None, 1.0), strict=True):
                report(0.5 + 0.2 * len(models), f"Trying the '{model}' matcher")
                try:
                    output = Path(folder) / f"{model}.tif"
                    ifma.dsm(
                        scene["view_1"], scene["view_2"], output=output, model=model, resolution=resolution
                    )
                    models.append(model)
                except ifma.IfmaError as error:
                    problems.append(f"The '{model}' matcher does not work: {error}")
            report(0.9, "Trying 'rectify' with a reference")
            ifma.rectify(scene["view_1"], scene["view_2"], output=folder, reference=scene["truth_dsm"])
    extras = installed_extras()
    summary = [
        ", ".join(f"{name} {version}" for name, version in versions.items()),
        f"Devices: {'; '.join(devices) or 'unknown'}",
        f"Working matchers: {', '.join(models) or 'none'}",
        f"Extras: {', '.join(extras) or 'none'}",
        *(problems or ["Nothing to mend."]),
    ]
    found = {
        "versions": versions,
        "devices": devices,
        "models": models,
        "extras": extras,
        "problems": problems,
    }
    return {"outputs": {}, **found, "summary": summary}
