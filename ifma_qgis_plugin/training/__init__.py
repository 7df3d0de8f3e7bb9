"""Training runs as QGIS sees them: those under way, their folders, and the models that they made."""
