"""The project's results, kept up to date, and the one that the docks show."""

from __future__ import annotations

from pathlib import Path

from qgis.core import QgsMapLayer, QgsProject, QgsProviderRegistry
from qgis.gui import QgisInterface
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from .background import Job, Worker
from .results import Result, find_results

# Polled, because on Windows a watched folder cannot be replaced.
_POLL_MS = 1500


def file_of(layer: QgsMapLayer | None) -> Path | None:
    if layer is None or layer.providerType() not in ("gdal", "ogr"):
        return None
    file = Path(
        QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path", "")
    )
    return file if file.name else None


def file_layers() -> list[tuple[Path, QgsMapLayer]]:
    """From the top of the map down."""
    layers = QgsProject.instance().layerTreeRoot().layerOrder()
    return [(file, layer) for layer in layers if (file := file_of(layer))]


class Catalogue(QObject):
    changed = pyqtSignal()

    def __init__(self, iface: QgisInterface, parent: QObject) -> None:
        super().__init__(parent)
        self.results: list[Result] = []
        self.problems: list[str] = []
        self.current: Result | None = None
        self._iface, self._wanted = iface, file_of(iface.activeLayer())
        self._worker = Worker(self, self._adopt)
        self._timer = QTimer(self, singleShot=True, timeout=self._look)
        self._is_watching = False
        QgsProject.instance().layerTreeRoot().layerOrderChanged.connect(self._look_soon)
        iface.currentLayerChanged.connect(self._follow)

    def watch(self, is_wanted: bool) -> None:
        """Nothing is read while the docks are closed."""
        self._is_watching = is_wanted
        self._look_soon()

    def choose(self, result: Result) -> None:
        if result != self.current:
            self.current = result
            self.changed.emit()

    def shut_down(self) -> None:
        QgsProject.instance().layerTreeRoot().layerOrderChanged.disconnect(self._look_soon)
        self._iface.currentLayerChanged.disconnect(self._follow)
        self._timer.stop()
        self._worker.shut_down()

    def _follow(self, layer: QgsMapLayer | None) -> None:
        self._wanted = file_of(layer)
        self._look_soon()

    def _look_soon(self) -> None:
        self._worker.cancel()
        self._timer.start(0)

    def _look(self) -> None:
        def search(names: dict[Path, str]) -> Job:
            yield find_results(names)

        if self._is_watching:
            if not self._worker.is_busy:
                # The lowest layer of a file names it: a hillshade lies above its DSM.
                self._worker.start(search({file: layer.name() for file, layer in file_layers()}))
            self._timer.start(_POLL_MS)

    def _adopt(self, found: tuple[list[Result], list[str]]) -> None:
        results, problems = found
        wanted, self._wanted, old = self._wanted, None, self.current

        def preference(result: Result) -> tuple[bool, ...]:
            return (
                wanted is not None and result.is_shown_by(wanted),
                old is not None and result.errors == old.errors,
                old is not None and result.path == old.path,
            )

        current = max(results, key=preference, default=None)
        if (results, problems, current) != (self.results, self.problems, old):
            self.results, self.problems, self.current = results, problems, current
            self.changed.emit()
