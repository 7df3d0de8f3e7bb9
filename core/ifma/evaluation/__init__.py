"""Errors against a reference. QGIS imports `scales`, `regions`, `metrics`, `curves`, `styles` and `tables`.

Those need only NumPy and Python 3.9.
"""
