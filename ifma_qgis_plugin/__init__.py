"""The part that runs inside QGIS. It draws and dispatches; the engine computes in a child process."""

import sys
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

PLUGIN_FOLDER = Path(__file__).resolve().parents[1]
CORE_FOLDER = PLUGIN_FOLDER / "core"
RESOURCES = PLUGIN_FOLDER / "resources"
ICON = RESOURCES / "icon.svg"


def _forget_modules(package: str) -> None:
    for name in [name for name in sys.modules if name.startswith(f"{package}.")]:
        del sys.modules[name]


def _import_bundled_ifma() -> None:
    """Make `ifma` this plugin's own copy, also after an upgrade, without touching QGIS's sys.path."""
    _forget_modules("ifma")
    spec = spec_from_file_location("ifma", CORE_FOLDER / "ifma" / "__init__.py")
    if spec is None or spec.loader is None:
        raise ImportError(f"{CORE_FOLDER} cannot be imported. Reinstall the plugin.")
    sys.modules["ifma"] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules["ifma"])


# On an upgrade or a reload, QGIS forgets only what import statements named, and so not the docks' panels.
_forget_modules(__name__)
_import_bundled_ifma()
