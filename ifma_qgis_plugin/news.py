"""What algorithms tell the docks, from any thread."""

from qgis.PyQt.QtCore import QObject, pyqtSignal


class _News(QObject):
    training_began = pyqtSignal(object)  # A LiveRun.
    benchmark_ended = pyqtSignal(object)  # Its folder.


NEWS = _News()
