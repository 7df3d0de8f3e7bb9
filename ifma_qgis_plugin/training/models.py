"""The models that were trained here, which QGIS's settings remember."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsSettings

_SETTING = "IFMA/trainedModels"


def remember_model(path: Path) -> None:
    others = [model for model in _remembered() if model != str(path)]
    QgsSettings().setValue(_SETTING, [str(path), *others])


def trained_models() -> list[str]:
    """The latest first. An absent file is not forgotten, since its drive may come back."""
    return [model for model in _remembered() if _is_reachable(Path(model))]


def _remembered() -> list[str]:
    return QgsSettings().value(_SETTING, [], type=list)


def _is_reachable(path: Path) -> bool:
    try:
        return path.is_file()
    except PermissionError:
        return False
