"""The docks. `desktop` and what it imports must load without pyqtgraph; the panels need it."""
