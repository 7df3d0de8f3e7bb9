"""The menu, the toolbar, and the windows that they open: set-up, settings and diagnostics."""
