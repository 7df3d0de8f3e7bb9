"""The plugin's texts in QGIS's language, from resources/i18n/LOCALE.qm."""

from __future__ import annotations

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QCoreApplication, QLocale, QTranslator

from . import RESOURCES

CONTEXT = "IFMA Stereo"
TRANSLATIONS = RESOURCES / "i18n"
_translator = QTranslator()


def tr(text: str) -> str:
    return QCoreApplication.translate(CONTEXT, text)


def install_translation() -> None:
    if _translator.load(QLocale(QgsApplication.locale()), "", "", str(TRANSLATIONS)):
        QCoreApplication.installTranslator(_translator)


def remove_translation() -> None:
    QCoreApplication.removeTranslator(_translator)
