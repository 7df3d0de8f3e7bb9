"""What algorithms tell the desktop, from any thread."""

from qgis.PyQt.QtCore import QObject, pyqtSignal


class _News(QObject):
    training_began = pyqtSignal(object)  # A LiveRun.
    benchmark_ended = pyqtSignal(object)  # Its folder.
    sample_ended = pyqtSignal()
    extra_missing = pyqtSignal(str)
    engine_changed = pyqtSignal()


NEWS = _News()
