"""Errors against a reference. QGIS imports `scales`, `regions`, `metrics`, `styles` and `tables`.

Those five need only NumPy and Python 3.9.
"""
