"""Finds, sets up and runs the engine."""
