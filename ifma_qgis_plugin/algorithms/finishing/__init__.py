"""Placing a DSM, measuring change and delivering it."""

from .align import AlignAlgorithm
from .difference import DifferenceAlgorithm
from .export import ExportAlgorithm

ALGORITHMS = (AlignAlgorithm, DifferenceAlgorithm, ExportAlgorithm)
